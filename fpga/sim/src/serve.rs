//! One board for an agent: registers on a Unix socket, the line in UDP, clients on real devices.
//!
//! Simulated time passes only while the board has work. Its millisecond tick follows the wall
//! clock, so that key lifetimes do.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_ports::{Client, ClientConfig, Device, LineConfig, LineReceiver, LineSender};
use qtrunk_shell::{Bursts, Window};

use crate::board::mac::wire_bytes;
use crate::board::time::{CLIENT_BYTE, LINE_BYTE, Time};
use crate::board::{Board, Surroundings};

const NAP: Duration = Duration::from_millis(100);
const CYCLES_PER_LOOK: u64 = 256;
const BURSTS: Bursts = Bursts {
    cycles: 1000,
    pause_ms: 100,
};
const MAX_WAITING_CELLS: usize = 4096;
/// A stalled driver may hold the board up this long.
const DRIVER_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Options {
    /// The Unix socket to make, on which an agent reaches the registers
    #[arg(long, value_name = "SOCKET")]
    registers: PathBuf,
    /// This end of the line
    #[arg(long, value_name = "ADDRESS:PORT")]
    line_bind: SocketAddr,
    /// The other end
    #[arg(long, value_name = "HOST:PORT")]
    line_peer: String,
    /// Send bursts of numbered frames on all ports, and check those that arrive
    #[arg(long, conflicts_with_all = ["tap", "interface"])]
    traffic: bool,
    /// Make a TAP device the client of a port
    #[arg(long, value_name = "PORT=NAME", value_parser = port_and_name)]
    tap: Vec<(u8, String)>,
    /// Make an existing interface the client of a port
    #[arg(long, value_name = "PORT=NAME", value_parser = port_and_name)]
    interface: Vec<(u8, String)>,
}

fn port_and_name(text: &str) -> Result<(u8, String)> {
    let (port, name) = text.split_once('=').context("expected PORT=NAME")?;
    let port = port
        .parse()
        .ok()
        .filter(|port| usize::from(*port) < CLIENT_PORTS);
    Ok((port.context("ports are 0 to 9")?, name.into()))
}

fn open_clients(options: &Options) -> Result<[Option<Client>; CLIENT_PORTS]> {
    let taps = options
        .tap
        .iter()
        .map(|(port, name)| (*port, Device::Tap(name.clone())));
    let interfaces = options.interface.iter().cloned();
    let mut clients = [const { None }; CLIENT_PORTS];
    for (port, device) in taps.chain(interfaces.map(|(port, name)| (port, Device::Interface(name))))
    {
        let client = Client::open(&ClientConfig {
            port,
            device,
            offloads: true,
        })?;
        let earlier = clients[usize::from(port)].replace(client);
        ensure!(earlier.is_none(), "port {port} has two clients");
    }
    Ok(clients)
}

/// Keys cross this socket, so only its owner may open it.
fn listen(path: &Path) -> io::Result<UnixListener> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    // SAFETY: these calls take no pointer. The last two keep keys out of core dumps.
    unsafe {
        libc::umask(0o177);
        libc::setrlimit(
            libc::RLIMIT_CORE,
            &libc::rlimit {
                rlim_cur: 0,
                rlim_max: 0,
            },
        );
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
    }
    UnixListener::bind(path)
}

struct Server {
    board: Board,
    clients: [Option<Client>; CLIENT_PORTS],
    line_out: LineSender,
    line_in: LineReceiver,
    waiting_cells: VecDeque<Vec<u8>>,
    /// The far board's clock is not ours, so its cells come bunched. They enter at this pace per
    /// byte, which the busy client ports can keep up with.
    pace: Time,
    next_cell: Time,
    cycles: u64,
    carrier: bool,
    ticked: Instant,
    maintained: Instant,
}

