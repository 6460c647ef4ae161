//! The line format's rules.

use std::time::{Duration, Instant};

use qtrunk_cpu::codec::{Receiver, Rejection, Sender, ciphers};
use qtrunk_engine::{Error, KeyState, KeyStatus, LineCounters, Number};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::*;

const FIRST: u8 = 1;
const LAST: u8 = 2;
const WHOLE: u8 = 3;
const VERSION: [u8; 4] = [0x88, 0xB5, 1, 0];

/// A cell under `plain`. Each record is port, flags and length, and its data is all 0xDD.
fn cell(number: u8, packet_number: u32, records: &[(u8, u8, u16)]) -> Bytes {
    let settings = settings(0);
    let mut cell = [settings.destination, settings.source].concat();
    cell.extend([0x88, 0xE5, 0x2C + number, 0]);
    cell.extend(packet_number.to_be_bytes());
    cell.extend([&settings.source[..], &[0, 1], &VERSION].concat());
    for &(port, flags, length) in records {
        cell.extend([[port, flags], length.to_be_bytes()].concat());
        cell.resize(cell.len() + usize::from(length), 0xDD);
        cell.resize(cell.len().next_multiple_of(4), 0);
    }
    cell.resize(cell.len().max(28 + 48) + 16, 0);
    cell
}

fn with(mut cell: Bytes, at: usize, value: u8) -> Bytes {
    cell[at] = value;
    cell
}

fn receiver(cipher: &str, numbers: &[usize]) -> Receiver {
    let mut receiver = Receiver::default();
    for number in numbers.iter().map(|&n| Number::ALL[n]) {
        receiver.keys.install(number, key(cipher, number)).unwrap();
    }
    receiver
}

/// The lengths of the frames delivered, then each fault counted. Keys were installed as 1, 0, 2.
#[track_caller]
fn expect(cells: &[Bytes], expected: &str) {
    let mut receiver = receiver("plain", &[1, 0, 2]);
    let frames = receive(&mut receiver, cells);
    assert!(frames.iter().flat_map(|(_, f)| f).all(|&byte| byte == 0xDD));
    let mut seen = Vec::from_iter(frames.iter().map(|(_, frame)| frame.len().to_string()));
    let counters = receiver.counters;
    for (name, count) in [
        ("malformed", counters.cells_dropped_malformed),
        ("no_key", counters.cells_dropped_no_key),
        ("bad_tag", counters.cells_dropped_bad_tag),
        ("replay", counters.cells_dropped_replay),
        ("bad_record", counters.bad_records),
        ("orphan", counters.orphaned_pieces),
        ("abandoned", counters.abandoned_frames),
        ("size", counters.frames_dropped_size),
    ] {
        seen.extend(vec![name.to_owned(); count as usize]);
    }
    assert_eq!(seen.join(" "), expected);
}

#[test]
fn cells_are_laid_out_as_documented() {
    let mut sender = Sender::new(settings(1203));
    send_with(&mut sender, "plain", Number::ALL[3]);
    for (port, length) in [(9, 61), (0, 2300), (1, 1072), (2, 14)] {
        sender.push(port, &vec![0xDD; length]).unwrap();
    }
    let expected = [
        cell(3, 1, &[]),
        cell(3, 2, &[(9, WHOLE, 61), (0, FIRST, 1076)]),
        cell(3, 3, &[(0, 0, 1144)]),
        cell(3, 4, &[(0, LAST, 80), (1, FIRST, 1060)]),
        cell(3, 5, &[(1, LAST, 12), (2, WHOLE, 14)]),
    ];
    assert_eq!(take_cells(&mut sender), expected);

    sender.push(0, &[0xDD; 1140]).unwrap();
    let padded = cell(3, 6, &[(0, WHOLE, 1140), (0, 0, 0)]);
    assert_eq!(take_cells(&mut sender), [padded]);
}

#[test]
fn only_a_well_formed_cell_is_looked_at() {
    let good = cell(0, 1, &[(0, WHOLE, 60)]);
    expect(&[with(good.clone(), 0, 0xFF)], "60");
    for (at, value) in [
        (6, 9),
        (12, 8),
        (13, 0),
        (14, 0x28),
        (14, 0x6C),
        (15, 1),
        (27, 2),
    ] {
        expect(&[with(good.clone(), at, value)], "malformed");
    }
    for length in [0, 27, 88, good.len() - 1] {
        expect(&[good[..length].to_vec()], "malformed");
    }
    expect(&[cell(0, 1, &[(0, WHOLE, 9160)])], "9160");
    expect(&[cell(0, 1, &[(0, WHOLE, 9161)])], "malformed");
}

