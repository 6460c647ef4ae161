//! What the tests share.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use qtrunk_cpu::codec::{Cells, Key, Receiver, Sender, ciphers};
use qtrunk_engine::Number;
use qtrunk_engine::line::Settings;

pub type Bytes = Vec<u8>;

pub const PATIENCE: Duration = Duration::from_secs(120);
pub const AES: &str = "aes-256-gcm";

pub fn settings(cell_limit: usize) -> Settings {
    Settings {
        source: [2, 0, 0, 0, 0, 0xA],
        destination: [2, 0, 0, 0, 0, 0xB],
        cell_limit,
    }
}

pub fn key_bytes(cipher: &str, seed: usize) -> Bytes {
    let cipher = ciphers().iter().find(|known| known.name == cipher).unwrap();
    let bytes = seed.to_le_bytes().into_iter().chain(100..);
    bytes.take(cipher.key_bytes).collect()
}

/// Each test's key for this number.
pub fn key(cipher: &str, number: Number) -> Key {
    Key::new(cipher, &key_bytes(cipher, number.index())).unwrap()
}

pub fn send_with(sender: &mut Sender, cipher: &str, number: Number) {
    sender.install(number, key(cipher, number)).unwrap();
    sender.send_with(number, None).unwrap();
}

pub fn take_cells(sender: &mut Sender) -> Vec<Bytes> {
    let mut cells = Cells::default();
    sender.close();
    sender.take(&mut cells);
    cells.iter().map(Vec::from).collect()
}

pub fn receive(receiver: &mut Receiver, cells: &[Bytes]) -> Vec<(u8, Bytes)> {
    let mut frames = Vec::new();
    for cell in cells {
        receiver.receive(&mut cell.clone(), |port, f| frames.push((port, f.to_vec())));
    }
    frames
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

/// Puts a list of questions to oracle.py.
pub fn ask_oracle(questions: serde_json::Value) -> Vec<Vec<Bytes>> {
    let mut oracle = Command::new("python")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/engine/oracle.py"
        ))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let text = questions.to_string();
    (oracle.stdin.take().unwrap().write_all(text.as_bytes())).unwrap();
    let output = oracle.wait_with_output().unwrap();
    assert!(output.status.success());
    let answers: Vec<Vec<String>> = serde_json::from_slice(&output.stdout).unwrap();
    let decode = |answer: Vec<String>| answer.iter().map(|x| hex::decode(x).unwrap()).collect();
    answers.into_iter().map(decode).collect()
}