impl Server {
    /// Exchanges frames and cells with the outside, without waiting.
    fn look_outside(&mut self) {
        let board = &mut self.board;
        board.output.line_beats.clear();
        for cell in board.output.cells.drain(..) {
            self.line_out.send(&cell.data, &[cell.data.len() as u16]);
        }
        for (port, frame) in board.output.frames.drain(..) {
            if let Some(client) = &mut self.clients[port] {
                client.send(&frame.data);
            }
        }
        if self.carrier != board.carrier() {
            self.carrier = board.carrier();
            for client in self.clients.iter().flatten() {
                if let Err(error) = client.set_carrier(self.carrier) {
                    eprintln!("a client port's carrier did not change: {error}");
                }
            }
        }
        let now = board.now();
        for (client, mac) in iter::zip(&mut self.clients, &mut board.client_in) {
            let Some(client) = client else { continue };
            client.flush();
            if mac.is_empty() {
                let mut start = now;
                // An error is the device going away; `maintain` brings it back.
                let _ = client.receive(|frame| {
                    mac.push_frame(start, frame);
                    start += wire_bytes(frame.len()) * CLIENT_BYTE;
                });
            }
        }
        while self.waiting_cells.len() < MAX_WAITING_CELLS
            && self
                .line_in
                .receive(|cell| self.waiting_cells.push_back(cell.to_vec()))
        {}

        // A board that is behind with the line starts no burst of its own, for up to a second.
        let elapsed = self.ticked.elapsed().as_millis() as u64;
        if self.waiting_cells.is_empty() || elapsed > 1000 {
            board.ticks_due += elapsed;
            self.ticked += Duration::from_millis(elapsed);
        }
        if self.maintained.elapsed() >= NAP {
            self.maintained = Instant::now();
            self.clients.iter_mut().flatten().for_each(Client::maintain);
        }
    }

    fn is_idle(&self) -> bool {
        self.board.is_idle() && self.waiting_cells.is_empty()
    }
}

impl Surroundings for Server {
    fn board(&mut self) -> &mut Board {
        &mut self.board
    }

    fn cycle(&mut self) {
        let now = self.board.now();
        if (now >= self.next_cell || self.board.is_idle())
            && let Some(cell) = self.waiting_cells.pop_front()
        {
            self.board.line_in.push_frame(now, &cell);
            self.next_cell = now + wire_bytes(cell.len().max(1024)) * self.pace;
        }
        self.board.cycle();
        self.cycles += 1;
        if self.cycles.is_multiple_of(CYCLES_PER_LOOK) {
            self.look_outside();
        }
    }
}

impl Window for Server {
    fn read(&mut self, address: u32) -> io::Result<u32> {
        self.access(address, None)
    }

    fn write(&mut self, address: u32, value: u32) -> io::Result<()> {
        self.access(address, Some(value)).map(drop)
    }
}

pub fn run(options: &Options, build: &Path) -> Result<()> {
    let (line_out, line_in) = qtrunk_ports::open_line(&LineConfig::Udp {
        bind: options.line_bind,
        peer: options.line_peer.clone(),
    })?;
    let mut server = Server {
        board: Board::new(build)?,
        clients: open_clients(options)?,
        line_out,
        line_in,
        waiting_cells: VecDeque::new(),
        pace: if options.traffic {
            2 * LINE_BYTE
        } else {
            CLIENT_BYTE
        },
        next_cell: 0,
        cycles: 0,
        carrier: true,
        ticked: Instant::now(),
        maintained: Instant::now(),
    };
    if options.traffic {
        server.perform_each(&qtrunk_shell::generate(BURSTS))?;
    }
    let listener = listen(&options.registers)
        .with_context(|| format!("--registers {}", options.registers.display()))?;
    println!("ready");

    // A new driver replaces the one before, as a restarted agent does.
    let mut driver: Option<UnixStream> = None;
    loop {
        server.look_outside();
        let mut descriptors: Vec<_> = [Some(listener.as_fd()), driver.as_ref().map(AsFd::as_fd)]
            .into_iter()
            .chain([Some(server.line_in.as_fd())])
            .chain(
                server
                    .clients
                    .iter()
                    .flatten()
                    .map(|client| Some(client.as_fd())),
            )
            .map(|descriptor| libc::pollfd {
                fd: descriptor.map_or(-1, |descriptor| descriptor.as_raw_fd()),
                events: libc::POLLIN,
                revents: 0,
            })
            .collect();
        let timeout = if server.is_idle() {
            NAP
        } else {
            Duration::ZERO
        };
        qtrunk_ports::wait(&mut descriptors, timeout)?;
        server.look_outside();
        if descriptors[0].revents != 0 {
            let (stream, _) = listener.accept()?;
            stream.set_read_timeout(Some(DRIVER_PATIENCE))?;
            stream.set_write_timeout(Some(DRIVER_PATIENCE))?;
            driver = Some(stream);
        } else if descriptors[1].revents != 0 {
            driver.take_if(|stream| {
                qtrunk_shell::socket::answer(stream, |batch| server.perform_each(batch)).is_err()
            });
        }
        for _ in 0..CYCLES_PER_LOOK / 4 {
            if server.is_idle() {
                break;
            }
            server.cycle();
        }
    }
}