#[test]
fn packet_numbers_and_keys_only_move_on() {
    let at = |number, packet_number| cell(number, packet_number, &[(0, WHOLE, 20)]);
    expect(&[at(3, 1)], "no_key");
    expect(&[at(0, 0), at(1, 1)], "20 replay");
    expect(
        &[at(0, 5), at(0, 5), at(0, 4), at(0, 9)],
        "20 20 replay replay",
    );
    expect(&[at(0, u32::MAX), at(0, 1)], "20 replay");
    expect(&[at(1, 7), at(0, 1), at(1, 8), at(2, 1)], "20 20 20 no_key");
    expect(&[at(2, 1), at(0, 1), at(1, 1)], "20 no_key no_key");
    expect(
        &[with(at(0, 9), 91, 1), at(1, 1), at(0, 1)],
        "20 20 bad_tag",
    );
}

#[test]
fn a_bad_record_ends_its_cell() {
    let around = |record| cell(0, 1, &[(0, WHOLE, 14), record, (0, WHOLE, 15)]);
    expect(&[around((9, WHOLE, 16))], "14 16 15");
    expect(&[around((77, 0xFF, 0))], "14");
    expect(&[with(around((0, WHOLE, 16)), 51, 1)], "14 16 15");
    for record in [(10, WHOLE, 16), (0, 7, 16), (0, 0x83, 16), (0, FIRST, 18)] {
        expect(&[around(record)], "14 bad_record");
    }
    expect(&[with(around((0, WHOLE, 16)), 55, 37)], "14 bad_record");
    for at in 28..32 {
        expect(&[with(around((0, WHOLE, 16)), at, 2)], "bad_record");
    }
    let cut_short = cell(0, 1, &[(0, FIRST, 16), (10, 0, 4)]);
    let rest = cell(0, 2, &[(0, LAST, 4)]);
    expect(&[cut_short, rest], "bad_record orphan abandoned");
}

#[test]
fn a_frame_goes_on_only_in_the_first_record_of_the_next_cell() {
    let start = || cell(0, 1, &[(5, FIRST, 16)]);
    let (end, other) = ((5, LAST, 3), (0, WHOLE, 30));
    expect(&[start(), cell(0, 2, &[end, other])], "19 30");
    expect(
        &[start(), cell(0, 2, &[(5, 0, 4)]), cell(0, 3, &[end])],
        "23",
    );
    expect(
        &[start(), start(), vec![], cell(0, 2, &[end])],
        "19 malformed replay",
    );
    expect(&[start(), cell(0, 2, &[])], "abandoned");
    expect(&[start(), cell(0, 2, &[other, end])], "30 orphan abandoned");
    expect(&[start(), cell(0, 3, &[end, other])], "30 orphan abandoned");
    expect(&[start(), cell(2, 2, &[end])], "orphan abandoned");
    expect(&[start(), cell(0, 2, &[(6, LAST, 3)])], "orphan abandoned");
    expect(&[cell(0, 1, &[(5, FIRST, 16), end])], "orphan abandoned");

    // Another key under the same number is another key.
    let (mut receiver, number) = (receiver("plain", &[0]), Number::ALL[0]);
    receive(&mut receiver, &[start()]);
    receiver.keys.erase(number);
    receiver.keys.install(number, key("plain", number)).unwrap();
    assert_eq!(receive(&mut receiver, &[cell(0, 2, &[end])]), []);
}

#[test]
fn size_limits_apply_after_reassembly() {
    let pieces = |first, last| {
        [
            cell(0, 1, &[(0, FIRST, first)]),
            cell(0, 2, &[(0, LAST, last)]),
        ]
    };
    expect(&[cell(0, 1, &[(0, WHOLE, 13), (0, WHOLE, 14)])], "14 size");
    expect(&pieces(4, 9), "size");
    expect(&pieces(4, 10), "14");
    expect(&pieces(9000, 596), "9596");
    expect(&pieces(9000, 597), "size");
    let flags = [FIRST, 0, 0, 0, LAST];
    let endless = (1..).zip(flags).map(|(n, f)| cell(0, n, &[(0, f, 9000)]));
    expect(&Vec::from_iter(endless), "size");
}

