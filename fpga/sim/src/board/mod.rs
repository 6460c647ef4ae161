//! One board: the shell's model with its clocks, MACs, partitions and register bus.

pub mod mac;
mod model;
mod module;
mod partitions;
pub mod time;

use std::array;
use std::io;
use std::path::Path;

use anyhow::Result;
use qtrunk_engine::line::CLIENT_PORTS;

use mac::{Beat, Frame, Receiver, Transmitter};
use model::{Model, Pins};
use partitions::Partitions;
use time::{CLIENT_BYTE, CLIENT_PERIOD, CORE_PERIOD, LINE_BYTE, Time};

const SLOTS: usize = 2;
const RESET_CYCLES: usize = 64;
/// Longer than a frame or cell goes unseen inside the shell.
const QUIET_CYCLES: u32 = 256;
const REGISTER_CYCLES: usize = 64;

pub const BUFFERS: [&str; 5] = ["ingress", "to_send", "received", "verified", "egress"];

/// What has left the board since its owner last looked.
#[derive(Default)]
pub struct Output {
    pub frames: Vec<(usize, Frame)>,
    pub cells: Vec<Frame>,
    /// The same cells beat by beat, each with the time when it reaches the far end.
    pub line_beats: Vec<(Time, Beat<64>)>,
}

pub struct Board {
    pub client_in: [Receiver<8>; CLIENT_PORTS],
    pub line_in: Receiver<64>,
    pub output: Output,
    /// Milliseconds that the shell has yet to be told of.
    pub ticks_due: u64,
    now: Time,
    next_client_edge: Time,
    quiet_cycles: u32,
    client_out: [Transmitter<8>; CLIENT_PORTS],
    line_out: Transmitter<64>,
    partitions: Partitions,
    model: Model,
}

// SAFETY: the modules' pointers lead into `model`, which moves with them.
unsafe impl Send for Board {}

