//! One end's surroundings, which refuse what no peer may be able to bring about.

use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use qtrunk_engine::{
    Ciphers, Counters, Direction, Engine, Error, KeyState, KeyStatus, LoadTimes, Manifest, Number,
    Result,
};
use qtrunk_protocol::{CipherInfo, Failure, FailureKind, Host, Message, Stored};

/// What an end has asked for, and not yet got.
pub enum Work {
    Draw(usize),
    Collect(Vec<String>),
    Load,
}

pub struct Site {
    pub now: Instant,
    pub board: Board,
    pub sent: VecDeque<Message>,
    pub work: VecDeque<Work>,
}

#[derive(Default)]
pub struct Board {
    pub table: Mutex<KeyStatus>,
    installed: Mutex<HashSet<Vec<u8>>>,
}

fn state(table: &mut KeyStatus, direction: Direction, number: Number) -> &mut KeyState {
    match direction {
        Direction::Transmit => &mut table.transmit[number.index()],
        Direction::Receive => &mut table.receive[number.index()],
    }
}

impl Engine for Board {
    fn ciphers(&self) -> Ciphers {
        Ciphers::BuiltIn(Vec::new())
    }

    fn load(&self, _: &Manifest, _: &[u8]) -> Result<LoadTimes> {
        Ok(LoadTimes::default())
    }

    fn install(&self, direction: Direction, number: Number, name: &str, key: &[u8]) -> Result<()> {
        assert_ne!(name, "plain", "a barred cipher got a key");
        let mut table = self.table.lock().unwrap();
        if std::mem::replace(state(&mut table, direction, number), KeyState::Live) != KeyState::Free
        {
            return Err(Error::NumberInUse(direction, number));
        }
        let is_new = self.installed.lock().unwrap().insert(key.into());
        assert!(is_new, "a key was installed twice");
        Ok(())
    }

    fn send_with(&self, number: Number, _: Duration) -> Result<()> {
        let mut table = self.table.lock().unwrap();
        if table.transmit[number.index()] != KeyState::Live || table.sending == Some(number) {
            return Err(Error::NoKey(number));
        }
        if let Some(left) = table.sending.replace(number) {
            table.transmit[left.index()] = KeyState::Free;
        }
        Ok(())
    }

    fn erase(&self, direction: Direction, number: Number) -> Result<()> {
        let mut table = self.table.lock().unwrap();
        *state(&mut table, direction, number) = KeyState::Free;
        let stops = |sending: &mut Number| direction == Direction::Transmit && *sending == number;
        table.sending.take_if(stops);
        Ok(())
    }

    fn keys(&self) -> Result<KeyStatus> {
        Ok(*self.table.lock().unwrap())
    }

    fn counters(&self) -> Result<Counters> {
        Ok(Counters::default())
    }
}

impl Host for Site {
    type Ticket = ();

    fn now(&self) -> Instant {
        self.now
    }

    fn engine(&self) -> &dyn Engine {
        &self.board
    }

    fn cipher(&self, name: &str) -> std::result::Result<CipherInfo, Failure> {
        let (key_bytes, strength_bits) = match name {
            "aes-128-gcm" => (16, 128),
            "aes-256-gcm" => (32, 256),
            "plain" => (32, 0),
            _ => return Err(Failure::new(FailureKind::ModuleMissing, name)),
        };
        Ok(CipherInfo {
            key_bytes,
            strength_bits,
        })
    }

    fn store(&mut self, stored: &Stored) -> std::result::Result<(), String> {
        // The agent would not start again with such a link.
        stored.link.iter().for_each(|link| link.check().unwrap());
        Ok(())
    }

    fn send(&mut self, message: Message) {
        self.sent.push_back(message);
    }

    fn disconnect(&mut self) {}

    fn draw(&mut self, count: usize) {
        self.work.push_back(Work::Draw(count));
    }

    fn collect(&mut self, ids: Vec<String>) {
        self.work.push_back(Work::Collect(ids));
    }

    fn forget_keys(&mut self) {}

    fn load(&mut self, _: &str) {
        self.work.push_back(Work::Load);
    }

    fn answer(&mut self, (): (), _: std::result::Result<(), Failure>) {}
}
