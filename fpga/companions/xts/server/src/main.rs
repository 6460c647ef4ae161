//! The server behind `qtrunk xts serve`, which builds the model and then runs this.

mod client;
mod disk;
mod fis;
mod host;
mod key;
mod model;

use std::io::ErrorKind;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, mem, ptr, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use nbd::server::Export;

use crate::disk::Disk;
use crate::host::Host;
use crate::model::Model;

const MAX_CLIENTS: usize = 64;

#[derive(Parser)]
struct Options {
    image: PathBuf,
    #[arg(long)]
    key_file: PathBuf,
    #[arg(long)]
    socket: PathBuf,
    #[arg(long)]
    read_only: bool,
    #[arg(long)]
    model: PathBuf,
    #[arg(long)]
    layout: PathBuf,
}

fn named(path: &Path) -> impl Fn() -> String {
    move || path.display().to_string()
}

/// Takes the place of a socket that a killed server left, and of nothing else.
fn listen(path: &Path) -> Result<UnixListener> {
    if let Ok(found) = path.symlink_metadata() {
        ensure!(
            found.file_type().is_socket(),
            "this exists, and is not a socket"
        );
        let dead =
            UnixStream::connect(path).is_err_and(|e| e.kind() == ErrorKind::ConnectionRefused);
        ensure!(dead, "another server is listening here");
        fs::remove_file(path)?;
    }
    Ok(UnixListener::bind(path)?)
}

fn accept(listener: &UnixListener, host: &Arc<Mutex<Host>>, size: u64, readonly: bool) {
    for stream in listener.incoming() {
        let Ok(stream) = stream.inspect_err(|error| eprintln!("qtrunk: {error}")) else {
            thread::sleep(Duration::from_secs(1));
            continue;
        };
        // The main thread and this one hold the host too.
        if Arc::strong_count(host) - 2 >= MAX_CLIENTS {
            eprintln!("qtrunk: refused a client, as {MAX_CLIENTS} are connected");
            continue;
        }
        let host = Arc::clone(host);
        thread::spawn(move || {
            let export = Export {
                size,
                readonly,
                send_flush: true,
                ..Export::default()
            };
            match client::serve(&stream, &host, export) {
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => {
                    eprintln!("qtrunk: closed a connection: {error}");
                }
                _ => {}
            }
        });
    }
}

/// Keeps the key out of core dumps and the clear data from other users, and holds back the signals
/// that it returns.
fn prepare_process() -> libc::sigset_t {
    // SAFETY: these only set the process's own attributes, before it has a second thread.
    unsafe {
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        libc::umask(0o077);
        let mut signals = mem::zeroed();
        libc::sigemptyset(&mut signals);
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            libc::sigaddset(&mut signals, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, ptr::null_mut());
        signals
    }
}

fn serve(options: &Options) -> Result<()> {
    let key = key::read(&options.key_file).with_context(named(&options.key_file))?;
    let disk = Disk::open(&options.image, options.read_only).with_context(named(&options.image))?;
    let signals = prepare_process();
    let registers = key::Registers::load(&options.layout).with_context(named(&options.layout))?;
    let mut model = Model::load(&options.model)?;
    registers
        .install(&mut model, &key)
        .with_context(named(&options.key_file))?;
    drop(key);

    let listener = listen(&options.socket).with_context(named(&options.socket))?;
    let (size, read_only) = (disk.bytes, options.read_only);
    let host = Arc::new(Mutex::new(Host { model, disk }));
    let shared = Arc::clone(&host);
    thread::spawn(move || accept(&listener, &shared, size, read_only));
    println!(
        "Serving {size} bytes at nbd+unix:///?socket={}",
        options.socket.display()
    );

    // SAFETY: both pointers are to live values.
    unsafe { libc::sigwait(&signals, &mut 0) };
    let _ = fs::remove_file(&options.socket); // its folder may have gone already
    let mut host = host
        .lock()
        .map_err(|_| anyhow!("a command stopped half way"))?;
    let flushed = host.flush().with_context(named(&options.image));
    registers.erase(&mut host.model)?;
    // The lock stays taken, so that no client gets in another command.
    mem::forget(host);
    flushed
}

fn main() -> ExitCode {
    serve(&Options::parse()).map_or_else(
        |error| {
            eprintln!("qtrunk: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
