//! A board's first check: with its line looped, it sends its generator's frames to its own checker.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use qtrunk_engine::line::{CELL_LIMIT_BYTES, Settings};
use qtrunk_engine::{
    Carrier, Counters, Direction, Engine, KeyState, LoadTimes, Manifest, Number, Target,
};
use serde_json::Value;

use crate::bus::Access::{Read, Write};
use crate::card::Card;
use crate::registers::{count, generator, line, loopback};
pub use crate::slots::SLOTS;
use crate::{Bursts, Bus, ShellEngine, counters, generate};

const ADDRESS: [u8; 6] = [0x02, 0x71, 0x74, 0x00, 0x00, 0x00];
const KEY_LIFETIME: Duration = Duration::from_secs(3600);
const POLL: Duration = Duration::from_millis(5);

const IDLE: Bursts = Bursts {
    cycles: 0,
    pause_ms: 1,
};
const LINE_RATE: Bursts = Bursts {
    cycles: 0,
    pause_ms: 0,
};
/// A simulated board takes its line in more slowly than it sends.
const SPELLS: Bursts = Bursts {
    cycles: 2000,
    pause_ms: 1,
};
/// The counters that may grow. Any other is a fault.
const HEALTHY: [&str; 8] = [
    "in_frames",
    "in_bytes",
    "out_frames",
    "out_bytes",
    "sent_cells",
    "sent_bytes",
    "accepted_cells",
    "good_frames",
];

pub struct Outcome {
    pub times: LoadTimes,
    pub frames: u64,
}

/// Dropping it erases its keys, and gives the line and the clients back.
pub struct Trial {
    engine: ShellEngine,
    patience: Duration,
}

pub enum Board<'a> {
    Simulated(Box<dyn Bus>),
    Card { card: Card, state_dir: &'a Path },
}

impl Trial {
    /// Leaves a board that holds keys as it is, unless `force` says otherwise. `patience` is how
    /// long any one thing may be awaited.
    pub fn begin(board: Board<'_>, force: bool, patience: Duration) -> Result<Self> {
        let engine = match board {
            Board::Simulated(bus) => ShellEngine::attach(bus, "sim")?,
            Board::Card { card, state_dir } => ShellEngine::attach_card(card, state_dir)?,
        };
        let keys = engine.keys()?;
        ensure!(
            force || [keys.transmit, keys.receive] == [[KeyState::Free; 4]; 2],
            "the board holds keys, so it may be carrying traffic; --force erases them"
        );
        engine.set_carrier(Carrier::Dropped)?;
        engine.zeroize()?;
        engine.configure(Settings {
            source: ADDRESS,
            destination: ADDRESS,
            cell_limit: *CELL_LIMIT_BYTES.end(),
        })?;
        Ok(Self { engine, patience })
    }

    pub fn target(&self) -> &Target {
        self.engine.target()
    }

    /// Waits for a card's line, which it first turns back inside the FPGA unless it is `external`.
    pub fn await_line(&self, external: bool) -> Result<()> {
        let device = &self.engine.device;
        device.perform(&[Write(loopback::AT, loopback::ON.put((!external).into()))])?;
        // The link that was up before must have had time to go down.
        thread::sleep(10 * POLL);
        let is_up = || Ok(line::UP.is_set(device.exchange::<1>(&[Read(line::AT)])?[0]));
        ensure!(self.wait(is_up)?, "the line does not come up");
        Ok(())
    }

