//! The driver on a window that is a plain file, whose words the tests set and read back.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use qtrunk_engine::line::Settings;
use qtrunk_engine::{Artifact, Engine, Error, Manifest, Result};
use qtrunk_shell::card::{Card, Mapped, window_path};
use qtrunk_shell::trial::{Board, Trial};
use qtrunk_shell::{Field, ShellEngine, Window};
use tempfile::TempDir;

#[allow(dead_code)]
mod registers {
    include!(concat!(env!("OUT_DIR"), "/registers.rs"));
}
use registers::*;

const SETTINGS: Settings = Settings {
    source: [2, 3, 4, 5, 6, 7],
    destination: [8, 9, 10, 11, 12, 13],
    cell_limit: 1500,
};
const RUNNING: u32 = life::RUNNING.put(1) | life::STARTS.put(1);

struct Fake {
    folder: TempDir,
    path: PathBuf,
    file: File,
}

impl Fake {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("resource0");
        let file = File::create_new(&path).unwrap();
        file.set_len(1 << 20).unwrap();
        let fake = Self { folder, path, file };
        fake.set(magic::AT, magic::VALUE_RESET);
        fake.set(card_magic::AT, card_magic::VALUE_RESET);
        fake.set(layout::AT, LAYOUT);
        fake.set(life::AT, RUNNING);
        fake.set(stamp::AT[0], 0x0123_4567);
        fake.set(stamp::AT[1], 0x89ab_cdef);
        fake
    }

    fn set(&self, address: u32, value: u32) {
        let bytes = value.to_le_bytes();
        self.file.write_all_at(&bytes, address.into()).unwrap();
    }

    fn get(&self, address: u32) -> u32 {
        let mut bytes = [0; 4];
        self.file.read_exact_at(&mut bytes, address.into()).unwrap();
        u32::from_le_bytes(bytes)
    }

    fn die(&self) {
        self.file.write_all_at(&[0xff; 0x2000], 0).unwrap();
    }

    fn open(&self) -> Result<ShellEngine> {
        ShellEngine::on_card(Card::claim(&self.path)?, self.folder.path(), SETTINGS)
    }
}

#[track_caller]
fn assert_fault<T>(result: Result<T>, expected: &str) {
    match result {
        Err(Error::Fault(reason)) => assert!(reason.contains(expected), "{reason}"),
        other => panic!("expected a fault, and got {:?}", other.err()),
    }
}

#[test]
fn words_reach_the_file_and_stay_within_the_window() {
    let fake = Fake::new();
    let mut window = Mapped::open(&fake.path).unwrap();
    window.write(0x1ffc, 0x0102_0304).unwrap();
    assert_eq!(fs::read(&fake.path).unwrap()[0x1ffc..0x2000], [4, 3, 2, 1]);
    fake.set(0x40, 77);
    assert_eq!(window.read(0x40).unwrap(), 77);
    for address in [2, 0x1ffd, 0x2000, u32::MAX - 3] {
        assert!(window.read(address).is_err() && window.write(address, 0).is_err());
    }
}

#[test]
fn opening_sets_the_line_and_ends_what_a_self_test_left_on() {
    let fake = Fake::new();
    fake.set(loopback::AT, 1);
    fake.set(generator::AT, 0x3ff);
    let engine = fake.open().unwrap();
    assert_eq!(engine.target().board, "vcu108");
    assert_eq!(engine.target().shell, "0123456789abcdef");
    let written = [
        source_high::AT,
        source_low::AT,
        destination_low::AT,
        cell_limit::AT,
        loopback::AT,
        generator::AT,
    ];
    let expected = [0x0203, 0x0405_0607, 0x0a0b_0c0d, 1500, 0, 0];
    assert_eq!(written.map(|address| fake.get(address)), expected);
}

#[test]
fn what_is_not_a_running_shell_of_ours_is_refused_and_left_alone() {
    let line_clocked = (line::AT, line::CLOCKED.put(1));
    for (changes, reason) in [
        (&[(card_magic::AT, 0)][..], "holds no qtrunk shell"),
        (&[(magic::AT, 5)], "holds no qtrunk shell"),
        (&[(layout::AT, !LAYOUT)], "from another release"),
        (&[(life::AT, 0)], "Si570"),
        (&[(life::AT, 0), line_clocked], "FMC"),
        (&[(card_magic::AT, !0), (life::AT, !0)], "all ones"),
    ] {
        let fake = Fake::new();
        changes.iter().for_each(|&(at, value)| fake.set(at, value));
        let before = fs::read(&fake.path).unwrap();
        assert_fault(fake.open(), reason);
        assert!(fs::read(&fake.path).unwrap() == before);
    }
}

#[test]
fn files_that_are_no_window_are_refused() {
    let fake = Fake::new();
    assert_fault(Card::claim(&fake.path.with_extension("x")), "No such file");
    assert_fault(Card::claim(Path::new("/dev/null")), "cannot be mapped");
    fake.file.set_len(4096).unwrap();
    assert_fault(fake.open(), "4096 bytes");
    fs::write(fake.path.with_file_name("vendor"), "0x8086\n").unwrap();
    assert_fault(fake.open(), "vendor is 0x8086");
}

