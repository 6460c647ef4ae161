//! A model engine with two slots, written from the contract of the `Engine` trait.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use qtrunk_engine::{
    Ciphers, Counters, Direction, Engine, Error, KeyState, KeyStatus, LoadTimes, Manifest, Number,
    Result,
};
use qtrunk_protocol::CipherInfo;

pub const CELL_BYTES: u64 = 1000;

/// The cipher's module, and its description.
pub fn catalogue(cipher: &str) -> Option<(&'static str, CipherInfo)> {
    let (module, key_bytes, strength_bits) = match cipher {
        "aes-128-gcm" => ("aes", 16, 128),
        "aes-256-gcm" => ("aes", 32, 256),
        "camellia-256-gcm" => ("camellia", 32, 256),
        "ascon-aead128" => ("ascon", 16, 128),
        "plain" => ("plain", 0, 0),
        "rot13" => ("rot13", 16, 0),
        // Fails its self-test at the follower.
        "broken" => ("broken", 16, 128),
        _ => return None,
    };
    let info = CipherInfo {
        key_bytes,
        strength_bits,
    };
    Some((module, info))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub cipher: String,
    pub bytes: Vec<u8>,
}

pub struct Cell {
    number: Number,
    key: Key,
    packet_number: u32,
}

struct ReceiveKey {
    key: Key,
    order: u64,
    last_packet_number: u32,
}

#[derive(Default)]
pub struct Board {
    pub now: Duration,
    slots: [Option<&'static str>; 2],
    transmit: [Option<Key>; 4],
    receive: [Option<ReceiveKey>; 4],
    /// With the end of its lifetime.
    pub sending: Option<(Number, Duration)>,
    pub cells_sent: u32,
    sent_bytes: u64,
    installs: u64,
    /// Register calls that succeed before all fail.
    pub calls_left: Option<u32>,
    pub counter_reads: u64,

    // For the world to take.
    pub installed: Vec<(Direction, Key)>,
    pub switched_to: Vec<Key>,
    pub cells: Vec<Cell>,
}

impl Board {
    pub fn sending_key(&self) -> Option<&Key> {
        let (number, _) = self.sending.filter(|&(_, end)| self.now < end)?;
        self.transmit[number.index()].as_ref()
    }

    pub fn holds_keys(&self) -> bool {
        self.keys().next().is_some()
    }

    pub fn receives_with(&self, cipher: &str) -> bool {
        let mut entries = self.receive.iter().flatten();
        entries.any(|entry| entry.key.cipher == cipher)
    }

    pub fn send_cell(&mut self) {
        if let (Some(key), Some((number, _))) = (self.sending_key().cloned(), self.sending) {
            self.cells_sent += 1;
            self.sent_bytes += CELL_BYTES;
            self.cells.push(Cell {
                number,
                key,
                packet_number: self.cells_sent,
            });
        }
    }

    /// Says whether the cell verified.
    pub fn receive_cell(&mut self, cell: &Cell) -> bool {
        let Some(entry) = &mut self.receive[cell.number.index()] else {
            return false;
        };
        if entry.key != cell.key || cell.packet_number <= entry.last_packet_number {
            return false;
        }
        entry.last_packet_number = cell.packet_number;
        let order = entry.order;
        for other in &mut self.receive {
            other.take_if(|other| other.order < order);
        }
        true
    }

    /// Puts a module into a slot without keys, if there is one.
    pub fn place(&mut self, module: &'static str, works: bool) -> bool {
        if self.slots.contains(&Some(module)) {
            return true;
        }
        let module_of = |key: &Key| catalogue(&key.cipher).map(|(module, _)| module);
        let idle = |&slot: &usize| self.keys().all(|key| module_of(key) != self.slots[slot]);
        let slot = (0..2).find(idle);
        slot.map(|slot| self.slots[slot] = works.then_some(module))
            .is_some()
    }

    pub fn lose_power(&mut self) {
        *self = Self {
            now: self.now,
            // A driver notices that its board went away.
            calls_left: Some(0),
            ..Self::default()
        };
    }

    fn keys(&self) -> impl Iterator<Item = &Key> {
        let receive = self.receive.iter().flatten().map(|entry| &entry.key);
        self.transmit.iter().flatten().chain(receive)
    }
}

#[derive(Default)]
pub struct ModelEngine(Mutex<Board>);

impl ModelEngine {
    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.0.lock().unwrap()
    }

    fn reach(&self) -> Result<MutexGuard<'_, Board>> {
        let mut board = self.board();
        match &mut board.calls_left {
            Some(0) => return Err(Error::Fault("no answer".into())),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(board)
    }
}

impl Engine for ModelEngine {
    fn ciphers(&self) -> Ciphers {
        unreachable!("the protocol asks its host")
    }

    fn load(&self, _: &Manifest, _: &[u8]) -> Result<LoadTimes> {
        unreachable!("the protocol asks its host")
    }

    fn install(&self, direction: Direction, number: Number, name: &str, key: &[u8]) -> Result<()> {
        let mut board = self.reach()?;
        let (module, info) = catalogue(name).unwrap();

        if !board.slots.contains(&Some(module)) {
            return Err(Error::UnknownCipher(name.into()));
        }
        assert_eq!(key.len(), info.key_bytes);
        let key = Key {
            cipher: name.into(),
            bytes: key.into(),
        };
        board.installs += 1;
        let index = number.index();
        match direction {
            Direction::Transmit if board.transmit[index].is_none() => {
                board.transmit[index] = Some(key.clone());
            }
            Direction::Receive if board.receive[index].is_none() => {
                board.receive[index] = Some(ReceiveKey {
                    key: key.clone(),
                    order: board.installs,
                    last_packet_number: 0,
                });
            }
            _ => return Err(Error::NumberInUse(direction, number)),
        }
        board.installed.push((direction, key));
        Ok(())
    }

    fn send_with(&self, number: Number, lifetime: Duration) -> Result<()> {
        let mut board = self.reach()?;
        let key = board.transmit[number.index()].clone();
        let key = key.ok_or(Error::NoKey(number))?;
        let end = board.now + lifetime;
        if let Some((left, _)) = board.sending.replace((number, end)) {
            assert_ne!(left, number, "a key was started twice");
            board.transmit[left.index()] = None;
        }
        board.cells_sent = 0;
        board.switched_to.push(key);
        board.send_cell();
        Ok(())
    }

    fn erase(&self, direction: Direction, number: Number) -> Result<()> {
        let mut board = self.reach()?;
        if direction == Direction::Transmit {
            board.transmit[number.index()] = None;
            board.sending.take_if(|(sending, _)| *sending == number);
        } else {
            board.receive[number.index()] = None;
        }
        Ok(())
    }

    fn keys(&self) -> Result<KeyStatus> {
        let board = self.reach()?;
        let state = |held| if held { KeyState::Live } else { KeyState::Free };
        let heard = |number: &Number| {
            let entry = board.receive[number.index()].as_ref();
            entry.is_some_and(|entry| entry.last_packet_number > 0)
        };
        Ok(KeyStatus {
            transmit: board.transmit.each_ref().map(|key| state(key.is_some())),
            receive: board.receive.each_ref().map(|key| state(key.is_some())),
            sending: board.sending_key().and(board.sending).map(|(n, _)| n),
            cells_sent: board.cells_sent,
            receiving: Number::ALL.into_iter().find(heard),
        })
    }

    fn counters(&self) -> Result<Counters> {
        let mut board = self.reach()?;
        board.counter_reads += 1;
        let mut counters = Counters::default();
        counters.line.sent_bytes = board.sent_bytes;
        Ok(counters)
    }
}
