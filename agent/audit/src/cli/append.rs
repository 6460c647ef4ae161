//! Keeps a log for the program at the other end of the pipes (controller/qtrunk/audit.py).
//!
//! Each line of input is `[KIND, FIELDS]`, or empty to ask for a flush. The start and each flush
//! are answered with a line that holds the log's health, or why it could not start.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use qtrunk_audit::{ENTRY_BYTES, Health, Log};
use qtrunk_tls::{Credentials, Files};
use serde_json::{Map, Value, json};

use crate::say;

const FLUSH_TIME: Duration = Duration::from_secs(2);
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
const LINE_BYTES: u64 = 64 * ENTRY_BYTES as u64;

#[derive(Args)]
pub struct Options {
    folder: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
    ca: PathBuf,
    max_bytes: u64,
}

fn open(options: Options) -> Result<(Log, Credentials)> {
    let credentials = Credentials::load(Files {
        certificate: options.certificate,
        key: options.key,
        ca: options.ca,
        crl: None,
    })?;
    let log = Log::open(&options.folder, credentials.clone(), options.max_bytes, say)?;
    Ok((log, credentials))
}

pub fn serve(options: Options, out: &mut impl Write) -> Result<()> {
    // Only the end of the input ends it, so that its owner's last entries are signed.
    // SAFETY: these calls take plain numbers. The last keeps the private key out of core dumps.
    unsafe {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM, libc::SIGXFSZ] {
            libc::signal(signal, libc::SIG_IGN);
        }
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
    }
    let (log, credentials) = match open(options) {
        Ok(opened) => opened,
        Err(error) => return Ok(writeln!(out, "{}", json!(format!("{error:#}")))?),
    };
    let mut answer = |health: Health| writeln!(out, "{}", json!(health)).and_then(|()| out.flush());
    answer(log.health())?;

    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    let mut reloaded_at = Instant::now();
    while (&mut input).take(LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if reloaded_at.elapsed() >= RELOAD_INTERVAL {
            // Half-renewed files fail, and the earlier ones serve until both are there.
            let _ = credentials.reload();
            reloaded_at = Instant::now();
        }
        if !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        match serde_json::from_slice::<(String, Map<String, Value>)>(&line) {
            Ok((kind, fields)) => log.append(&kind, fields.into()),
            // An owner that has died reads no answer, but may have sent more.
            Err(_) if line == b"\n" => drop(answer(log.flush(FLUSH_TIME))),
            Err(_) => log.append(
                "unreadable",
                json!({"text": String::from_utf8_lossy(&line)}),
            ),
        }
        line.clear();
    }
    Ok(())
}