    /// Loads a module, and passes `frames` under each of its ciphers and one more key.
    pub fn run(
        &self,
        slot: usize,
        manifest: &Manifest,
        image: &[u8],
        frames: u64,
    ) -> Result<Outcome> {
        let (engine, device) = (&self.engine, &self.engine.device);
        engine.check_fit(manifest)?;
        let times = engine.modules.load_into(device, slot, manifest, image)?;

        let before = engine.counters()?;
        device.perform(&generate(if engine.is_card() { LINE_RATE } else { SPELLS }))?;
        let ciphers = manifest.ciphers.iter().chain(manifest.ciphers.first());
        let mut flows = true;
        for (cipher, number) in ciphers.zip(Number::ALL.into_iter().cycle()) {
            let mut key = vec![0; cipher.key_bytes];
            aws_lc_rs::rand::fill(&mut key).map_err(|_| anyhow!("there is no randomness"))?;
            for direction in [Direction::Receive, Direction::Transmit] {
                engine.erase(direction, number)?;
                engine.install(direction, number, &cipher.name, &key)?;
            }
            engine.send_with(number, KEY_LIFETIME)?;
            flows = flows && self.await_frames(frames)?;
        }

        device.perform(&generate(IDLE))?;
        let mut now = Counters::default();
        let drained = self.wait(|| {
            now = engine.counters()?;
            let (sent, good) = growth(&before, &now);
            Ok(sent == good || !faults(&before, &now).is_empty())
        })?;
        let ((sent, good), faults) = (growth(&before, &now), faults(&before, &now));
        if !(flows && drained && faults.is_empty()) {
            let hint = match now.line.accepted_cells == before.line.accepted_cells {
                true => "; no cell came back: is the line looped?",
                false => "",
            };
            bail!("{good} of {sent} frames came back{faults}{hint}");
        }
        device.perform(&[Write(generator::AT, 0)])?;
        engine.zeroize()?;
        Ok(Outcome {
            times,
            frames: good,
        })
    }

    /// Gives up when none has come for as long as its patience.
    fn await_frames(&self, frames: u64) -> Result<bool> {
        let good = || counters::fetch(&self.engine.device, &[(count::GOOD_FRAMES, 0)]);
        let first = good()?[0];
        let mut latest = first;
        while latest - first < frames {
            let before = latest;
            let grows = || {
                latest = good()?[0];
                Ok(latest > before)
            };
            if !self.wait(grows)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn wait(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<bool> {
        let start = Instant::now();
        loop {
            let overdue = start.elapsed() > self.patience;
            let done = is_done()?;
            if done || overdue {
                return Ok(done);
            }
            thread::sleep(POLL);
        }
    }
}

/// The frames sent, and those that came back good.
fn growth(before: &Counters, after: &Counters) -> (u64, u64) {
    let sent = |all: &Counters| all.ports.iter().map(|port| port.in_frames).sum::<u64>();
    let good = after.checker.good_frames - before.checker.good_frames;
    (sent(after) - sent(before), good)
}

/// Each counter of a fault that grew, and each port that stayed silent, after a comma.
fn faults(before: &Counters, after: &Counters) -> String {
    let [before, after] = [before, after].map(|all| serde_json::json!(all));
    let mut found = String::new();
    let mut compare = |place: &str, old: &Value, new: &Value| {
        for (name, count) in new.as_object().into_iter().flatten() {
            let grew = count.as_u64().unwrap_or(0) - old[name].as_u64().unwrap_or(0);
            if grew > 0 && !HEALTHY.contains(&&name[..]) || grew == 0 && name == "in_frames" {
                found += &format!(", {place}{name} {grew}");
            }
        }
    };
    for part in ["line", "checker"] {
        compare("", &before[part], &after[part]);
    }
    for (port, new) in after["ports"].as_array().into_iter().flatten().enumerate() {
        compare(&format!("port {port} "), &before["ports"][port], new);
    }
    found
}

impl Drop for Trial {
    fn drop(&mut self) {
        // A board that no longer answers has been reported already.
        let _ = self.engine.device.perform(&[Write(generator::AT, 0)]);
        let _ = self.engine.zeroize();
        if self.engine.is_card() {
            let _ = self.engine.device.perform(&[Write(loopback::AT, 0)]);
        }
        let _ = self.engine.set_carrier(Carrier::Always);
    }
}
