//! The QKD keys that an end holds: the one in use, and those that wait, oldest first.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use zeroize::Zeroizing;

use crate::limits::BATCH;

pub struct QkdKey {
    pub id: String,
    pub bytes: Zeroizing<Vec<u8>>,
}

pub(crate) struct Current {
    pub key: QkdKey,
    pub since: Instant,
}

#[derive(Default)]
pub(crate) struct Stock {
    waiting: VecDeque<QkdKey>,
    pub current: Option<Current>,
    pub fetched: u64,
    pub consumed: u64,
    pub discarded: u64,
}

impl Stock {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.waiting.iter().map(|key| key.id.as_str())
    }

    pub fn find(&self, id: &str) -> Option<&QkdKey> {
        self.waiting.iter().find(|key| key.id == id)
    }

    pub fn add(&mut self, keys: Vec<QkdKey>) {
        self.waiting.extend(keys);
        // Only a leader that announces keys and never uses them gets here.
        self.discard_oldest(self.len().saturating_sub(3 * BATCH));
    }

    /// Puts a key to use. Keys are used in order, so those before it will never be.
    pub fn consume(&mut self, id: &str, since: Instant) {
        let position = self.ids().position(|waiting| waiting == id);
        if let Some(position) = position {
            self.discard_oldest(position);
            self.current = self.waiting.pop_front().map(|key| Current { key, since });
            self.consumed += 1;
        }
    }

    pub fn discard(&mut self, id: &str) {
        self.keep(|waiting| waiting != id);
    }

    pub fn keep_only(&mut self, ids: &[String]) {
        let ids: HashSet<&str> = ids.iter().map(String::as_str).collect();
        self.keep(|id| ids.contains(id));
    }

    pub fn truncate(&mut self, count: usize) {
        self.discarded += self.len().saturating_sub(count) as u64;
        self.waiting.truncate(count);
    }

    pub fn clear(&mut self) {
        self.truncate(0);
        self.current = None;
    }

    fn keep(&mut self, wanted: impl Fn(&str) -> bool) {
        let before = self.len();
        self.waiting.retain(|key| wanted(&key.id));
        self.discarded += (before - self.len()) as u64;
    }

    fn discard_oldest(&mut self, count: usize) {
        self.waiting.drain(..count);
        self.discarded += count as u64;
    }
}
