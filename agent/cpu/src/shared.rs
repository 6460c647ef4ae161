//! What the worker shares with the agent's calls.
//!
//! A key operation does its own work under a lock that the worker holds for one frame or cell at a
//! time, so it does not wait for the worker to get round to it. Locks nest as `line`, then `sender`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use qtrunk_engine::{Carrier, Counters};
use qtrunk_ports::{LineSender, Waker};

use crate::codec::{Cells, ReceiveKeys, Sender};

pub struct Shared {
    pub sender: Mutex<Sender>,
    pub line: Mutex<Outbound>,
    pub receive_keys: Mutex<ReceiveKeys>,
    /// As of the worker's latest round.
    pub counters: Mutex<Counters>,
    /// Whether cells wait for room in the line's socket.
    pub line_full: AtomicBool,
    /// What the agent wants, and why the worker could not bring that about.
    pub carrier: Mutex<(Carrier, Option<String>)>,
    pub waker: Waker,
}

/// A panic under a lock ends the worker, which every later call then reports. Erasing keys must
/// work even so.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Outbound {
    pub socket: LineSender,
    pub sent_cells: u64,
    pub sent_bytes: u64,
    waiting: Cells,
}

impl Outbound {
    pub fn new(socket: LineSender) -> Self {
        Self {
            socket,
            sent_cells: 0,
            sent_bytes: 0,
            waiting: Cells::default(),
        }
    }

    /// Returns whether all waiting cells have gone.
    fn send(&mut self) -> bool {
        let Cells { bytes, lengths } = &mut self.waiting;
        let cells = self.socket.send(bytes, lengths);
        let gone: usize = lengths.drain(..cells).map(usize::from).sum();
        bytes.drain(..gone);
        self.sent_cells += cells as u64;
        self.sent_bytes += gone as u64;
        lengths.is_empty()
    }
}

impl Shared {
    /// Hands all sealed cells to the line, and returns whether it took them.
    pub fn transmit(&self) -> bool {
        let mut line = lock(&self.line);
        let done = line.send() && {
            lock(&self.sender).take(&mut line.waiting);
            line.send()
        };
        self.line_full.store(!done, Ordering::Relaxed);
        done
    }

    pub fn is_line_full(&self) -> bool {
        self.line_full.load(Ordering::Relaxed)
    }

    /// Fits cells to the line's MTU, and keeps the old size while that is unknown.
    pub fn follow_line(&self) {
        let largest_cell = lock(&self.line).socket.maintain();
        if let Ok(largest_cell) = largest_cell {
            lock(&self.sender).fit_to_line(largest_cell);
        }
    }
}
