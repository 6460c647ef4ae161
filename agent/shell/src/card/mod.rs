//! A VCU108 behind its PCIe window (docs/board.md). None of this has met a real card.

mod clearing;
mod window;

use std::io;
use std::path::Path;

use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_engine::{Error, Result};

use crate::bus::Access::{self, Read};
use crate::bus::Bus;
use crate::device::Field;
use crate::registers::{LAYOUT, card_magic, clients, layout, life, line, stamp};
pub(crate) use clearing::Clearings;
pub use window::{Mapped, window_path};

/// As manifests name it.
pub const BOARD: &str = "vcu108";

/// What a PCIe read gives when nothing answers it.
const NO_ANSWER: u32 = u32::MAX;
const DEAD: &str = "it reads as all ones: the card is off, not enabled, or was programmed anew";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub clocked: bool,
    pub locked: bool,
    pub up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// Names the static design, as 16 hexadecimal digits.
    pub stamp: String,
    pub running: bool,
    /// How often the shell has left reset.
    pub starts: u32,
    pub line: Port,
    pub line_fitted: bool,
    pub clients: [Port; CLIENT_PORTS],
}

const STATUS: [Access; 5] = [
    Read(stamp::AT[0]),
    Read(stamp::AT[1]),
    Read(life::AT),
    Read(line::AT),
    Read(clients::AT),
];

impl Status {
    fn new([high, low, lives, on_line, on_clients]: [u32; STATUS.len()]) -> Self {
        let port = |register: u32, bit: usize, fields: [Field; 3]| {
            let [clocked, locked, up] = fields.map(|field| field.get(register) >> bit & 1 != 0);
            Port {
                clocked,
                locked,
                up,
            }
        };
        let client_fields = [clients::CLOCKED, clients::LOCKED, clients::UP];
        Self {
            stamp: format!("{high:08x}{low:08x}"),
            running: life::RUNNING.is_set(lives),
            starts: life::STARTS.get(lives),
            line: port(on_line, 0, [line::CLOCKED, line::LOCKED, line::UP]),
            line_fitted: line::FITTED.is_set(on_line),
            clients: std::array::from_fn(|bit| port(on_clients, bit, client_fields)),
        }
    }

    /// Why the shell is held in reset, if it is.
    pub fn hindrance(&self) -> Option<&'static str> {
        if self.running {
            None
        } else if !self.line.clocked {
            Some("the 100G MAC has no clock: is the Si570 at 156.25 MHz?")
        } else if !self.clients.iter().all(|port| port.clocked) {
            Some("the 10G MACs have no clock: does an FMC on HPC0 drive GBTCLK0 at 156.25 MHz?")
        } else {
            Some("it is starting, or the reset button is down")
        }
    }
}

/// A bus that fails from the moment that its card dies, or its shell is reset. A window shows
/// neither by itself: writes vanish, and all ones may be a register's true value.
pub struct Card {
    bus: Box<dyn Bus>,
    life: u32,
}

fn read<const N: usize>(bus: &mut dyn Bus, reads: &[Access; N]) -> Result<[u32; N]> {
    match bus.perform(reads) {
        Ok(values) => Ok(values.try_into().expect("a bus answers each read")),
        Err(error) => Err(Error::Fault(format!("the card does not answer: {error}"))),
    }
}

impl Card {
    /// Maps a card's window, and keeps other drivers from it.
    pub fn claim(device: &Path) -> Result<Self> {
        let window = Mapped::open(device)?;
        window.claim()?;
        Self::new(Box::new(window))
    }

    /// For looking at a card that another driver may be using.
    pub fn watch(device: &Path) -> Result<Self> {
        Self::new(Box::new(Mapped::open(device)?))
    }

    /// Refuses a device that it does not know, before anything is written to it.
    pub fn new(mut bus: Box<dyn Bus>) -> Result<Self> {
        let identity = [Read(card_magic::AT), Read(layout::AT), Read(life::AT)];
        let reason = match read(&mut *bus, &identity)? {
            [card_magic::VALUE_RESET, LAYOUT, life] if life != NO_ANSWER => {
                return Ok(Self { bus, life });
            }
            [_, _, NO_ANSWER] => format!("the card does not answer: {DEAD}"),
            [card_magic::VALUE_RESET, other, _] => format!(
                "the card's shell is from another release: its registers have layout {other:08x}, \
                 and this program knows {LAYOUT:08x}"
            ),
            [other, ..] => format!("the card holds no qtrunk shell: its mark reads {other:#010x}"),
        };
        Err(Error::Fault(reason))
    }

    pub fn status(&mut self) -> Result<Status> {
        read(self, &STATUS).map(Status::new)
    }

    pub fn require_shell(&mut self) -> Result<Status> {
        let status = self.status()?;
        match status.hindrance() {
            Some(why) => Err(Error::Fault(format!("the shell is held in reset: {why}"))),
            None => Ok(status),
        }
    }
}

impl Bus for Card {
    fn perform(&mut self, accesses: &[Access]) -> io::Result<Vec<u32>> {
        let result = self.bus.perform(accesses);
        // This read also waits for the writes before it to arrive.
        match self.bus.perform(&[Read(life::AT)]).map(|values| values[0]) {
            Ok(life) if life == self.life => result,
            Ok(NO_ANSWER) => Err(io::Error::other(DEAD)),
            Ok(_) => Err(io::Error::other("its shell was reset, and lost its keys")),
            Err(error) => result.and(Err(error)),
        }
    }
}