impl Board {
    pub fn new(build: &Path) -> Result<Self> {
        let mut board = Self {
            client_in: array::from_fn(|_| Receiver::new(CLIENT_BYTE)),
            line_in: Receiver::new(LINE_BYTE),
            output: Output::default(),
            ticks_due: 0,
            now: 0,
            next_client_edge: 0,
            quiet_cycles: 0,
            client_out: array::from_fn(|_| Transmitter::new(CLIENT_BYTE, CLIENT_PERIOD)),
            line_out: Transmitter::new(LINE_BYTE, CORE_PERIOD),
            partitions: Partitions::new(),
            model: Model::load(&build.join("shell.so"))?,
        };
        for reset in [true, false] {
            board.model.pins.rst.set(reset);
            (0..RESET_CYCLES).for_each(|_| board.cycle());
        }
        Ok(board)
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Starts simulated time anew. The board must be idle.
    pub fn restart_clock(&mut self) {
        (self.now, self.next_client_edge) = (0, 0);
    }

    /// Whether more cycles would change nothing that can be seen from outside.
    pub fn is_idle(&self) -> bool {
        self.quiet_cycles >= QUIET_CYCLES
            && self.ticks_due == 0
            && self.line_in.is_empty()
            && self.client_in.iter().all(Receiver::is_empty)
    }

    /// Whether the client ports may show a link.
    pub fn carrier(&self) -> bool {
        self.model.pins.client_carrier.get()
    }

    /// The rows in use in each of [`BUFFERS`].
    pub fn levels(&self) -> [u16; 5] {
        self.model.pins.levels.get()
    }

    /// One cycle of the core's clock, and the edge of the clients' clock that falls within it.
    pub fn cycle(&mut self) {
        self.quiet_cycles = self.quiet_cycles.saturating_add(1);
        self.serve_line();
        let pins = &self.model.pins;
        if self.partitions.are_empty() {
            self.ticks_due = 0; // each costs a cycle, and there is no key for them to age
        }
        pins.tick.set(self.ticks_due > 0);
        self.ticks_due = self.ticks_due.saturating_sub(1);
        if pins.slot_needs_clock.get() != 0 || pins.generating.get() {
            self.quiet_cycles = 0;
        }
        self.partitions.before_edge(pins);
        pins.clk.set(true);
        pins.client_clk.set(false);
        self.model.eval();
        self.partitions.after_edge(&self.model.pins);

        self.now += CORE_PERIOD;
        if self.next_client_edge < self.now {
            self.serve_clients(self.next_client_edge);
            self.next_client_edge += CLIENT_PERIOD;
            self.model.pins.client_clk.set(true);
        }
        self.model.pins.clk.set(false);
        self.model.eval();
    }

    fn serve_line(&mut self) {
        let pins = &self.model.pins;
        let arriving = self.line_in.pop(self.now);
        pins.line_rx_valid.set(arriving.is_some());
        if let Some(beat) = arriving {
            pins.line_rx_last.set(beat.last);
            pins.line_rx_keep.set(beat.keep());
            pins.line_rx_data.set(beat.data);
            self.quiet_cycles = 0;
        }
        let (valid, ready) = (pins.line_tx_valid.get(), self.line_out.ready(self.now));
        assert!(
            valid || !self.line_out.in_frame(),
            "the shell left a gap in a cell"
        );
        pins.line_tx_ready.set(ready);
        if valid && ready {
            let beat = Beat {
                data: pins.line_tx_data.get(),
                bytes: pins.line_tx_keep.get().count_ones() as usize,
                last: pins.line_tx_last.get(),
            };
            let (due, cell) = self.line_out.take(self.now, &beat);
            self.output.line_beats.push((due, beat));
            let whole = cell.filter(|_| !pins.line_tx_error.get());
            self.output.cells.extend(whole);
            self.quiet_cycles = 0;
        }
    }

    fn serve_clients(&mut self, now: Time) {
        let pins = &self.model.pins;
        for port in 0..CLIENT_PORTS {
            let arriving = self.client_in[port].pop(now);
            pins.client_rx_valid.at(port).set(arriving.is_some());
            if let Some(beat) = arriving {
                pins.client_rx_last.at(port).set(beat.last);
                pins.client_rx_keep.at(port).set(beat.keep() as u8);
                pins.client_rx_data.at(port).set(beat.data);
                self.quiet_cycles = 0;
            }
            let mac = &mut self.client_out[port];
            let (valid, ready) = (pins.client_tx_valid.at(port).get(), mac.ready(now));
            assert!(valid || !mac.in_frame(), "the shell left a gap in a frame");
            pins.client_tx_ready.at(port).set(ready);
            if valid && ready {
                let beat = Beat {
                    data: pins.client_tx_data.at(port).get(),
                    bytes: pins.client_tx_keep.at(port).get().count_ones() as usize,
                    last: pins.client_tx_last.at(port).get(),
                };
                let (_, frame) = mac.take(now, &beat);
                let whole = frame.filter(|_| !pins.client_tx_error.at(port).get());
                self.output.frames.extend(whole.map(|frame| (port, frame)));
                self.quiet_cycles = 0;
            }
        }
    }
}

/// What surrounds a board, and goes on while a register access takes its cycles.
pub trait Surroundings {
    fn board(&mut self) -> &mut Board;

    fn cycle(&mut self);

    /// One AXI4-Lite transaction: a write of `value`, or without one a read.
    fn access(&mut self, address: u32, value: Option<u32>) -> io::Result<u32> {
        fn pins(surroundings: &mut (impl Surroundings + ?Sized)) -> &Pins {
            &surroundings.board().model.pins
        }
        let address = u8::try_from(address).ok().filter(|address| *address < 0x80);
        pins(self)
            .address
            .set(address.ok_or(io::ErrorKind::InvalidInput)?);
        pins(self).write_data.set(value.unwrap_or(0));
        pins(self).write_valid.set(value.is_some());
        pins(self).read_valid.set(value.is_none());
        for _ in 0..REGISTER_CYCLES {
            let taken = match value {
                Some(_) => pins(self).write_ready.get(),
                None => pins(self).read_ready.get(),
            };
            self.cycle();
            let pins = pins(self);
            if taken {
                pins.write_valid.set(false);
                pins.read_valid.set(false);
            }
            if pins.write_done.get() || pins.read_done.get() {
                let data = pins.read_data.get();
                if value.is_some() {
                    pins.write_data.set(0);
                    self.board().quiet_cycles = 0;
                }
                return Ok(data);
            }
        }
        Err(io::Error::other("the shell did not answer on its bus"))
    }
}
