//! Why a request was refused.

use serde::{Deserialize, Serialize};

use crate::limits::REASON_CHARS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailureKind {
    Invalid,
    NotFound,
    LineInUse,
    NotLeader,
    Conflict,
    Policy,
    ModuleMissing,
    ModuleRefused,
    Load,
    PeerDown,
    NoKey,
    Zeroized,
    Engine,
    Storage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    pub kind: FailureKind,
    pub reason: String,
    /// It was the other end that refused.
    pub by_peer: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, reason: impl AsRef<str>) -> Self {
        Self {
            kind,
            reason: one_line(reason.as_ref()),
            by_peer: false,
        }
    }

    pub(crate) fn of_peer(self, peer: &str) -> Self {
        Self {
            by_peer: true,
            ..Self::new(self.kind, format!("{peer} refuses: {}", self.reason))
        }
    }
}

/// Makes text from elsewhere fit for a status or a log.
pub fn one_line(text: &str) -> String {
    text.chars()
        .take(REASON_CHARS)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
