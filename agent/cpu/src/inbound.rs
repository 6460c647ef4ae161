//! From the line to frames.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;
use std::time::Instant;

use qtrunk_engine::LineCounters;
use qtrunk_ports::LineReceiver;

use crate::codec::{Place, ReceiveKeys, Unpacker};
use crate::reorder::Reorder;
use crate::shared::lock;

pub struct Inbound {
    pub counters: LineCounters,
    line: LineReceiver,
    reorder: Reorder,
    unpacker: Unpacker,
}

impl Inbound {
    pub fn new(line: LineReceiver) -> Self {
        Self {
            counters: LineCounters::default(),
            line,
            reorder: Reorder::default(),
            unpacker: Unpacker::default(),
        }
    }

    /// Takes one batch from the line, and returns whether more may wait.
    pub fn receive(
        &mut self,
        keys: &Mutex<ReceiveKeys>,
        now: Instant,
        deliver: &mut impl FnMut(u8, &[u8]),
    ) -> bool {
        self.line.receive(|cell| {
            let verified = lock(keys).verify(cell);
            match verified {
                Ok((place, payload)) => {
                    let mut admit = admit(keys, &mut self.unpacker, &mut self.counters, deliver);
                    self.reorder.push(place, payload, now, &mut admit);
                }
                Err(refusal) => refusal.count(&mut self.counters),
            }
        })
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.reorder.deadline()
    }

    /// Gives up on the missing cells whose time is over, or without a time on all of them.
    pub fn stop_waiting(
        &mut self,
        keys: &Mutex<ReceiveKeys>,
        now: Option<Instant>,
        deliver: &mut impl FnMut(u8, &[u8]),
    ) {
        let mut admit = admit(keys, &mut self.unpacker, &mut self.counters, deliver);
        match now {
            Some(now) => self.reorder.release_due(now, &mut admit),
            None => self.reorder.release_all(&mut admit),
        }
    }

    pub fn maintain(&mut self) {
        self.counters.cells_dropped_overflow = self.line.overflows();
    }
}

/// What becomes of verified cells, once they are in order.
fn admit(
    keys: &Mutex<ReceiveKeys>,
    unpacker: &mut Unpacker,
    counters: &mut LineCounters,
    deliver: &mut impl FnMut(u8, &[u8]),
) -> impl FnMut(Place, &[u8]) {
    move |place, payload| {
        let accepted = lock(keys).accept(place);
        match accepted {
            Ok(()) => unpacker.unpack(place, payload, counters, &mut *deliver),
            Err(refusal) => refusal.count(counters),
        }
    }
}

impl AsFd for Inbound {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }
}
