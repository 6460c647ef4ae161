//! All that the protocol needs from the world around it.

use std::time::{Duration, Instant};

use qtrunk_engine::Engine;
use serde::{Deserialize, Serialize};

use crate::{Failure, Link, Message};

/// What an end keeps across restarts. It holds no key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stored {
    pub link: Option<Link>,
    pub zeroized: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CipherInfo {
    pub key_bytes: usize,
    pub strength_bits: u32,
}

#[derive(Clone, Debug)]
pub enum LoadError {
    /// Both slots hold keys.
    Busy,
    Failed(Failure),
}

/// `draw`, `collect` and `load` only start their work. Each is answered once, later, through the
/// [`Endpoint`](crate::Endpoint), and is not called again until then.
pub trait Host {
    /// Stands for a command until it is answered.
    type Ticket;

    fn now(&self) -> Instant;

    fn engine(&self) -> &dyn Engine;

    /// Describes a cipher that the engine has, or that a module at hand would give it.
    fn cipher(&self, name: &str) -> Result<CipherInfo, Failure>;

    fn store(&mut self, stored: &Stored) -> Result<(), String>;

    /// Messages arrive in order, each once, until the channel is lost.
    fn send(&mut self, message: Message);

    /// Closes the channel after what was sent. Nothing more may be delivered from it.
    fn disconnect(&mut self);

    /// Asks the key manager for new keys (`enc_keys`).
    fn draw(&mut self, count: usize);

    /// Asks the key manager for keys that the peer drew (`dec_keys`).
    fn collect(&mut self, ids: Vec<String>);

    /// Erases any copies of keys that fetching them has left behind.
    fn forget_keys(&mut self);

    /// Loads and tests a cipher, unless the engine has it ready.
    fn load(&mut self, cipher: &str);

    /// The sender has moved to a key from this QKD key, if any, and stops by itself after `life`.
    fn switched(&mut self, _link: &Link, _key_id: Option<&str>, _life: Duration) {}

    fn answer(&mut self, ticket: Self::Ticket, result: Result<(), Failure>);
}
