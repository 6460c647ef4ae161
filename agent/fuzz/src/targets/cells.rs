//! Cells and records. The input is a line's history: cells with any payload under a real key, and
//! forged, damaged and repeated ones.
//!
//! The receiver must deliver just what a plain reading of docs/line-format.md gives, and count each
//! cell once. Whatever it delivered must then come whole through a sender and another receiver.

use qtrunk_cpu::codec::{Cells, Key, Receiver, Sender};
use qtrunk_engine::line::Settings;
use qtrunk_engine::{LineCounters, Number};

use super::{step, steps};

type Frames = Vec<(u8, Vec<u8>)>;

const SEAL: u8 = 0;
const SEAL_LONG: u8 = 1;
const SKIP: u8 = 2;
const NEXT_KEY: u8 = 3;
const REPEAT: u8 = 4;
const DAMAGE: u8 = 5;
const JUNK: u8 = 6;
const VERSION: [u8; 4] = [0x88, 0xB5, 1, 0];
const LONGEST_PAYLOAD: usize = 9168;

fn key(index: usize) -> Key {
    Key::new("aes-128-gcm", &[index as u8; 16]).unwrap()
}

fn seal(index: usize, packet_number: u32, payload: &[u8]) -> Vec<u8> {
    let (sci, number) = ([2, 2, 2, 2, 2, 2, 0, 1], packet_number.to_be_bytes());
    let tag_start = [0x88, 0xE5, 0x2C | index as u8, 0];
    let header = [&[4; 6][..], &[2; 6], &tag_start, &number, &sci].concat();
    let nonce = [&sci[..], &number, &[0; 4]].concat().try_into().unwrap();
    let mut data = payload.to_vec();
    let tag = key(index).seal(&nonce, &header, &mut data);
    [&header[..], &data, &tag].concat()
}

/// The line format's rules for payloads, with no thought for speed.
#[derive(Default)]
struct Model {
    unfinished: Option<(u8, Vec<u8>)>,
    frames: Frames,
}

impl Model {
    fn accept(&mut self, payload: &[u8], follows: bool) {
        let mut carried = self.unfinished.take().filter(|_| follows);
        let mut at = VERSION.len();
        while payload[..4] == VERSION && at < payload.len() {
            let (port, flags) = (payload[at], payload[at + 1]);
            let length = usize::from(payload[at + 2]) * 256 + usize::from(payload[at + 3]);
            if length == 0 {
                return;
            }
            self.unfinished = None;
            let (first, last) = (flags & 1 != 0, flags & 2 != 0);
            let fits = at + 4 + length <= payload.len() && (last || length % 4 == 0);
            if port > 9 || flags > 3 || !fits {
                return;
            }
            let before = carried.take().filter(|(open, _)| *open == port);
            if let Some((_, mut frame)) = if first { Some((0, vec![])) } else { before } {
                frame.extend(&payload[at + 4..][..length]);
                if !last {
                    self.unfinished = Some((port, frame));
                } else if (14..=9596).contains(&frame.len()) {
                    self.frames.push((port, frame));
                }
            }
            at += 4 + length.next_multiple_of(4);
        }
    }
}

