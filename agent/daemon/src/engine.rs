//! Opens the engine that a line's configuration names.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use qtrunk_cpu::CpuEngine;
use qtrunk_engine::{
    Carrier, Ciphers, Counters, Direction, Engine, Error, KeyStatus, LineCounters, LoadTimes,
    Manifest, Number, Result, Upsets,
};
use qtrunk_shell::ShellEngine;
use qtrunk_shell::card::Card;

use crate::config::{EngineConfig, LineConfig};

pub fn open(line: &LineConfig, state_dir: &Path) -> Result<Arc<dyn Engine>> {
    let cells = line.cells;
    let open: Opener = match &line.engine {
        EngineConfig::Cpu(config) => return Ok(Arc::new(CpuEngine::start(config, cells)?)),
        EngineConfig::Rtl { socket } => {
            let socket = socket.clone();
            Box::new(move || ShellEngine::connect(&socket, cells))
        }
        EngineConfig::Fpga { device } => {
            let (device, state_dir) = (device.clone(), state_dir.to_owned());
            Box::new(move || ShellEngine::on_card(Card::claim(&device)?, &state_dir, cells))
        }
    };
    Ok(Arc::new(Board {
        open,
        connection: Mutex::new(None),
        ciphers: Mutex::new(Ciphers::BuiltIn(Vec::new())),
        unreported: Mutex::new(None),
    }))
}

type Opener = Box<dyn Fn() -> Result<ShellEngine> + Send + Sync>;

/// A card or a simulated board, which may start after the agent, or start again.
struct Board {
    open: Opener,
    connection: Mutex<Option<Arc<ShellEngine>>>,
    /// As the board said when it was last reached.
    ciphers: Mutex<Ciphers>,
    /// A fault that an observer met first. The keys' owner must hear of it too.
    unreported: Mutex<Option<String>>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Board {
    fn connect(&self) -> Result<Arc<ShellEngine>> {
        let mut connection = lock(&self.connection);
        if let Some(board) = &*connection {
            return Ok(board.clone());
        }
        let board = Arc::new((self.open)()?);
        *lock(&self.ciphers) = board.ciphers();
        Ok(connection.insert(board).clone())
    }

    fn observe<T>(&self, call: impl FnOnce(&ShellEngine) -> Result<T>) -> Result<T> {
        let board = self.connect()?;
        let result = call(&board);
        if let Err(Error::Fault(reason)) = &result {
            let mut connection = lock(&self.connection);
            if connection
                .take_if(|open| Arc::ptr_eq(open, &board))
                .is_some()
            {
                *lock(&self.unreported) = Some(reason.clone());
            }
        }
        result
    }

    fn call<T>(&self, call: impl FnOnce(&ShellEngine) -> Result<T>) -> Result<T> {
        if let Some(reason) = lock(&self.unreported).take() {
            return Err(Error::Fault(reason));
        }
        let result = self.observe(call);
        if matches!(result, Err(Error::Fault(_))) {
            lock(&self.unreported).take();
        }
        result
    }
}

impl Engine for Board {
    fn ciphers(&self) -> Ciphers {
        lock(&self.ciphers).clone()
    }

    fn load(&self, manifest: &Manifest, image: &[u8]) -> Result<LoadTimes> {
        self.call(|board| board.load(manifest, image))
    }

    fn install(&self, direction: Direction, number: Number, name: &str, key: &[u8]) -> Result<()> {
        self.call(|board| board.install(direction, number, name, key))
    }

    fn send_with(&self, number: Number, lifetime: Duration) -> Result<()> {
        self.call(|board| board.send_with(number, lifetime))
    }

    fn erase(&self, direction: Direction, number: Number) -> Result<()> {
        self.call(|board| board.erase(direction, number))
    }

    fn keys(&self) -> Result<KeyStatus> {
        self.call(ShellEngine::keys)
    }

    fn counters(&self) -> Result<Counters> {
        self.observe(ShellEngine::counters)
    }

    fn line_counters(&self) -> Result<LineCounters> {
        self.observe(ShellEngine::line_counters)
    }

    fn upsets(&self) -> Result<Upsets> {
        self.observe(ShellEngine::upsets)
    }

    fn set_carrier(&self, carrier: Carrier) -> Result<()> {
        self.observe(|board| board.set_carrier(carrier))
    }

    fn zeroize(&self) -> Result<()> {
        self.observe(ShellEngine::zeroize)
    }
}
