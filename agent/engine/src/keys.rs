//! Association numbers and what they hold.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Transmit,
    Receive,
}

impl Direction {
    pub const BOTH: [Self; 2] = [Self::Transmit, Self::Receive];
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Transmit => "transmit",
            Self::Receive => "receive",
        })
    }
}

/// An association number, 0 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(u8);

impl Number {
    pub const ALL: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    pub fn new(value: u32) -> Option<Self> {
        Self::ALL.get(value as usize).copied()
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyState {
    #[default]
    Free,
    Live,
    /// Takes no new cell, and becomes free by itself once its last cells have passed the cipher.
    Draining,
}

/// The key table, indexed by [`Number::index`].
///
/// When a cell verifies under a receive key, the engine erases all receive keys that were
/// installed before that one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyStatus {
    pub transmit: [KeyState; 4],
    pub receive: [KeyState; 4],
    /// The number that the sender uses, unless it has stopped.
    pub sending: Option<Number>,
    /// Cells sent under that number.
    pub cells_sent: u32,
    /// The live receive number under which the latest cell verified.
    pub receiving: Option<Number>,
}
