//! Keeps the stock filled, one batch at a time, so that the key managers are off the rekey path.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use crate::end::End;
use crate::host::Host;
use crate::limits::{BATCH, BATCH_LIFE, RETRY};
use crate::{Message, QkdKey};

pub(super) struct Supply {
    stage: Stage,
    serial: u64,
    batch: usize,
    drawn_at: Option<Instant>,
    retry_at: Option<Instant>,
    pause: Duration,
    /// Why no key is to be expected.
    pub trouble: Option<String>,
}

enum Stage {
    Idle,
    Drawing,
    /// Keys that the follower has yet to confirm.
    Drawn {
        keys: Vec<QkdKey>,
        announced: bool,
    },
}

impl Default for Supply {
    fn default() -> Self {
        Self {
            stage: Stage::Idle,
            serial: 0,
            batch: 2,
            drawn_at: None,
            retry_at: None,
            pause: RETRY[0],
            trouble: None,
        }
    }
}

impl Supply {
    pub fn unconfirmed(&self) -> impl Iterator<Item = String> {
        let keys = match &self.stage {
            Stage::Drawn { keys, .. } => keys.as_slice(),
            _ => &[],
        };
        keys.iter().map(|key| key.id.clone())
    }

    /// Only a renewed channel takes a batch over. After an outage, the follower's key manager may
    /// have given it out or forgotten it, and asking for it would hold up the next.
    pub fn end_session<H: Host>(&mut self, end: &mut End<H>) {
        if end.absence.is_some() {
            self.drop_batch(end);
        } else if let Stage::Drawn { announced, .. } = &mut self.stage {
            *announced = false;
        }
    }

    pub fn clear<H: Host>(&mut self, end: &mut End<H>) {
        self.drop_batch(end);
        self.try_again();
    }

    pub fn drop_batch<H: Host>(&mut self, end: &mut End<H>) {
        if let Stage::Drawn { keys, .. } = &self.stage {
            end.stock.discarded += keys.len() as u64;
            self.stage = Stage::Idle;
        }
    }

    /// Forgets past failures, for a caller who wants today's answer.
    pub fn try_again(&mut self) {
        self.trouble = None;
        self.retry_at = None;
    }

    pub fn advance<H: Host>(&mut self, end: &mut End<H>) {
        match &mut self.stage {
            Stage::Idle if end.stock.len() < self.batch.max(2) => {
                if self.retry_at.is_none_or(|at| end.due(at)) {
                    self.draw(end);
                }
            }
            Stage::Drawn { keys, announced } if !*announced => {
                *announced = true;
                self.serial += 1;
                let ids = keys.iter().map(|key| key.id.clone()).collect();
                let serial = self.serial;
                end.send(Message::Collect { serial, ids });
            }
            _ => {}
        }
    }

    fn draw<H: Host>(&mut self, end: &mut End<H>) {
        let now = end.host.now();
        match self.drawn_at.replace(now).map(|at| now - at) {
            Some(life) if life < BATCH_LIFE[0] => self.batch = (self.batch * 2).min(BATCH),
            Some(life) if life > BATCH_LIFE[1] => self.batch = self.batch.div_ceil(2),
            _ => {}
        }
        self.stage = Stage::Drawing;
        end.host.draw(self.batch);
    }

    pub fn drawn<H: Host>(&mut self, end: &mut End<H>, result: Result<Vec<QkdKey>, String>) {
        self.stage = Stage::Idle;
        let name = &end.options.name;
        match result {
            Ok(keys) if !keys.is_empty() => {
                end.stock.fetched += keys.len() as u64;
                self.batch = keys.len().min(self.batch);
                let announced = false;
                self.stage = Stage::Drawn { keys, announced };
                if end.held() || end.stored.link.is_none() || end.absence.is_some() {
                    self.clear(end);
                }
            }
            // A short pool may refuse a whole batch and still have a key.
            _ if self.batch > 1 => self.shrink(),
            Ok(_) => self.fail(end, format!("{name}'s key manager gave no key")),
            Err(error) => self.fail(end, format!("{name}'s key manager: {error}")),
        }
    }

    pub fn collected<H: Host>(
        &mut self,
        end: &mut End<H>,
        serial: u64,
        ids: Result<Vec<String>, String>,
    ) {
        let Stage::Drawn { keys, .. } = &mut self.stage else {
            return;
        };
        if serial != self.serial {
            return;
        }
        let confirmed: HashSet<&String> = ids.iter().flatten().collect();
        let both_hold = |key: &QkdKey| confirmed.contains(&key.id);
        let (kept, lost): (Vec<_>, Vec<_>) = keys.drain(..).partition(both_hold);
        self.stage = Stage::Idle;
        end.stock.discarded += lost.len() as u64;
        if kept.is_empty() {
            let error = ids.err().unwrap_or_else(|| "it gave no key".into());
            return self.fail(end, format!("{}'s key manager: {error}", end.options.peer));
        }
        end.stock.add(kept);
        self.pause = RETRY[0];
        self.try_again();
    }

    pub fn shrink(&mut self) {
        self.batch = 1;
        self.drawn_at = None;
    }

    fn fail<H: Host>(&mut self, end: &End<H>, trouble: String) {
        self.trouble = Some(trouble);
        self.shrink();
        self.retry_at = Some(end.host.now() + self.pause);
        self.pause = (self.pause * 2).min(RETRY[1]);
    }
}
