//! Reads lines of `key NUMBER CIPHER HEX` and `cell HEX`, and prints as JSON the frames that the
//! cpu engine's receiver delivered, and its counters.

use anyhow::{Context, Result, bail};
use qtrunk_cpu::codec::{Key, Receiver};
use qtrunk_engine::Number;

fn main() -> Result<()> {
    let mut receiver = Receiver::default();
    let mut frames = Vec::new();
    for line in std::io::stdin().lines() {
        match line?.split(' ').collect::<Vec<_>>()[..] {
            ["key", number, cipher, key] => {
                let number = Number::new(number.parse()?).context("no such number")?;
                let key = Key::new(cipher, &hex::decode(key)?)?;
                receiver.keys.install(number, key)?;
            }
            ["cell", cell] => receiver.receive(&mut hex::decode(cell)?, |port, frame| {
                frames.push((port, hex::encode(frame)));
            }),
            _ => bail!("a line is neither a key nor a cell"),
        }
    }
    let report = serde_json::json!({ "frames": frames, "counters": receiver.counters });
    println!("{report}");
    Ok(())
}
