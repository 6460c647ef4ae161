//! Failures, sorted by what the caller does next.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, Error>;

/// No failure is final: the caller tries again after `retry_after`, with new keys.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    /// Grows with each failure in a row, up to a second.
    pub retry_after: Duration,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The pool is empty. This is usual when keys are wanted faster than they are made.
    NoKeys,
    /// The KME did not have these IDs in time. Abandon them.
    NotFound,
    /// No answer came, or the KME failed. Keys that it may have handed out are lost.
    Unreachable,
    /// One side rejects the other's certificate or request. An operator should look.
    Refused,
    /// The KME gave repeated, short or unreadable keys, and all were rejected. Raise an alarm.
    Faulty,
}

impl Error {
    /// `message` is one line, and holds no key.
    pub(crate) fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            retry_after: Duration::ZERO,
            message: message.into(),
        }
    }

    pub(crate) fn faulty(message: impl Into<String>) -> Self {
        Self::new(Kind::Faulty, message)
    }
}
