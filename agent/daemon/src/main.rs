//! The agent (docs/agent.md).
//!
//! Each line has a thread that runs its key protocol, so that neither a slow engine nor a busy API
//! holds up another's keys. The main thread serves the API.

mod agent;
mod api;
mod audit;
mod channel;
mod config;
mod credentials;
mod crowd;
mod doctor;
mod engine;
mod frame;
mod line;
mod listener;
mod log;
mod memory;
mod modules;
mod state;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{self, ExitCode};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use tokio::runtime::{self, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use agent::Agent;
use audit::Audit;
use config::Config;
use state::StateDir;

/// Keys a qtrunk encryptor from QKD, and serves its controller.
///
/// Prints `ready` once it listens. SIGHUP reloads certificates. SIGTERM ends it, and leaves a
/// board sending until its key's lifetime ends.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The configuration file, in TOML
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Only check the file, and the files that it names
    #[arg(long)]
    check: bool,
    /// Run `qtrunk doctor`, and wait this long for the other site's
    #[arg(long, value_name = "SECONDS", conflicts_with = "check")]
    doctor: Option<u16>,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            let words: Vec<_> = cause.split_whitespace().skip(1).collect();
            log::say(format_args!("{}; try --help", words.join(" ")));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    run(&arguments).unwrap_or_else(|error| {
        log::say(format_args!("{error:#}"));
        ExitCode::FAILURE
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode> {
    memory::keep_private()?;
    // A thread that died alone would leave a link without keys behind an API that says all is well.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        process::abort();
    }));

    if let Some(seconds) = arguments.doctor {
        return doctor::run(&arguments.config, Duration::from_secs(seconds.into()));
    }
    let config = Config::read(&arguments.config)?;
    if arguments.check {
        println!("{config}");
        return Ok(ExitCode::SUCCESS);
    }
    memory::keep_out_of_swap();
    // Each listener holds a few hundred sockets in a flood, and the usual soft limit is 1,024.
    memory::raise_limit(libc::RLIMIT_NOFILE);
    let in_state_dir = || format!("state_dir: {}", config.state_dir.display());
    let state = StateDir::open(&config.state_dir).with_context(in_state_dir)?;
    let audit = Audit::open(&config).context("audit log")?;

    let (running, all_ended) = mpsc::channel();
    let runtime = new_runtime()?;
    let start = || Agent::start(config, &state, audit.clone(), running);
    let served = runtime.block_on(serve(start));
    // This drops the lines' handles. Each then zeroes its keys, unless its engine holds it up.
    runtime.shutdown_background();
    let _ = all_ended.recv_timeout(Duration::from_secs(2));
    audit.stop(served.as_ref().err());
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(start: impl FnOnce() -> Result<Arc<Agent>>) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let hangup = signal(SignalKind::hangup())?;

    let agent = start()?;
    api::start(&agent).await?;
    tokio::spawn(credentials::keep_fresh(agent, hangup));
    let _ = writeln!(io::stdout(), "ready");
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}

fn new_runtime() -> io::Result<Runtime> {
    runtime::Builder::new_current_thread()
        .enable_all()
        .max_blocking_threads(8)
        .build()
}
