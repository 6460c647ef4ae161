//! Peer messages. The input is a history of two real ends, into which a peer that holds a good
//! certificate says whatever it likes, in place of what it should have said or besides.
//!
//! A frame reads back the same, and no part of one is taken for a frame. No end panics, spins,
//! installs a key twice, keys a barred cipher, goes without QKD against its policy, holds a key
//! while zeroized, stores what it could not read again, or shows a reason that is not one line.

#[path = "../../../../daemon/src/frame.rs"]
mod frame;
mod site;

use std::time::{Duration, Instant};

use qtrunk_engine::KeyStatus;
use qtrunk_protocol::derive::Exporter;
use qtrunk_protocol::{Command, Endpoint, Link, Message, Options, QkdKey, Settings, Stored};

use super::{step, steps};
use frame::Frame;
use site::{Site, Work};

const ID: &str = "a-b";
/// Each step's argument picks an end with its lowest bit.
const SAY: u8 = 0;
const SAY_INSTEAD: u8 = 1;
const PASS_ON: u8 = 2;
const WORK: u8 = 3;
const CONNECT: u8 = 4;
const WAIT: u8 = 5;
const COMMAND: u8 = 6;
const SETTLE: u8 = 7;

struct Pair {
    ends: [Endpoint<Site>; 2],
    /// Makes each channel and QKD key differ from all others.
    serial: u32,
}

fn link(cipher: &str) -> Link {
    let settings = Settings {
        cipher: cipher.into(),
        ..Settings::default()
    };
    let id = ID.into();
    Link { id, settings }
}

fn encode(frame: &Frame) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame.encode_into(&mut bytes);
    bytes
}

/// The frame that these bytes start with, or else that they are the body of.
fn read(bytes: &[u8]) -> Option<Message> {
    let framed = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let frames = [bytes, &framed].map(|bytes| {
        let (frame, size) = Frame::decode(bytes).ok()??;
        assert!(matches!(Frame::decode(&bytes[..size - 1]), Ok(None)));
        let written = encode(&frame);
        let (again, size) = Frame::decode(&written).unwrap().unwrap();
        assert_eq!((size, &encode(&again)), (written.len(), &written));
        Some(frame)
    });
    match frames {
        [_, Some(Frame::Message(message))] => Some(message),
        _ => None,
    }
}

impl Pair {
    fn new() -> Self {
        let now = Instant::now();
        let ends = [("a", "b"), ("b", "a")].map(|(name, peer)| {
            let site = Site {
                now,
                board: Default::default(),
                sent: Default::default(),
                work: Default::default(),
            };
            let leads = name == "a";
            let options = Options {
                name: name.into(),
                peer: peer.into(),
                leads,
                policy: Default::default(),
            };
            let stored = Stored {
                link: leads.then(|| link("aes-256-gcm")),
                zeroized: false,
            };
            Endpoint::new(site, options, stored)
        });
        Self { ends, serial: 0 }
    }

    fn act(&mut self, action: u8, argument: u8, data: &[u8]) {
        let (index, detail) = (usize::from(argument % 2), argument / 2);
        match action % 8 {
            action @ (SAY | SAY_INSTEAD) => {
                if action == SAY_INSTEAD {
                    self.ends[1 - index].host_mut().sent.pop_front();
                }
                if let Some(message) = read(data) {
                    self.ends[index].receive(message);
                }
            }
            PASS_ON => {
                if let Some(message) = self.ends[1 - index].host_mut().sent.pop_front() {
                    self.ends[index].receive(message);
                }
            }
            WORK => self.work(index),
            CONNECT => {
                self.serial += 1;
                let mut exporter = Exporter::new([0; 48]);
                exporter[..4].copy_from_slice(&self.serial.to_be_bytes());
                for end in &mut self.ends {
                    end.host_mut().sent.clear();
                    end.connected(exporter.clone());
                }
            }
            WAIT => {
                for end in &mut self.ends {
                    end.host_mut().now += Duration::from_millis(u64::from(argument).pow(3));
                }
            }
            COMMAND => {
                let command = match detail % 6 {
                    0 => Command::Apply(link("aes-128-gcm")),
                    1 => Command::Apply(link("aes-256-gcm")),
                    2 => Command::Rotate(ID.into()),
                    3 => Command::Zeroize(ID.into()),
                    4 => Command::Resume(ID.into()),
                    _ => Command::Delete(ID.into()),
                };
                self.ends[index].command(command, ());
            }
            _ => {
                for _ in 0..200 {
                    let Some((action, index)) = self.next_step() else {
                        return;
                    };
                    self.act(action, index, &[]);
                }
            }
        }
        self.ends.iter_mut().for_each(advance);
    }

