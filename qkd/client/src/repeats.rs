//! Notices a key or an ID that the KME has given before.

use std::collections::HashSet;
use std::mem;

use aws_lc_rs::digest::{SHA256, digest};

/// The memory reaches back at least this many values, in under 1 MiB.
const GENERATION: usize = 14_336;

/// Holds 64 bits of each value's hash, so no key outlives its use here.
#[derive(Default)]
pub struct Seen {
    newer: HashSet<u64>,
    older: HashSet<u64>,
}

impl Seen {
    /// Remembers the value, and says whether it is new.
    pub fn insert(&mut self, value: &[u8]) -> bool {
        let mut start = [0; 8];
        start.copy_from_slice(&digest(&SHA256, value).as_ref()[..8]);
        let hash = u64::from_ne_bytes(start);
        if self.newer.len() == GENERATION {
            mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        self.newer.insert(hash) && !self.older.contains(&hash)
    }
}
