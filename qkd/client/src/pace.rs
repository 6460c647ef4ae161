//! How many keys to ask for, and how long to wait for them and after a failure.

use std::time::Duration;

use tokio::time::Instant;

use crate::MAX_BATCH;

/// A 400 may also have meant a short pool, so a learnt limit is tried again after this long.
const MEMORY: Duration = Duration::from_secs(60);
const FIRST_WAIT: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// How long the far KME may take to learn of a key, at the least and at the most.
const PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

/// Steps down to one key when a batch is turned away, and doubles from there. It needs no status
/// call, whose figures cannot be trusted.
pub struct BatchSize {
    size: usize,
    /// The size of a batch that was just called a bad request.
    suspect: Option<usize>,
    learnt: Option<(usize, Instant)>,
}

impl Default for BatchSize {
    fn default() -> Self {
        Self {
            size: MAX_BATCH,
            suspect: None,
            learnt: None,
        }
    }
}

impl BatchSize {
    pub fn get(&self) -> usize {
        self.size
    }

    pub fn granted(&mut self) {
        // One key came where more were a bad request, so the number was to blame.
        if let Some(size) = self.suspect.take() {
            self.learnt = Some((size / 2, Instant::now()));
        }
        self.learnt.take_if(|(_, when)| when.elapsed() > MEMORY);
        let limit = self.learnt.map_or(MAX_BATCH, |(limit, _)| limit);
        self.size = limit.min(self.size * 2);
    }

    pub fn refused(&mut self, size: usize, as_bad_request: bool) {
        self.size = 1;
        self.suspect = (as_bad_request && size > 1).then_some(size);
    }
}

/// Keys that a restarted KME has forgotten look like late ones, and all later keys wait behind
/// them. So a KME that has been prompt gets less time.
#[derive(Default)]
pub struct Patience {
    longest_wait: Duration,
    last_came: bool,
}

impl Patience {
    pub fn get(&self) -> Duration {
        match self.last_came {
            true => (4 * self.longest_wait).clamp(PATIENCE[0], PATIENCE[1]),
            false => PATIENCE[1],
        }
    }

    pub fn came_after(&mut self, wait: Duration) {
        self.longest_wait = self.longest_wait.max(wait);
        self.last_came = true;
    }

    pub fn ran_out(&mut self) {
        self.last_came = false;
    }
}

#[derive(Default)]
pub struct Backoff(Duration);

impl Backoff {
    pub fn next(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(FIRST_WAIT, LONGEST_WAIT);
        self.0
    }
}
