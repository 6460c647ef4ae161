//! A bus that several threads share, and the fields of its registers.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use qtrunk_engine::{Error, Result};

use crate::bus::{Access, Bus};

#[derive(Clone, Copy)]
pub struct Field {
    low: u32,
    width: u32,
}

impl Field {
    pub const fn new(low: u32, width: u32) -> Self {
        Self { low, width }
    }

    pub const fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width) << self.low
    }

    pub const fn get(self, register: u32) -> u32 {
        (register & self.mask()) >> self.low
    }

    pub const fn is_set(self, register: u32) -> bool {
        self.get(register) != 0
    }

    pub const fn put(self, value: u32) -> u32 {
        value << self.low & self.mask()
    }

    /// Waits until this field of the register at `address` holds `value`.
    pub const fn becomes(self, address: u32, value: u32) -> Access {
        Access::Await {
            address,
            mask: self.mask(),
            value: self.put(value),
        }
    }
}

/// Writes `bytes` to a register that shifts words in, with zeros after them up to `words`.
pub fn shift_in(address: u32, bytes: &[u8], words: usize) -> impl Iterator<Item = Access> {
    (0..words).map(move |word| {
        let byte = |lane| bytes.get(4 * word + lane).copied().unwrap_or(0);
        Access::Write(address, u32::from_le_bytes([0, 1, 2, 3].map(byte)))
    })
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nothing comes between the accesses of one batch.
pub struct Device {
    bus: Mutex<Box<dyn Bus>>,
    /// Held while waiting for the bus. Without it, a load takes the bus again before a waiter has
    /// woken, and rotations and zeroize wait for the load's end.
    next: Mutex<()>,
}

impl Device {
    pub fn new(bus: Box<dyn Bus>) -> Self {
        let (bus, next) = (Mutex::new(bus), Mutex::new(()));
        Self { bus, next }
    }

    /// As [`Self::perform`], but gives `None` where a wait ran out.
    pub fn attempt(&self, accesses: &[Access]) -> Result<Option<Vec<u32>>> {
        let next = lock(&self.next);
        let mut bus = lock(&self.bus);
        drop(next);
        match bus.perform(accesses) {
            Ok(values) => Ok(Some(values)),
            Err(error) if error.kind() == io::ErrorKind::TimedOut => Ok(None),
            Err(error) => Err(Error::Fault(format!("the board does not answer: {error}"))),
        }
    }

    pub fn perform(&self, accesses: &[Access]) -> Result<Vec<u32>> {
        self.attempt(accesses)?
            .ok_or_else(|| Error::Fault("the shell did not finish a command".into()))
    }

    /// Performs accesses of which `N` are reads.
    pub fn exchange<const N: usize>(&self, accesses: &[Access]) -> Result<[u32; N]> {
        let values = self.perform(accesses)?;
        Ok(values.try_into().expect("a bus answers each read"))
    }
}
