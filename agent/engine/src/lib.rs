//! The interface through which the agent drives every engine.
//!
//! An engine holds up to four keys per direction, one under each association number. It stops
//! sending by itself without a key, at the end of the packet numbers, or when the key's lifetime
//! ends, and it never sends in clear.

mod counters;
mod keys;
pub mod line;
mod manifest;

use std::time::Duration;

pub use counters::{CheckerCounters, Counters, LineCounters, PortCounters, Upsets};
pub use keys::{Direction, KeyState, KeyStatus, Number};
pub use manifest::{Artifact, Cipher, MANIFEST_FORMAT, Manifest, SelfTest, Target};

/// Where an engine gets its ciphers from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ciphers {
    /// They are always ready.
    BuiltIn(Vec<Cipher>),
    /// Each needs [`Engine::load`] with a module that was built for this target.
    Modules(Target),
}

/// How long the phases of a load took. Both are zero where the module was already in a slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoadTimes {
    pub load: Duration,
    pub self_test: Duration,
}

/// When the client ports have a carrier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Carrier {
    #[default]
    Always,
    /// The engine drops it by itself when it stops sending.
    WhileSending,
    Dropped,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cipher {0} is not loaded")]
    UnknownCipher(String),
    #[error("cipher {cipher} takes a key of {expected} bytes, not {got}")]
    KeyLength {
        cipher: String,
        expected: usize,
        got: usize,
    },
    #[error("{0} number {1} is not free")]
    NumberInUse(Direction, Number),
    #[error("transmit number {0} holds no unused key")]
    NoKey(Number),
    /// Passes once the keys of the earlier cipher are gone.
    #[error("both cipher slots hold keys")]
    SlotsBusy,
    #[error("module {module} did not load: {reason}")]
    Load { module: String, reason: String },
    #[error("cipher {0} failed its known-answer test")]
    SelfTest(String),
    #[error("cannot set the client ports' carrier: {0}")]
    Carrier(String),
    /// The engine is unreachable or misbehaves. Its keys are in an unknown state.
    #[error("engine fault: {0}")]
    Fault(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// Calls block, but only `load` for long, and the others may be made while it runs.
pub trait Engine: Send + Sync {
    fn ciphers(&self) -> Ciphers;

    /// Puts a verified module into a slot that holds no key, and tests it there. A module that is
    /// already in a slot stays as it is, with its keys. A failure leaves the other slot untouched.
    fn load(&self, manifest: &Manifest, image: &[u8]) -> Result<LoadTimes>;

    /// Puts a key under a free number. A receive key is in force when this returns.
    fn install(&self, direction: Direction, number: Number, cipher: &str, key: &[u8])
    -> Result<()>;

    /// Moves the sender to an installed key at the next end of a frame, and erases the key that it
    /// leaves. Returns once the move is made. Sending stops after `lifetime`.
    fn send_with(&self, number: Number, lifetime: Duration) -> Result<()>;

    /// Erases a key, if there is one, and returns once its number is free.
    fn erase(&self, direction: Direction, number: Number) -> Result<()>;

    fn keys(&self) -> Result<KeyStatus>;

    fn counters(&self) -> Result<Counters>;

    /// The line's part of [`Self::counters`], which a board gives in a tenth of the time.
    fn line_counters(&self) -> Result<LineCounters> {
        Ok(self.counters()?.line)
    }

    /// All zero for an engine that does not guard its key table.
    fn upsets(&self) -> Result<Upsets> {
        Ok(Upsets::default())
    }

    /// Repeating it changes nothing.
    fn set_carrier(&self, carrier: Carrier) -> Result<()> {
        match carrier {
            Carrier::Always => Ok(()),
            _ => Err(Error::Carrier("this engine has no control of it".into())),
        }
    }

    /// Erases every key.
    fn zeroize(&self) -> Result<()> {
        for direction in Direction::BOTH {
            for number in Number::ALL {
                self.erase(direction, number)?;
            }
        }
        Ok(())
    }
}