#[test]
fn a_transmit_key_is_used_once_and_for_its_lifetime() {
    let [zero, one, ..] = Number::ALL;
    let (mut sender, now) = (Sender::new(settings(9216)), Instant::now());
    let status = |sender: &Sender| {
        let mut status = KeyStatus::default();
        sender.report(&mut status);
        (status.sending, status.cells_sent, status.transmit[0])
    };
    sender.close_even_if_empty();
    assert_eq!(sender.push(0, &[0; 60]), Err(Rejection::NoKey));
    assert!(take_cells(&mut sender).is_empty());

    send_with(&mut sender, AES, zero);
    assert_eq!(status(&sender), (Some(zero), 1, KeyState::Live));
    assert_eq!(sender.push(0, &[0; 13]), Err(Rejection::Size));
    assert_eq!(sender.push(0, &[0; 9597]), Err(Rejection::Size));
    let again = sender.install(zero, key(AES, zero));
    assert!(matches!(again, Err(Error::NumberInUse(..))));
    assert!(matches!(sender.send_with(zero, None), Err(Error::NoKey(_))));

    let end = now + Duration::from_secs(1);
    sender.install(one, key(AES, one)).unwrap();
    sender.send_with(one, Some(end)).unwrap();
    sender.expire(now);
    assert_eq!(status(&sender), (Some(one), 1, KeyState::Free));
    sender.expire(end);
    assert_eq!(status(&sender), (None, 0, KeyState::Free));
    assert_eq!(sender.push(0, &[0; 60]), Err(Rejection::NoKey));
    assert!(matches!(sender.send_with(one, None), Err(Error::NoKey(_))));
}

#[test]
fn cells_that_nobody_takes_do_not_pile_up() {
    let mut sender = Sender::new(settings(9216));
    send_with(&mut sender, "plain", Number::ALL[0]);
    let refusal = (0..300).find_map(|_| sender.push(0, &[0; 9000]).err());
    assert_eq!(refusal, Some(Rejection::Overflow));
    take_cells(&mut sender);
    assert_eq!(sender.push(0, &[0; 9000]), Ok(()));
}

/// Random frames under changing keys, ciphers and cell sizes. The line gets each cell in turn.
fn random_run(seed: u64, mut line: impl FnMut(Bytes, &mut StdRng) -> Vec<Bytes>) -> Run {
    let mut rng = StdRng::seed_from_u64(seed);
    let limit = rng.random_range(1200..=9216);
    let (mut sender, mut receiver) = (Sender::new(settings(limit)), Receiver::default());
    let (mut sent, mut delivered) = (Vec::new(), Vec::new());
    let real = Vec::from_iter(ciphers().iter().filter(|cipher| cipher.strength_bits > 0));
    for number in Number::ALL.into_iter().cycle().take(6) {
        let cipher = &real[rng.random_range(0..real.len())].name;
        receiver.keys.erase(number);
        receiver.keys.install(number, key(cipher, number)).unwrap();
        send_with(&mut sender, cipher, number);
        for cell in take_cells(&mut sender) {
            assert!(cell.len() + 4 <= limit);
            delivered.extend(receive(&mut receiver, &line(cell, &mut rng)));
        }
        for _ in 0..20 {
            let longest = [70, 1518, 9596][rng.random_range(0..3)];
            let mut frame = vec![0; rng.random_range(14..=longest)];
            rng.fill(&mut frame[..]);
            let port = rng.random_range(0..10);
            sender.push(port, &frame).unwrap();
            sent.push((port, frame));
            match rng.random_range(0..20) {
                0 => sender.close_even_if_empty(),
                1 => sender.fit_to_line(rng.random_range(0..20_000)),
                _ => {}
            }
        }
    }
    delivered.extend(receive(&mut receiver, &take_cells(&mut sender)));
    Run {
        sent,
        delivered,
        counters: receiver.counters,
    }
}

struct Run {
    sent: Vec<(u8, Bytes)>,
    delivered: Vec<(u8, Bytes)>,
    counters: LineCounters,
}

#[test]
fn a_clean_line_delivers_every_frame() {
    for seed in 0..100 {
        let run = random_run(seed, |cell, _| vec![cell]);
        assert!(run.delivered == run.sent, "seed {seed}");
        let clean = LineCounters {
            accepted_cells: run.counters.accepted_cells,
            ..LineCounters::default()
        };
        assert_eq!(run.counters, clean, "seed {seed}");
    }
}

#[test]
fn a_faulty_line_delivers_only_frames_that_were_sent_once_and_in_order() {
    for seed in 0..100 {
        let mut late = Vec::new();
        let run = random_run(seed, |mut cell, rng| {
            let at = rng.random_range(0..cell.len());
            match rng.random_range(0..12) {
                0 => cell.truncate(at),
                1 => cell[at] ^= 1 << rng.random_range(0..8),
                2 => return vec![cell.clone(), cell],
                3 => cell = std::mem::replace(&mut late, cell),
                _ => {}
            }
            vec![cell]
        });
        let mut sent = run.sent.iter();
        let in_order = (run.delivered.iter()).all(|frame| sent.any(|other| other == frame));
        assert!(in_order && run.delivered.len() > 20, "seed {seed}");
    }
}