pub fn check(input: &[u8]) -> bool {
    let mut receiver = Receiver::default();
    for (index, number) in Number::ALL.into_iter().enumerate() {
        receiver.keys.install(number, key(index)).unwrap();
    }
    let (mut model, mut delivered) = (Model::default(), Frames::new());
    let (mut index, mut packet_number, mut follows) = (0, 0, false);
    let (mut accepted, mut arrived) = (Vec::<Vec<u8>>::new(), 0);
    for (action, argument, data) in steps(input).take(32) {
        let mut payload = data.to_vec();
        let length = match action {
            SEAL_LONG => LONGEST_PAYLOAD + 4 - 4 * usize::from(argument),
            _ => data.len().next_multiple_of(4).max(48),
        };
        payload.resize(length, 0);
        let mut cell = match action {
            SEAL | SEAL_LONG if length > LONGEST_PAYLOAD => {
                seal(index, packet_number + 1, &payload)
            }
            SEAL | SEAL_LONG => {
                packet_number += 1;
                model.accept(&payload, std::mem::replace(&mut follows, true));
                accepted.push(seal(index, packet_number, &payload));
                accepted[accepted.len() - 1].clone()
            }
            SKIP => {
                (packet_number, follows) = (packet_number + 1 + u32::from(argument), false);
                continue;
            }
            NEXT_KEY if index < 3 => {
                (index, packet_number, follows) = (index + 1, argument.into(), false);
                continue;
            }
            REPEAT if !accepted.is_empty() => {
                accepted[usize::from(argument) % accepted.len()].clone()
            }
            DAMAGE => {
                let mut cell = seal(index, packet_number + 1, &payload);
                let at = usize::from(argument / 2) % cell.len();
                cell[at] ^= 1 << (argument % 2);
                cell
            }
            _ => data.to_vec(),
        };
        arrived += 1;
        receiver.receive(&mut cell, |port, frame| {
            delivered.push((port, frame.into()))
        });
    }
    assert_eq!(delivered, model.frames);
    assert_eq!(receiver.counters.accepted_cells, accepted.len() as u64);
    assert_eq!(counted(&receiver.counters), arrived);
    assert_eq!(send_again(&delivered, 1200 + input.len() % 64), delivered);
    !delivered.is_empty()
}

fn counted(line: &LineCounters) -> u64 {
    line.accepted_cells
        + line.cells_dropped_malformed
        + line.cells_dropped_no_key
        + line.cells_dropped_bad_tag
        + line.cells_dropped_replay
}

fn send_again(frames: &Frames, cell_limit: usize) -> Frames {
    let mut sender = Sender::new(Settings {
        source: [2; 6],
        destination: [4; 6],
        cell_limit,
    });
    let (mut receiver, number) = (Receiver::default(), Number::ALL[0]);
    receiver.keys.install(number, key(0)).unwrap();
    sender.install(number, key(0)).unwrap();
    sender.send_with(number, None).unwrap();
    for (port, frame) in frames {
        sender.push(*port, frame).unwrap();
    }
    sender.close();
    let (mut cells, mut delivered) = (Cells::default(), Frames::new());
    sender.take(&mut cells);
    for cell in cells.iter() {
        assert!(cell.len() + 4 <= cell_limit);
        receiver.receive(&mut cell.to_vec(), |port, frame| {
            delivered.push((port, frame.into()))
        });
    }
    delivered
}

pub fn seeds() -> Vec<Vec<u8>> {
    let head = |port: u8, flags: u8, length: u16| [[port, flags], length.to_be_bytes()].concat();
    let record = |port, flags, length: u16| {
        let data = vec![7; usize::from(length).next_multiple_of(4)];
        [head(port, flags, length), data].concat()
    };
    let payload = |records: &[Vec<u8>]| [VERSION.to_vec(), records.concat()].concat();
    let cell = |records: &[Vec<u8>]| step(SEAL, 0, &payload(records));
    let whole = payload(&[record(0, 3, 14), record(9, 3, 61)]);
    let long = step(SEAL_LONG, 1, &payload(&[head(3, 1, 9160)]));
    let mut seeds = vec![
        [long, cell(&[record(3, 2, 436)])].concat(),
        [1, 0, 2]
            .map(|flags| cell(&[record(5, flags, 40)]))
            .concat(),
    ];
    for between in [SKIP, NEXT_KEY, REPEAT, DAMAGE, JUNK] {
        let junk = seal(3, 0, &[0; 48]);
        let parts = [
            cell(&[record(1, 3, 20), record(2, 1, 24)]),
            step(between, 0, if between == JUNK { &junk } else { &whole }),
            cell(&[record(2, 2, 5)]),
            step(SEAL, 0, &whole),
        ];
        seeds.push(parts.concat());
    }
    seeds
}
