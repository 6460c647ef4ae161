//! What the disks, KMEs and boards do when an end asks.

use qtrunk_protocol::{Failure, FailureKind, LoadError, Preparation, QkdKey};
use rand::Rng;

use super::{FOLLOWER, Input, World, seconds};
use crate::board::catalogue;
use crate::host::Effect;

impl World {
    pub(super) fn carry_out(&mut self, site: usize, effect: Effect) {
        match effect {
            Effect::Store(stored) => self.sites[site].disk = stored,
            Effect::Send(bytes) => {
                if let Some(channel) = self.sites[site].channel {
                    self.transmit(1 - site, Input::Message(channel, bytes));
                }
            }
            Effect::Disconnect => self.hang_up(site),
            Effect::Draw(count) => self.ask_kme(site, |world| {
                // As on some real KMEs, a draw wipes what was not collected.
                world.uncollected.clear();
                Ok((0..count).map(|_| world.draw()).collect())
            }),
            Effect::Collect(ids) => self.ask_kme(site, |world| {
                ids.into_iter().map(|id| world.collect(id)).collect()
            }),
            Effect::Load(cipher) => {
                let at = self.after(self.weather.load_time);
                self.schedule(at, site, Input::LoadEnds(self.sites[site].life, cipher));
            }
            Effect::Answer(ticket, result) => {
                let answer = (result, self.status(site));
                let earlier = self.calls[ticket].answer.replace(answer);
                assert!(earlier.is_none(), "a call was answered twice");
                self.check_answer(ticket);
            }
        }
    }

    pub(super) fn end_load(&mut self, site: usize, cipher: &str) {
        if self.sites[site].agent.is_none() {
            return;
        }
        let (module, _) = catalogue(cipher).unwrap();
        let works = cipher != "broken" || site != FOLLOWER;
        let result = match (self.sites[site].engine.board().place(module, works), works) {
            (false, _) => Err(LoadError::Busy),
            (true, false) => {
                let reason = "cipher broken failed its known-answer test";
                Err(LoadError::Failed(Failure::new(FailureKind::Load, reason)))
            }
            (true, true) => Ok(Preparation {
                load: seconds(1.0 + site as f64),
                ..Preparation::default()
            }),
        };
        self.act(site, |agent| agent.loaded(result));
    }

    fn ask_kme(&mut self, site: usize, ask: impl FnOnce(&mut Self) -> Result<Vec<QkdKey>, String>) {
        let keys = match self.weather.kme_down[site] {
            true => Err("no keys".into()),
            false => ask(self),
        };
        let at = self.after(self.weather.kme_delay);
        self.schedule(at, site, Input::Fetched(self.sites[site].life, keys));
    }

    fn draw(&mut self) -> QkdKey {
        self.keys_drawn += 1;
        let (id, bytes) = (format!("key-{}", self.keys_drawn), self.random.random());
        self.uncollected.insert(id.clone(), bytes);
        let bytes = bytes.to_vec().into();
        QkdKey { id, bytes }
    }

    fn collect(&mut self, id: String) -> Result<QkdKey, String> {
        let mut bytes = self.uncollected.remove(&id).ok_or("not found")?;
        bytes[0] ^= u8::from(self.weather.kmes_disagree);
        let bytes = bytes.to_vec().into();
        Ok(QkdKey { id, bytes })
    }
}
