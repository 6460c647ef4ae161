//! What an end shows of itself. The API's `Link` describes each field.

use std::fmt;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Link, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Secured,
    Starved,
    Blocked,
    Down,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Secured => "secured",
            Self::Starved => "starved",
            Self::Blocked => "blocked",
            Self::Down => "down",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub state: State,
    pub reason: String,
}

impl Condition {
    pub(crate) fn new(state: State, reason: impl AsRef<str>) -> Self {
        Self {
            state,
            reason: one_line(reason.as_ref()),
        }
    }

    pub(crate) fn agreeing() -> Self {
        Self::new(State::Down, "the two ends are agreeing on keys")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub link: Option<Link>,
    pub condition: Condition,
    pub peer_connected: bool,
    pub cipher: Option<String>,
    pub key_id: Option<String>,
    /// When the QKD key in use, or the key that stands in for one, first served.
    pub key_since: Option<Instant>,
    pub zeroized: bool,
    pub peer_zeroized: bool,
    pub changing_to: Option<String>,
    pub keys: KeyCounters,
    pub last_change: Option<CipherChange>,
}

impl Status {
    pub fn without_qkd(&self) -> bool {
        self.cipher.is_some() && self.key_id.is_none()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyCounters {
    pub fetched: u64,
    pub consumed: u64,
    pub discarded: u64,
    pub in_stock: usize,
    pub switches: u64,
    pub failed_confirmations: u64,
    pub cipher_changes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CipherChange {
    pub from: String,
    pub to: String,
    pub leader: Preparation,
    pub follower: Preparation,
    pub key: Duration,
    pub switch: Duration,
    pub total: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preparation {
    pub download: Duration,
    pub verify: Duration,
    pub load: Duration,
    pub test: Duration,
}