    /// What an honest world would do next.
    fn next_step(&self) -> Option<(u8, u8)> {
        [0, 1].into_iter().find_map(|index| {
            let site = self.ends[usize::from(index)].host();
            let work = site.work.front().map(|_| (WORK, index));
            site.sent.front().map(|_| (PASS_ON, 1 - index)).or(work)
        })
    }

    fn work(&mut self, index: usize) {
        let end = &mut self.ends[index];
        let ids = match end.host_mut().work.pop_front() {
            None => return,
            Some(Work::Load) => return end.loaded(Ok(Default::default())),
            Some(Work::Collect(ids)) => ids,
            Some(Work::Draw(count)) => Vec::from_iter((0..count).map(|_| {
                self.serial += 1;
                self.serial.to_string()
            })),
        };
        let key = |id: String| QkdKey {
            bytes: format!("{id:32}").into_bytes().into(),
            id,
        };
        end.fetched(Ok(ids.into_iter().map(key).collect()));
    }
}

fn advance(end: &mut Endpoint<Site>) {
    let now = end.host().now;
    assert!((0..100).any(|_| end.advance().is_none_or(|wake| wake > now)));
    let status = end.status();
    assert!(!status.without_qkd());
    assert!(!status.condition.reason.contains(char::is_control));
    assert!(!status.zeroized || *end.host().board.table.lock().unwrap() == KeyStatus::default());
}

pub fn check(input: &[u8]) -> bool {
    let mut pair = Pair::new();
    for (action, argument, data) in steps(input).take(80) {
        pair.act(action, argument, data);
    }
    pair.ends.iter().all(|end| end.status().cipher.is_some())
}

/// Honest histories, with each message of the last part spelt out for the fuzzer to change.
pub fn seeds() -> Vec<Vec<u8>> {
    let (connect, wait) = ((CONNECT, 0), (WAIT, 11));
    let command = |detail: u8, index: u8| (COMMAND, 2 * detail + index);
    let histories: [&[(u8, u8)]; 7] = [
        &[],
        &[connect],
        &[command(0, 0)],
        &[command(2, 0), wait],
        &[command(3, 1), command(4, 1), wait],
        &[command(5, 0), command(1, 0)],
        &[wait, wait, wait, wait, wait, wait],
    ];
    let record = |history: &[(u8, u8)]| {
        let (mut pair, mut seed) = (Pair::new(), Vec::new());
        let start = [connect, (SETTLE, 0)];
        let start = &start[..if history.is_empty() { 1 } else { 2 }];
        for (at, &(action, argument)) in start.iter().chain(history).enumerate() {
            let mut next = Some((action, argument));
            while let Some((mut action, argument)) = next {
                let mut data = Vec::new();
                if action == PASS_ON {
                    let sender = pair.ends[1 - usize::from(argument)].host();
                    sender.sent[0].encode_into(&mut data);
                    action = SAY_INSTEAD;
                }
                pair.act(action, argument, &data);
                seed.extend(step(action, argument, &data));
                next = pair.next_step().filter(|_| at + 1 >= start.len());
            }
        }
        seed
    };
    histories.map(record).into()
}
