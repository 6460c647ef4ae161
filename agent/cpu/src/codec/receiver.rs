//! The receive keys, with the rules on replay and on the order of keys.

use qtrunk_engine::{Direction, Error, KeyState, KeyStatus, LineCounters, Number, Result};

use super::cell;
use super::cipher::Key;
use super::unpacker::Unpacker;

/// A verified cell's place on the line. Places sort in the order in which their cells were sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// Counts the installed keys, from 1.
    pub key: u64,
    pub packet_number: u32,
}

impl Place {
    /// Whether this is the very next cell under the same key.
    pub fn follows(self, earlier: Self) -> bool {
        self.key == earlier.key && self.packet_number.checked_sub(1) == Some(earlier.packet_number)
    }
}

/// Why a cell was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Malformed,
    NoKey,
    BadTag,
    Replay,
}

impl Refusal {
    pub fn count(self, counters: &mut LineCounters) {
        *match self {
            Self::Malformed => &mut counters.cells_dropped_malformed,
            Self::NoKey => &mut counters.cells_dropped_no_key,
            Self::BadTag => &mut counters.cells_dropped_bad_tag,
            Self::Replay => &mut counters.cells_dropped_replay,
        } += 1;
    }
}

struct Association {
    key: Key,
    /// Packet number 0 until a cell is accepted.
    latest: Place,
}

#[derive(Default)]
pub struct ReceiveKeys {
    table: [Option<Association>; 4],
    installed: u64,
}

impl ReceiveKeys {
    pub fn install(&mut self, number: Number, key: Key) -> Result<()> {
        if self.holds(number) {
            return Err(Error::NumberInUse(Direction::Receive, number));
        }
        self.installed += 1;
        let latest = Place {
            key: self.installed,
            packet_number: 0,
        };
        self.table[number.index()] = Some(Association { key, latest });
        Ok(())
    }

    pub fn holds(&self, number: Number) -> bool {
        self.table[number.index()].is_some()
    }

    pub fn erase(&mut self, number: Number) {
        self.table[number.index()] = None;
    }

    pub fn report(&self, status: &mut KeyStatus) {
        status.receive = Number::ALL.map(|number| match self.holds(number) {
            true => KeyState::Live,
            false => KeyState::Free,
        });
        // There is at most one: a key's first cell erases all keys that can have had any.
        status.receiving = Number::ALL.into_iter().find(|number| {
            let association = self.table[number.index()].as_ref();
            association.is_some_and(|association| association.latest.packet_number > 0)
        });
    }

    /// Decrypts a cell in place. Its payload is authentic, but may be used only after `accept`.
    pub fn verify<'a>(
        &self,
        cell: &'a mut [u8],
    ) -> std::result::Result<(Place, &'a [u8]), Refusal> {
        let cell = cell::parse(cell).ok_or(Refusal::Malformed)?;
        let association = self.table[cell.number.index()].as_ref();
        let Association { key, latest } = association.ok_or(Refusal::NoKey)?;
        let nonce = cell::nonce(cell.header);
        if !key.open(&nonce, cell.header, cell.payload, cell.tag) {
            return Err(Refusal::BadTag);
        }
        let place = Place {
            key: latest.key,
            packet_number: cell.packet_number,
        };
        Ok((place, cell.payload))
    }

    /// Takes a verified cell unless it is a replay, and erases the keys installed before its own.
    pub fn accept(&mut self, place: Place) -> std::result::Result<(), Refusal> {
        let mut associations = self.table.iter_mut().flatten();
        let own = associations.find(|association| association.latest.key == place.key);
        let latest = &mut own.ok_or(Refusal::NoKey)?.latest;
        if place <= *latest {
            return Err(Refusal::Replay);
        }
        *latest = place;
        for entry in &mut self.table {
            entry.take_if(|association| association.latest.key < place.key);
        }
        Ok(())
    }
}

/// The whole receiving end of a line that keeps its cells in order.
#[derive(Default)]
pub struct Receiver {
    pub keys: ReceiveKeys,
    pub counters: LineCounters,
    unpacker: Unpacker,
}

impl Receiver {
    /// Takes a cell without FCS, and calls `deliver` with the port and bytes of each frame.
    pub fn receive(&mut self, cell: &mut [u8], deliver: impl FnMut(u8, &[u8])) {
        let accepted = self.keys.verify(cell).and_then(|(place, payload)| {
            self.keys.accept(place)?;
            Ok((place, payload))
        });
        let counters = &mut self.counters;
        match accepted {
            Ok((place, payload)) => self.unpacker.unpack(place, payload, counters, deliver),
            Err(refusal) => refusal.count(counters),
        }
    }
}
