//! The program behind `qtrunk board`, which has checked the modules that it names (docs/board.md).

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use qtrunk_engine::Manifest;
use qtrunk_shell::card::{Card, Port, Status};
use qtrunk_shell::socket::Client;
use qtrunk_shell::trial::{Board, SLOTS, Trial};

/// Tests a board. Run it through `qtrunk board`.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    device: PathBuf,
    /// Folders of built modules. Without any, only a card's state is shown
    #[arg(requires_all = ["state_dir", "frames", "wait"])]
    modules: Vec<PathBuf>,
    #[arg(long)]
    state_dir: Option<PathBuf>,
    #[arg(long)]
    frames: Option<u64>,
    #[arg(long)]
    wait: Option<u64>,
    #[arg(long)]
    external: bool,
    #[arg(long)]
    force: bool,
    /// The device is a simulated board's socket
    #[arg(long)]
    simulated: bool,
}

fn describe(port: Port) -> &'static str {
    match (port.clocked, port.locked, port.up) {
        (false, ..) => "no clock",
        (_, false, _) => "no signal",
        (.., false) => "fault signalled",
        _ => "up",
    }
}

fn show(status: &Status) {
    println!("Static design  {}", status.stamp);
    match status.hindrance() {
        None => println!("Shell          running; start {}", status.starts),
        Some(why) => println!("Shell          held in reset: {why}"),
    }
    let cage = ["; the cage is empty", ""][usize::from(status.line_fitted)];
    println!("Line           {}{cage}", describe(status.line));
    for (number, port) in status.clients.iter().enumerate() {
        println!("Client port {number}  {}", describe(*port));
    }
}

/// A socket leads to a simulation of the whole card.
fn open_card(device: &Path, claim: bool) -> Result<Card> {
    let is_socket = fs::metadata(device).is_ok_and(|file| file.file_type().is_socket());
    Ok(match (is_socket, claim) {
        (true, _) => Card::new(Box::new(Client::connect(device)?)),
        (_, true) => Card::claim(device),
        _ => Card::watch(device),
    }?)
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join("manifest.json");
    let parsed = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
    parsed().with_context(|| path.display().to_string())
}

fn run(arguments: &Arguments) -> Result<()> {
    let (Some(state_dir), Some(frames), Some(wait)) =
        (&arguments.state_dir, arguments.frames, arguments.wait)
    else {
        let status = open_card(&arguments.device, false)?.status()?;
        show(&status);
        ensure!(status.running, "the shell does not run");
        return Ok(());
    };
    let board = if arguments.simulated {
        Board::Simulated(Box::new(Client::connect(&arguments.device)?))
    } else {
        let mut card = open_card(&arguments.device, true)?;
        show(&card.status()?);
        Board::Card { card, state_dir }
    };
    let trial = Trial::begin(board, arguments.force, Duration::from_secs(wait))?;
    if !arguments.simulated {
        trial.await_line(arguments.external)?;
    }
    for folder in &arguments.modules {
        let manifest = read_manifest(folder)?;
        let path = folder.join(&manifest.image.file);
        let image = fs::read(&path).with_context(|| path.display().to_string())?;
        for slot in 0..SLOTS {
            let place = format!("{} in slot {slot}", manifest.name);
            let outcome = trial.run(slot, &manifest, &image, frames);
            let outcome = outcome.with_context(|| place.clone())?;
            println!(
                "{place}: loaded in {} ms, known answers right, {} frames without a fault",
                outcome.times.load.as_millis(),
                outcome.frames
            );
        }
    }
    let target = trial.target();
    println!("Passed: shell {} on {}", target.shell, target.board);
    Ok(())
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("qtrunk: {error:#}");
            ExitCode::FAILURE
        }
    }
}
