//! A host that only notes what it is asked, for the world to carry out.

use std::sync::Arc;
use std::time::Instant;

use qtrunk_engine::Engine;
use qtrunk_protocol::limits::MESSAGE_BYTES;
use qtrunk_protocol::{CipherInfo, Failure, FailureKind, Host, Message, Stored};

use crate::board::{ModelEngine, catalogue};

pub enum Effect {
    Store(Stored),
    Send(Vec<u8>),
    Disconnect,
    Draw(usize),
    Collect(Vec<String>),
    Load(String),
    Answer(usize, Result<(), Failure>),
}

pub struct ModelHost {
    pub epoch: Instant,
    pub engine: Arc<ModelEngine>,
    pub effects: Vec<Effect>,
    pub disk_full: bool,
    /// The process dies at the register call that fails, and does nothing after it.
    pub doomed: bool,
}

impl ModelHost {
    pub fn is_dead(&self) -> bool {
        self.doomed && self.engine.board().calls_left == Some(0)
    }

    fn note(&mut self, effect: Effect) {
        if !self.is_dead() {
            self.effects.push(effect);
        }
    }
}

impl Host for ModelHost {
    type Ticket = usize;

    fn now(&self) -> Instant {
        self.epoch + self.engine.board().now
    }

    fn engine(&self) -> &dyn Engine {
        &*self.engine
    }

    fn cipher(&self, name: &str) -> Result<CipherInfo, Failure> {
        let missing = || Failure::new(FailureKind::ModuleMissing, format!("no {name}"));
        catalogue(name).map(|(_, info)| info).ok_or_else(missing)
    }

    fn store(&mut self, stored: &Stored) -> Result<(), String> {
        if self.disk_full {
            return Err("the disk is full".into());
        }
        self.note(Effect::Store(stored.clone()));
        Ok(())
    }

    fn send(&mut self, message: Message) {
        let mut bytes = Vec::new();
        message.encode_into(&mut bytes);
        assert!(bytes.len() <= MESSAGE_BYTES);
        self.note(Effect::Send(bytes));
    }

    fn disconnect(&mut self) {
        self.note(Effect::Disconnect);
    }

    fn draw(&mut self, count: usize) {
        self.note(Effect::Draw(count));
    }

    fn collect(&mut self, ids: Vec<String>) {
        self.note(Effect::Collect(ids));
    }

    fn forget_keys(&mut self) {}

    fn load(&mut self, cipher: &str) {
        self.note(Effect::Load(cipher.into()));
    }

    fn answer(&mut self, ticket: usize, result: Result<(), Failure>) {
        self.note(Effect::Answer(ticket, result));
    }
}
