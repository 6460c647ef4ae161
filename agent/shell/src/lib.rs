//! The register driver of the FPGA shell. It knows no cipher by name, and reaches the registers
//! through a [`Bus`], so one driver serves real and simulated boards.

mod bus;
pub mod card;
mod counters;
mod device;
mod keys;
mod self_test;
mod slots;
pub mod socket;
pub mod trial;

use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use qtrunk_engine::line::Settings;
use qtrunk_engine::{
    Carrier, Ciphers, Counters, Direction, Engine, Error, KeyStatus, LineCounters, LoadTimes,
    Manifest, Number, Result, Target, Upsets,
};

use bus::Access::{Read, Write};
pub use bus::{Access, Bus, Window};
use card::{Card, Clearings};
use device::Device;
pub use device::Field;
use registers::*;

#[allow(dead_code)]
mod registers {
    include!(concat!(env!("OUT_DIR"), "/registers.rs"));
}

/// Bursts of numbered frames from the shell's own generator, on all ports.
#[derive(Clone, Copy, Debug)]
pub struct Bursts {
    pub cycles: u16,
    pub pause_ms: u16,
}

pub struct ShellEngine {
    device: Device,
    target: Target,
    modules: slots::Modules,
    /// Held for a whole load: the shell has one configuration port and one test port.
    loading: Mutex<()>,
}

impl ShellEngine {
    /// Drives the simulated board that listens on `socket`.
    pub fn connect(socket: &Path, settings: Settings) -> Result<Self> {
        Self::open(Box::new(socket::Client::connect(socket)?), "sim", settings)
    }

    /// Drives a card. The clearing bitstreams of its modules are kept in `state_dir`.
    pub fn on_card(card: Card, state_dir: &Path, settings: Settings) -> Result<Self> {
        let engine = Self::attach_card(card, state_dir)?;
        engine.configure(settings)?;
        Ok(engine)
    }

    /// Takes a board over as it is: its modules and keys stay, and traffic goes on.
    pub fn open(bus: Box<dyn Bus>, board: &str, settings: Settings) -> Result<Self> {
        let engine = Self::attach(bus, board)?;
        engine.configure(settings)?;
        Ok(engine)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Writes nothing.
    fn attach(bus: Box<dyn Bus>, board: &str) -> Result<Self> {
        let device = Device::new(bus);
        let [found, high, low] =
            device.exchange(&[Read(magic::AT), Read(build::AT[0]), Read(build::AT[1])])?;
        if found != magic::VALUE_RESET {
            return Err(Error::Fault(format!(
                "the board holds no qtrunk shell: its first register reads {found:#010x}"
            )));
        }
        Ok(Self {
            device,
            target: Target {
                board: board.into(),
                shell: format!("{high:08x}{low:08x}"),
            },
            modules: slots::Modules::new(None),
            loading: Mutex::default(),
        })
    }

    /// A partial bitstream fits one placement of the shell, not all builds of its sources.
    fn attach_card(mut card: Card, state_dir: &Path) -> Result<Self> {
        let stamp = card.require_shell()?.stamp;
        let mut engine = Self::attach(Box::new(card), card::BOARD)?;
        engine.target.shell = stamp;
        engine.modules = slots::Modules::new(Some(Clearings::new(state_dir)));
        Ok(engine)
    }

    fn is_card(&self) -> bool {
        self.target.board == card::BOARD
    }

    fn configure(&self, settings: Settings) -> Result<()> {
        let halves = |[a, b, rest @ ..]: [u8; 6]| {
            (u16::from_be_bytes([a, b]).into(), u32::from_be_bytes(rest))
        };
        let (source, destination) = (halves(settings.source), halves(settings.destination));
        self.device.perform(&[
            keys::ERASED,
            Write(source_high::AT, source.0),
            Write(source_low::AT, source.1),
            Write(destination_high::AT, destination.0),
            Write(destination_low::AT, destination.1),
            Write(cell_limit::AT, settings.cell_limit as u32),
        ])?;
        if self.is_card() {
            // A self-test that was interrupted leaves these on.
            let off = [Write(generator::AT, 0), Write(loopback::AT, 0)];
            self.device.perform(&off)?;
        }
        Ok(())
    }

    fn check_fit(&self, manifest: &Manifest) -> Result<()> {
        if manifest.target == self.target {
            return Ok(());
        }
        Err(Error::Load {
            module: manifest.name.clone(),
            reason: "it was built for another shell".into(),
        })
    }

    /// After an upset the shell refuses everything, and that is then the reason to give.
    fn explained<T>(&self, result: Result<T>) -> Result<T> {
        result.or_else(|error| keys::report_upset(&self.device).and(Err(error)))
    }
}

/// What starts the generator and the checker.
pub fn generate(bursts: Bursts) -> [Access; 2] {
    let timing = generator_burst::CYCLES.put(bursts.cycles.into())
        | generator_burst::PAUSE_TICKS.put(bursts.pause_ms.into());
    [
        Write(generator_burst::AT, timing),
        Write(generator::AT, generator::PORTS.mask()),
    ]
}

impl Engine for ShellEngine {
    fn ciphers(&self) -> Ciphers {
        Ciphers::Modules(self.target.clone())
    }

    fn load(&self, manifest: &Manifest, image: &[u8]) -> Result<LoadTimes> {
        self.check_fit(manifest)?;
        let _alone = device::lock(&self.loading);
        self.explained(self.modules.load(&self.device, manifest, image))
    }

    fn install(
        &self,
        direction: Direction,
        number: Number,
        cipher: &str,
        key: &[u8],
    ) -> Result<()> {
        self.explained(self.modules.with(&self.device, cipher, |slot, cipher| {
            keys::install(&self.device, direction, number, slot, cipher, key)
        }))
    }

    fn send_with(&self, number: Number, lifetime: Duration) -> Result<()> {
        self.explained(keys::send_with(&self.device, number, lifetime))
    }

    fn erase(&self, direction: Direction, number: Number) -> Result<()> {
        keys::erase(&self.device, direction, number)
    }

    fn keys(&self) -> Result<KeyStatus> {
        keys::status(&self.device)
    }

    fn counters(&self) -> Result<Counters> {
        counters::read(&self.device)
    }

    fn line_counters(&self) -> Result<LineCounters> {
        counters::line(&self.device)
    }

    fn upsets(&self) -> Result<Upsets> {
        counters::upsets(&self.device)
    }

    fn set_carrier(&self, wanted: Carrier) -> Result<()> {
        let mode = match wanted {
            Carrier::Always => carrier_mode::KEPT,
            Carrier::WhileSending => carrier_mode::WHILE_SENDING,
            Carrier::Dropped => carrier_mode::DROPPED,
        };
        let write = Write(carrier::AT, carrier::MODE.put(mode));
        self.device.perform(&[write]).map(drop)
    }

    fn zeroize(&self) -> Result<()> {
        keys::zeroize(&self.device)
    }
}
