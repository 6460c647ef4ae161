//! What must hold at every moment of every test, seen from outside the two ends.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::time::Duration;

use qtrunk_engine::Direction;
use qtrunk_protocol::{Command, Message, State};

use super::{Call, Input, World};
use crate::board::{Key, catalogue};

#[derive(Default)]
pub struct Observer {
    /// Something has happened that may cost cells: keys were erased on purpose, or by a fault.
    pub losses_allowed: bool,
    pub verified: [u64; 2],
    installed: HashSet<(Direction, Key)>,
    /// An operator has been told that this end is zeroized.
    held: [bool; 2],
    /// When each end was first seen to send under each QKD key.
    first_use: HashMap<(usize, String), Duration>,
    /// The longest `max_key_age_s` that was ever asked for.
    longest_age: f64,
    ever_without_qkd: bool,
    /// A test plays a peer that breaks the rules.
    pub violations_allowed: bool,
}

impl Observer {
    pub(super) fn asked(&mut self, site: usize, command: &Command) {
        match command {
            Command::Apply(link) => {
                self.longest_age = self.longest_age.max(link.settings.max_key_age_s);
                self.ever_without_qkd |= link.settings.continue_without_qkd;
            }
            Command::Zeroize(_) => self.losses_allowed = true,
            Command::Resume(_) => self.held[site] = false,
            Command::Delete(_) => (self.losses_allowed, self.held[site]) = (true, false),
            Command::Rotate(_) => {}
        }
    }

    pub(super) fn cell_arrived(&mut self, site: usize, verified: bool) {
        assert!(verified || self.losses_allowed, "a cell was lost");
        self.verified[site] += u64::from(verified);
    }

    pub(super) fn message_arrived(&self, message: &Message) {
        if let Message::Closing(reason) = message {
            let violation = reason.contains(" sent ");
            assert!(!violation || self.violations_allowed, "{reason}");
            let misuse = ["is not loaded", "is not free"]
                .iter()
                .any(|words| reason.contains(words));
            assert!(!misuse || self.losses_allowed, "{reason}");
        }
    }
}

impl World {
    /// Checks what a board has done, and puts its cells on the line.
    pub(super) fn watch_board(&mut self, index: usize) {
        let (site, observer) = (&self.sites[index], &mut self.observer);
        let mut board = site.engine.board();
        assert!(
            !(observer.held[index] && board.holds_keys()),
            "a zeroized end has a key"
        );
        for (direction, key) in take(&mut board.installed) {
            let info = catalogue(&key.cipher).map(|(_, info)| info);
            assert!(site.policy.allows(&key.cipher, info), "{key:?} is barred");
            let is_new = key.bytes.is_empty() | observer.installed.insert((direction, key));
            assert!(is_new, "a key was installed twice");
        }
        let switched_to = take(&mut board.switched_to);
        let (cells, sending) = (take(&mut board.cells), board.sending);
        drop(board);

        for key in &switched_to {
            let confirmed = (observer.installed).contains(&(Direction::Receive, key.clone()));
            assert!(confirmed, "an end sends with a key that its peer never had");
        }
        if !switched_to.is_empty()
            && let (Some(agent), Some((_, until))) = (&site.agent, sending)
        {
            let status = agent.status();
            assert!(!status.without_qkd() || observer.ever_without_qkd);
            if let Some(id) = status.key_id {
                let since = *observer.first_use.entry((index, id)).or_insert(self.now);
                let age = (until - since).as_secs_f64();
                assert!(
                    age <= observer.longest_age,
                    "a QKD key may serve for {age} s"
                );
            }
        }
        if !self.weather.line_cut {
            for cell in cells {
                self.transmit(1 - index, Input::Cell(cell));
            }
        }
    }

    pub(super) fn check_answer(&mut self, ticket: usize) {
        let Call { site, command, .. } = &self.calls[ticket];
        let (result, status) = self.calls[ticket].answer.as_ref().unwrap();
        let Command::Apply(link) = command else {
            self.observer.held[*site] |= matches!(command, Command::Zeroize(_)) && result.is_ok();
            return;
        };
        if result.is_err() {
            return;
        }
        assert_eq!(self.sites[*site].disk.link.as_ref(), Some(link));
        let steady = !self.observer.losses_allowed && link.settings.max_key_age_s > 100.0;
        if status.condition.state == State::Secured && steady {
            let cipher = Some(link.settings.cipher.clone());
            assert_eq!(self.ciphers(), [cipher.clone(), cipher]);
        }
    }
}
