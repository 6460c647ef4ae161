//! The engine's association numbers: which to take next, and when one may be taken back.
//!
//! A receive number normally frees itself, when a cell verifies under a later key. That never
//! happens on a cut line, nor for a key that the sender never got to use. So a receiver that is out
//! of numbers asks the sender which it still needs, and erases the others.

use std::time::{Duration, Instant};

use qtrunk_engine::{Direction, Engine, Error, KeyState, KeyStatus, Number, Result};

use crate::Message;
use crate::end::{End, Step};
use crate::host::Host;
use crate::limits::{FLIGHT_TIME, RECALL};

#[derive(Default)]
pub(crate) struct Table {
    /// What the engine sent with when last seen.
    pub sending: Option<Number>,
    /// When the sender last left each number.
    left_at: [Option<Instant>; 4],
    /// The search for a free receive number starts after this one.
    pub latest_receive: Option<Number>,
    stuck_since: Option<Instant>,
    recalled_at: Option<Instant>,
    /// The numbers that an unanswered recall is about.
    pub recalled: Option<[bool; 4]>,
}

impl Table {
    /// Takes over whatever the engine holds, without disturbing its traffic.
    pub fn adopt(engine: &dyn Engine, now: Instant) -> Result<Self> {
        let mut table = Self::default();
        let keys = table.look(engine, now)?;
        if keys != KeyStatus::default() {
            table.left_at = [Some(now); 4];
        }
        Ok(table)
    }

    /// Reads the key table, and erases the transmit keys that are not in use.
    pub fn look(&mut self, engine: &dyn Engine, now: Instant) -> Result<KeyStatus> {
        let keys = engine.keys()?;
        self.moved_to(keys.sending, now);
        for number in Number::ALL {
            if keys.transmit[number.index()] != KeyState::Free && keys.sending != Some(number) {
                engine.erase(Direction::Transmit, number)?;
            }
        }
        Ok(keys)
    }

    pub fn moved_to(&mut self, number: Option<Number>, now: Instant) {
        if let Some(left) = self.sending.filter(|&left| Some(left) != number) {
            self.left_at[left.index()] = Some(now);
        }
        self.sending = number;
    }
}

impl<H: Host> End<H> {
    /// Finds a free receive number, or arranges to look again.
    pub fn free_number(&mut self) -> Step<Option<Number>> {
        let keys = self.host.engine().keys()?;
        let mut numbers = Number::ALL;
        numbers.rotate_left(self.table.latest_receive.map_or(0, |n| n.index() + 1));
        let is_free = |number: &Number| keys.receive[number.index()] == KeyState::Free;
        if let Some(number) = numbers.into_iter().find(is_free) {
            self.table.stuck_since = None;
            return Ok(Some(number));
        }
        let now = self.host.now();
        let waited = now - *self.table.stuck_since.get_or_insert(now);
        self.wake_at(now + (waited / 4).clamp(Duration::from_micros(100), RECALL / 4));
        if waited >= RECALL {
            self.recall();
        }
        Ok(None)
    }

    pub fn receive_with(&mut self, number: Number, cipher: &str, key: &[u8]) -> Step {
        let engine = self.host.engine();
        engine.install(Direction::Receive, number, cipher, key)?;
        self.table.latest_receive = Some(number);
        if let Some(recalled) = &mut self.table.recalled {
            recalled[number.index()] = false;
        }
        Ok(())
    }

    pub fn send_with(&mut self, number: Number, cipher: &str, key: &[u8], life: Duration) -> Step {
        let engine = self.host.engine();
        let install = || engine.install(Direction::Transmit, number, cipher, key);
        match install() {
            // The receiver no longer has the key that is here, so erasing it loses nothing.
            Err(Error::NumberInUse(..)) => {
                engine.erase(Direction::Transmit, number)?;
                install()?;
            }
            result => result?,
        }
        engine.send_with(number, life)?;
        self.table.moved_to(Some(number), self.host.now());
        Ok(())
    }

    pub fn recall(&mut self) {
        let now = self.host.now();
        let rested = self.table.recalled_at.is_none_or(|at| now >= at + RECALL);
        if self.greeted() && self.table.recalled.is_none() && rested {
            self.table.recalled = Some([true; 4]);
            self.table.recalled_at = Some(now);
            self.send(Message::Recall);
        }
    }

    /// `promised` are the numbers that this end has yet to send with.
    pub fn answer_recall(&mut self, promised: impl Iterator<Item = Number>) -> Step {
        let now = self.host.now();
        self.table.look(self.host.engine(), now)?;
        let in_flight = |left: Option<Instant>| left.is_some_and(|at| now < at + FLIGHT_TIME);
        let mut needed = self.table.left_at.map(in_flight);
        for number in promised.chain(self.table.sending) {
            needed[number.index()] = true;
        }
        self.send(Message::Needed(needed));
        Ok(())
    }

    pub fn take_back(&mut self, needed: [bool; 4]) -> Step {
        let recalled = self.table.recalled.take().unwrap_or_default();
        for number in Number::ALL {
            if recalled[number.index()] && !needed[number.index()] {
                self.host.engine().erase(Direction::Receive, number)?;
            }
        }
        Ok(())
    }
}
