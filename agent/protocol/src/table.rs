//! The engine's association numbers: which to take next, and when one may be taken back.
//!
//! A receive number normally frees itself, when a cell verifies under a later key. That never
//! happens on a cut line, nor for a key that the sender never got to use. So a receiver that is out
//! of numbers asks the sender which it still needs, and erases the others.
//!
//! Whoever holds back the later cells must not keep a key alive for good, so each also has an end.

use std::time::{Duration, Instant};

use qtrunk_engine::{Direction, Engine, Error, KeyState, KeyStatus, Number, Result};

use crate::end::{End, Step};
use crate::host::Host;
use crate::limits::{FLIGHT_TIME, LAST_FLIGHT_TIME, RECALL, RECEIVE_GRACE};
use crate::message::{Source, WireNumber};
use crate::{Message, Settings};

#[derive(Default)]
pub(crate) struct Table {
    /// What the engine sent with when last seen.
    pub sending: Option<Number>,
    /// When the sender last left each number.
    left_at: [Option<Instant>; 4],
    /// The search for a free receive number starts after this one.
    pub latest_receive: Option<Number>,
    /// The latest key under each receive number. The engine may have freed it since.
    terms: [Option<Term>; 4],
    stuck_since: Option<Instant>,
    recalled_at: Option<Instant>,
    /// The numbers that an unanswered recall is about.
    pub recalled: Option<[bool; 4]>,
}

struct Term {
    /// Unknown for a key from before a restart.
    cipher: Option<String>,
    until: Instant,
}

impl Table {
    /// Takes over whatever the engine holds, without disturbing its traffic.
    pub fn adopt(engine: &dyn Engine, now: Instant, max_age: Duration) -> Result<Self> {
        let mut table = Self::default();
        let keys = table.look(engine, now)?;
        if keys != KeyStatus::default() {
            table.left_at = [Some(now); 4];
        }
        let until = now + max_age + RECEIVE_GRACE;
        table.terms = keys.receive.map(|state| {
            let cipher = None;
            (state != KeyState::Free).then_some(Term { cipher, until })
        });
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

    /// For when the peer no longer sends with any cipher but this one.
    pub fn keep_to(&mut self, cipher: &str, now: Instant) {
        for term in self.terms.iter_mut().flatten() {
            if term.cipher.as_ref().is_some_and(|own| own != cipher) {
                term.until = term.until.min(now + FLIGHT_TIME);
            }
        }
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
            self.recall()?;
        }
        Ok(None)
    }

    pub fn receive_with(
        &mut self,
        number: Number,
        settings: &Settings,
        source: &Source,
        key: &[u8],
    ) -> Step {
        let engine = self.host.engine();
        engine.install(Direction::Receive, number, &settings.cipher, key)?;
        let since = match (source, &self.stock.current) {
            (Source::Current(_), Some(current)) => current.since,
            _ => self.host.now(),
        };
        self.table.terms[number.index()] = Some(Term {
            cipher: Some(settings.cipher.clone()),
            until: since + settings.max_key_age() + RECEIVE_GRACE,
        });
        self.table.latest_receive = Some(number);
        if let Some(recalled) = &mut self.table.recalled {
            recalled[number.index()] = false;
        }
        Ok(())
    }

    pub fn expire_receive_keys(&mut self) -> Step {
        for number in Number::ALL {
            let until = self.table.terms[number.index()].as_ref().map(|t| t.until);
            if until.is_some_and(|until| self.due(until)) {
                self.host.engine().erase(Direction::Receive, number)?;
                self.table.terms[number.index()] = None;
            }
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

    pub fn recall(&mut self) -> Step {
        let now = self.host.now();
        let rested = self.table.recalled_at.is_none_or(|at| now >= at + RECALL);
        if self.greeted() && self.table.recalled.is_none() && rested {
            let receiving = self.host.engine().keys()?.receiving;
            self.table.recalled = Some([true; 4]);
            self.table.recalled_at = Some(now);
            self.send(Message::Recall(receiving.map(WireNumber)));
        }
        Ok(())
    }

    /// `promised` are the numbers that this end has yet to send with.
    pub fn answer_recall(
        &mut self,
        receiving: Option<WireNumber>,
        promised: impl Iterator<Item = Number>,
    ) -> Step {
        let now = self.host.now();
        self.table.look(self.host.engine(), now)?;
        // Cells keep their order, so one under the present key means that all others have arrived.
        if receiving.is_some_and(|number| Some(number.0) == self.table.sending) {
            self.table.left_at = [None; 4];
        }
        let flight = self.table.sending.map_or(LAST_FLIGHT_TIME, |_| FLIGHT_TIME);
        let in_flight = |left: Option<Instant>| left.is_some_and(|at| now < at + flight);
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
