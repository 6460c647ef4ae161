//! `qtrunk sim`: traffic through two boards, keyed through the same driver as under an agent.

mod capture;
mod ciphers;
mod flow;
mod keying;
mod options;
mod progress;
mod recording;
mod report;
mod source;
mod world;

use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result, ensure};
use qtrunk_engine::line::Settings;
use qtrunk_engine::{Cipher, Engine};
use qtrunk_shell::ShellEngine;

use crate::board::time::{CLIENT_BYTE, MICROSECOND, Time};
use capture::Capture;
use flow::Flow;
use keying::Keying;
pub use options::Options;
use recording::Recording;
use report::Report;
use source::Generator;
use world::{A, B, Registers, SharedWorld, World};

const DEFAULT_RUN: Time = 500 * MICROSECOND;

fn generated_flows(options: &Options, side: usize) -> Vec<Flow> {
    let frame_time = (options.frame_size.mean_wire_bytes() * CLIENT_BYTE) as f64;
    let fitting = (DEFAULT_RUN as f64 * options.load / 100.0 / frame_time).ceil();
    let frames = options.frames.unwrap_or(fitting as u64);
    (0..options.ports)
        .map(|port| {
            let seed = options.seed.rotate_left(8) ^ (side << 4 | port) as u64;
            let generator = Generator::new(port, options.frame_size, frames, seed);
            Flow::new(Box::new(generator), options.load)
        })
        .collect()
}

fn test_key(options: &Options, cipher: &Cipher) -> Result<Option<Vec<u8>>> {
    let Some(text) = &options.test_key else {
        return Ok(None);
    };
    let digits = text.to_ascii_lowercase().replace([' ', ':'], "");
    let key = hex::decode(digits.trim().trim_start_matches("0x")).ok();
    let key = key
        .filter(|key| key.len() == cipher.key_bytes)
        .with_context(|| {
            let digits = 2 * cipher.key_bytes;
            format!(
                "--test-key: {} takes {digits} hexadecimal digits",
                cipher.name
            )
        })?;
    Ok(Some(key))
}

/// Opens an output file, unless that would destroy one of `others`.
fn recording(
    path: Option<&Path>,
    option: &str,
    others: &[Option<&Path>],
) -> Result<Option<Recording>> {
    let Some(path) = path else { return Ok(None) };
    let identity = |path: &Path| {
        let file = path.metadata().ok().filter(|file| file.is_file())?;
        Some((file.dev(), file.ino()))
    };
    let mut taken = others.iter().flatten().filter_map(|other| identity(other));
    ensure!(
        !taken.any(|other| Some(other) == identity(path)),
        "{option}: {} is already used by this run",
        path.display()
    );
    Recording::create(path).context(option.to_owned()).map(Some)
}

fn engine(world: &SharedWorld, side: usize, options: &Options) -> Result<ShellEngine> {
    let address = |side: usize| [2, 0x71, 0x74, 0, 0xFF, 0x0A + side as u8];
    let settings = Settings {
        source: address(side),
        destination: address(1 - side),
        cell_limit: options.cell_limit,
    };
    let world = world.clone();
    Ok(ShellEngine::open(
        Box::new(Registers { world, side }),
        "sim",
        settings,
    )?)
}

/// Lets the traffic run, changes keys and ciphers when they are due, and counts the changes.
fn change_keys<'a>(
    world: &SharedWorld,
    keying: &mut Keying<'a>,
    options: &Options,
    mut cipher: &'a Cipher,
    mut other: Option<&'a Cipher>,
) -> Result<u64> {
    let interval = options
        .rekey_every_us
        .map(|us| (us * MICROSECOND as f64) as Time);
    let mut rotation = interval;
    let mut switches = 0;
    while other.is_some() || interval.is_some() {
        let halfway =
            |world: &World| other.is_some() && !options.alternate && world.progress >= 0.5;
        let rotation_due = |world: &World| rotation.is_some_and(|time| world.elapsed() >= time);
        let likely = other.filter(|_| options.alternate || interval.is_none());
        keying.stage(likely.unwrap_or(cipher), None)?;
        let mut running = world.get();
        let due = running.run_until(|world| halfway(world) || rotation_due(world));
        let changes_cipher = options.alternate || (other.is_some() && (!due || halfway(&running)));
        if !due && (options.alternate || !changes_cipher) {
            break;
        }
        if rotation_due(&running) {
            rotation = rotation
                .zip(interval)
                .map(|(time, interval)| time + interval);
        }
        drop(running);
        if changes_cipher && let Some(next) = other.take() {
            other = Some(cipher).filter(|_| options.alternate);
            cipher = next;
        }
        keying.stage(cipher, None)?;
        keying.switch()?;
        switches += 1;
    }
    Ok(switches)
}

pub fn run(options: &Options, build: &Path) -> Result<()> {
    let library = build.join("library");
    let first = ciphers::choose(&library, "--cipher", &options.cipher)?;
    let second = options.switch_to.as_ref();
    let second = second
        .map(|name| ciphers::choose(&library, "--switch-to", name))
        .transpose()?;
    let key = test_key(options, &first.cipher)?;

    let (input, line, out) = (&options.capture, &options.line_pcap, &options.out_pcap);
    let (input, line, out) = (input.as_deref(), line.as_deref(), out.as_deref());
    let capture = input.map(Capture::open).transpose()?;
    let skipped = capture.as_ref().map(|capture| capture.skipped.clone());
    let flows = match capture {
        Some(capture) => [vec![Flow::new(Box::new(capture), options.load)], Vec::new()],
        None => [A, B].map(|side| generated_flows(options, side)),
    };
    let mut world = World::new(build)?;
    world.line_recording = recording(line, "--line-pcap", &[input, out])?;
    world.out_recording = recording(out, "--out-pcap", &[input, line])?;

    let world = SharedWorld::new(world);
    let engines = [engine(&world, A, options)?, engine(&world, B, options)?];
    for engine in &engines {
        for choice in [Some(&first), second.as_ref()].into_iter().flatten() {
            engine.load(&choice.manifest, &choice.image)?;
        }
    }
    let mut keying = Keying::new(&engines);
    keying.stage(&first.cipher, key.as_deref())?;
    world.get().connect();
    keying.switch()?;
    let other = second.as_ref().map(|choice| &choice.cipher);
    if let Some(other) = other {
        keying.stage(other, None)?;
    }
    world.get().start(flows);

    let switches = change_keys(&world, &mut keying, options, &first.cipher, other)?;
    world.get().run_until(|_| false);
    world.get().settle();
    let end = world.get().elapsed();
    let counters = [engines[A].counters()?, engines[B].counters()?];

    let mut world = world.get();
    let recordings = [world.line_recording.take(), world.out_recording.take()];
    recordings
        .into_iter()
        .flatten()
        .try_for_each(Recording::finish)?;
    world.failure.take().map_or(Ok(()), Err)?;
    let skipped = skipped.map_or(0, |count| count.load(Relaxed));
    let report = Report::new(&world, end, &counters, switches, skipped);
    match options.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&report)?)?,
        false => writeln!(io::stdout(), "{report}")?,
    }
    ensure!(
        report.corrupt_frames + report.reordered_frames == 0,
        "the boards damaged or reordered frames"
    );
    Ok(())
}
