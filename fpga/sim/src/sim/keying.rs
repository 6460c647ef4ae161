//! Keys both boards as their agents would, through the register driver, with random keys.

use std::time::Duration;

use anyhow::Result;
use qtrunk_engine::Direction::{Receive, Transmit};
use qtrunk_engine::{Cipher, Engine, KeyState, Number};
use qtrunk_shell::ShellEngine;
use rand::RngCore;

use super::world::{A, B};

/// Far longer than a cell takes through the slowest cipher, at a few cycles each.
const DRAIN_POLLS: usize = 5000;

pub struct Keying<'a> {
    engines: &'a [ShellEngine; 2],
    /// The number that the next key goes under.
    next: usize,
    staged: Option<&'a Cipher>,
}

impl<'a> Keying<'a> {
    pub fn new(engines: &'a [ShellEngine; 2]) -> Self {
        Self {
            engines,
            next: 0,
            staged: None,
        }
    }

    fn number(&self) -> Number {
        Number::ALL[self.next % Number::ALL.len()]
    }

    /// Makes sure that the next keys are installed at both ends, for this cipher.
    pub fn stage(&mut self, cipher: &'a Cipher, key_from_a: Option<&[u8]>) -> Result<()> {
        if self.staged == Some(cipher) {
            return Ok(());
        }
        let number = self.number();
        for (from, to, fixed) in [(A, B, key_from_a), (B, A, None)] {
            let (sender, receiver) = (&self.engines[from], &self.engines[to]);
            if self.staged.is_some() {
                sender.erase(Transmit, number)?;
                receiver.erase(Receive, number)?;
            }
            for _ in 0..DRAIN_POLLS {
                if receiver.keys()?.receive[number.index()] != KeyState::Live {
                    break;
                }
            }
            let mut key = vec![0; cipher.key_bytes];
            rand::rng().fill_bytes(&mut key);
            let key = fixed.unwrap_or(&key);
            receiver.install(Receive, number, &cipher.name, key)?;
            sender.install(Transmit, number, &cipher.name, key)?;
        }
        self.staged = Some(cipher);
        Ok(())
    }

    /// Moves both senders to the staged keys.
    pub fn switch(&mut self) -> Result<()> {
        for engine in self.engines {
            engine.send_with(self.number(), Duration::MAX)?;
        }
        self.next += 1;
        self.staged = None;
        Ok(())
    }
}
