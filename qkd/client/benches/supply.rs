//! Keys a second that reach both ends, from the emulator, beside two Python clients.

#[path = "../tests/emulated/emulator.rs"]
mod emulator;

use std::process::Command;
use std::time::{Duration, Instant};

const RUN: Duration = Duration::from_secs(2);
const BATCHES: [usize; 3] = [1, 16, qtrunk_qkd::MAX_BATCH];

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let emulator = emulator::Emulator::start("--key-rate 1e9");
    let [mut alice, mut bob] = emulator.pair();
    println!("Keys a second, drawn and then collected (measured), in batches of {BATCHES:?}");
    print!("{:<22}", "qtrunk-qkd");
    for batch in BATCHES {
        let (start, mut count) = (Instant::now(), 0);
        while start.elapsed() < RUN {
            let drawn = alice.draw(batch).await.unwrap();
            let ids: Vec<_> = drawn.into_iter().map(|key| key.id).collect();
            count += bob.collect(&ids).await.unwrap().len();
        }
        print!("{:>10.0}", count as f64 / start.elapsed().as_secs_f64());
    }
    println!();

    let peers = Command::new("python")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers.py"))
        .arg(emulator.folder.path())
        .arg(RUN.as_secs().to_string())
        .args(BATCHES.map(|batch| batch.to_string()))
        .status();
    assert!(peers.unwrap().success());
}