#[test]
fn a_pci_address_names_its_first_resource() {
    for address in ["0000:3b:00.0", "3B:00.0"] {
        let path = window_path(Path::new(address));
        assert_eq!(
            path,
            Path::new("/sys/bus/pci/devices/0000:3b:00.0/resource0")
        );
    }
    for path in ["/dev/xdma0_user", "./3b:00.0", "card"].map(Path::new) {
        assert_eq!(window_path(path), path);
    }
}

#[test]
fn one_driver_has_the_card_and_others_may_look() {
    let fake = Fake::new();
    fake.set(clients::AT, clients::UP.put(1 << 9));
    let engine = fake.open().unwrap();
    assert_fault(fake.open(), "already using");
    let status = Card::watch(&fake.path).unwrap().status().unwrap();
    assert!(status.running && status.clients[9].up && !status.clients[8].up);
    drop(engine);
    fake.open().unwrap();
}

#[test]
fn a_dead_card_is_told_from_a_register_of_all_ones() {
    let fake = Fake::new();
    let engine = fake.open().unwrap();
    fake.set(cells_sent::AT, u32::MAX);
    assert_eq!(engine.keys().unwrap().cells_sent, u32::MAX);
    fake.die();
    assert_fault(engine.keys(), "all ones");
    assert_fault(engine.counters(), "all ones");
    assert_fault(engine.zeroize(), "all ones");
}

#[test]
fn a_reset_of_the_shell_is_a_fault_until_the_card_is_opened_again() {
    let fake = Fake::new();
    let engine = fake.open().unwrap();
    fake.set(life::AT, RUNNING + life::STARTS.put(1));
    assert_fault(engine.keys(), "was reset");
    assert_fault(engine.set_carrier(Default::default()), "was reset");
    drop(engine);
    fake.open().unwrap().keys().unwrap();
}

#[test]
fn an_upset_is_acknowledged_by_key_calls_alone() {
    let fake = Fake::new();
    let engine = fake.open().unwrap();
    fake.set(protection::AT, protection::UPSET.put(1));
    fake.set(counter_value::AT[0], 3);
    assert_eq!(engine.upsets().unwrap().uncorrectable, 3);
    assert_eq!(fake.get(key_command::AT), 0);
    assert_fault(engine.keys(), "upset");
    assert_eq!(fake.get(key_command::AT), key_action::ACKNOWLEDGE);
}

#[test]
fn a_bad_image_or_a_lost_clearing_bitstream_is_refused_before_the_port_is_touched() {
    let fake = Fake::new();
    let engine = fake.open().unwrap();
    let manifest = Manifest {
        format: 1,
        name: "module".into(),
        version: 1,
        identity: 7,
        target: engine.target().clone(),
        image: Artifact {
            file: "image.bin".into(),
            bytes: 0,
            sha256: [0; 32],
        },
        ciphers: Vec::new(),
    };
    let refuses = |image: &[u8], expected: &str| {
        let error = engine.load(&manifest, image).unwrap_err();
        let is_right = matches!(&error, Error::Load { reason, .. } if reason.contains(expected));
        assert!(is_right, "{error}");
        assert_eq!(fake.get(config_data::AT), 0);
    };
    let good = [&b"qtpr\x01\0\0\0"[..], &b"\x04\0\0\0word".repeat(6)].concat();
    for length in 0..good.len() {
        refuses(&good[..length], "not a set of partial bitstreams");
    }
    refuses(&[&good[..], &[0]].concat(), "not a set");
    refuses(b"qtpr\x02\0\0\0", "has format 2");

    fake.set(clearing::AT[0], 1);
    let due = format!("clearing-01{}.bin", "0".repeat(30));
    refuses(&good, &format!("{due}: No such file"));
    fs::write(fake.folder.path().join(&due), "word").unwrap();
    refuses(&good, &format!("{due}: it was altered"));
}

#[test]
fn a_self_test_leaves_a_card_with_keys_alone_unless_it_is_forced() {
    let fake = Fake::new();
    fake.set(key_status::AT, key_status::RECEIVE_2.put(key_state::LIVE));
    let before = fs::read(&fake.path).unwrap();
    let begin = |force| {
        let (card, state_dir) = (Card::claim(&fake.path).unwrap(), fake.folder.path());
        Trial::begin(Board::Card { card, state_dir }, force, Duration::ZERO)
    };
    let refusal = begin(false).err().unwrap();
    assert!(refusal.to_string().contains("holds keys"), "{refusal}");
    assert!(fs::read(&fake.path).unwrap() == before);

    let trial = begin(true).unwrap();
    assert_eq!(fake.get(key_command::AT), key_action::ZEROIZE);
    assert!(trial.await_line(false).is_err());
    let changed = || [carrier::AT, loopback::AT].map(|address| fake.get(address));
    assert_eq!(changed(), [carrier_mode::DROPPED, 1]);
    drop(trial);
    assert_eq!(changed(), [carrier_mode::KEPT, 0]);
}
