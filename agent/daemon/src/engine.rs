//! Opens the engine that a line's configuration names.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use qtrunk_cpu::CpuEngine;
use qtrunk_engine::{
    Ciphers, Counters, Direction, Engine, Error, KeyStatus, LoadTimes, Manifest, Number, Result,
    line,
};
use qtrunk_shell::ShellEngine;

use crate::config::{EngineConfig, LineConfig};

pub fn open(line: &LineConfig) -> Result<Arc<dyn Engine>> {
    Ok(match &line.engine {
        EngineConfig::Cpu(config) => Arc::new(CpuEngine::start(config, line.cells)?),
        EngineConfig::Rtl { socket } => Arc::new(SimulatedBoard {
            socket: socket.clone(),
            cells: line.cells,
            connection: Mutex::new(None),
            ciphers: Mutex::new(Ciphers::BuiltIn(Vec::new())),
        }),
    })
}

/// A board in a process of its own, which may start after the agent, or start again.
struct SimulatedBoard {
    socket: PathBuf,
    cells: line::Settings,
    connection: Mutex<Option<Arc<ShellEngine>>>,
    /// As the board said when it was last reached.
    ciphers: Mutex<Ciphers>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SimulatedBoard {
    fn connect(&self) -> Result<Arc<ShellEngine>> {
        let mut connection = lock(&self.connection);
        if let Some(board) = &*connection {
            return Ok(board.clone());
        }
        let board = Arc::new(ShellEngine::connect(&self.socket, self.cells)?);
        *lock(&self.ciphers) = board.ciphers();
        Ok(connection.insert(board).clone())
    }

    fn call<T>(&self, call: impl FnOnce(&ShellEngine) -> Result<T>) -> Result<T> {
        let board = self.connect()?;
        let result = call(&board);
        if matches!(result, Err(Error::Fault(_))) {
            lock(&self.connection).take_if(|current| Arc::ptr_eq(current, &board));
        }
        result
    }
}

impl Engine for SimulatedBoard {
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
        self.call(ShellEngine::counters)
    }

    fn zeroize(&self) -> Result<()> {
        self.call(ShellEngine::zeroize)
    }
}
