//! Puts verified cells back in the order in which they were sent.
//!
//! Routed paths and network cards with several queues swap cells now and then, and the replay rule
//! would drop the later one. Only authentic cells get here, so no forger can fill the buffer.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::codec::Place;

const MOST_CELLS: usize = 64;
/// How long a missing cell is waited for.
const PATIENCE: Duration = Duration::from_millis(5);
/// Nothing shows whether cells are missing at the end of a key. Waiting at each change would slow
/// fast rotation, so that is done only for this long after a cell came out of order.
const WARINESS: Duration = Duration::from_secs(60);

struct Held {
    place: Place,
    payload: Vec<u8>,
    until: Instant,
}

#[derive(Default)]
pub struct Reorder {
    /// The latest place released.
    latest: Place,
    /// Sorted by place.
    held: VecDeque<Held>,
    spare: Vec<Vec<u8>>,
    wary_until: Option<Instant>,
}

impl Reorder {
    /// Repeated and late cells are released too, for the replay rule to judge.
    pub fn push(
        &mut self,
        place: Place,
        payload: &[u8],
        now: Instant,
        release: &mut impl FnMut(Place, &[u8]),
    ) {
        let at = self.held.partition_point(|held| held.place < place);
        let repeated = self.held.get(at).is_some_and(|held| held.place == place);
        if place > self.latest && at < self.held.len() && !repeated {
            self.wary_until = Some(now + WARINESS);
        }
        if place <= self.latest || (at == 0 && self.is_next(place, now)) {
            self.latest = self.latest.max(place);
            release(place, payload);
        } else {
            let mut copy = self.spare.pop().unwrap_or_default();
            payload.clone_into(&mut copy);
            let held = Held {
                place,
                payload: copy,
                until: now + PATIENCE,
            };
            self.held.insert(at, held);
        }
        self.release_due(now, release);
    }

    /// When [`Self::release_due`] should be called.
    pub fn deadline(&self) -> Option<Instant> {
        self.held.iter().map(|held| held.until).min()
    }

    pub fn release_due(&mut self, now: Instant, release: &mut impl FnMut(Place, &[u8])) {
        while self.held.front().is_some_and(|first| {
            self.is_next(first.place, now)
                || self.held.len() > MOST_CELLS
                || self.deadline().is_some_and(|deadline| now >= deadline)
        }) {
            self.release_first(release);
        }
    }

    pub fn release_all(&mut self, release: &mut impl FnMut(Place, &[u8])) {
        while !self.held.is_empty() {
            self.release_first(release);
        }
    }

    fn release_first(&mut self, release: &mut impl FnMut(Place, &[u8])) {
        if let Some(first) = self.held.pop_front() {
            self.latest = first.place;
            release(first.place, &first.payload);
            self.spare.push(first.payload);
        }
    }

    fn is_next(&self, place: Place, now: Instant) -> bool {
        let wary = self.wary_until.is_some_and(|until| now < until);
        place.follows(self.latest) || place == self.latest || (place.packet_number == 1 && !wary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Bench {
        reorder: Reorder,
        now: Instant,
    }

    impl Bench {
        fn new() -> Self {
            let (reorder, now) = (Reorder::default(), Instant::now());
            Self { reorder, now }
        }

        /// Cells are named 100 * key + packet number. Returns those that came out.
        fn after(&mut self, pause: Duration, cells: &[u32]) -> Vec<u32> {
            let mut out = Vec::new();
            let mut release =
                |_, name: &[u8]| out.push(u32::from_be_bytes(name.try_into().unwrap()));
            self.now += pause;
            self.reorder.release_due(self.now, &mut release);
            for cell in cells {
                let (key, packet_number) = ((cell / 100).into(), cell % 100);
                let place = Place { key, packet_number };
                (self.reorder).push(place, &cell.to_be_bytes(), self.now, &mut release);
            }
            out
        }

        fn push(&mut self, cells: &[u32]) -> Vec<u32> {
            self.after(Duration::ZERO, cells)
        }
    }

    #[test]
    fn a_missing_cell_is_waited_for_only_so_long() {
        let mut bench = Bench::new();
        assert_eq!(bench.push(&[101, 104, 103, 103]), [101]);
        assert_eq!(bench.after(PATIENCE / 2, &[106]), []);
        assert_eq!(bench.after(PATIENCE / 2, &[]), [103, 103, 104]);
        assert_eq!(bench.push(&[102, 105]), [102, 105, 106]);
        assert_eq!(bench.reorder.deadline(), None);
    }

    #[test]
    fn a_full_buffer_waits_no_longer() {
        let mut bench = Bench::new();
        let later = Vec::from_iter(103..=103 + MOST_CELLS as u32);
        assert_eq!(bench.push(&[101]), [101]);
        assert_eq!(bench.push(&later[..MOST_CELLS]), []);
        assert_eq!(bench.push(&later[MOST_CELLS..]), later);
    }

    #[test]
    fn a_new_key_waits_only_on_a_line_that_reorders() {
        let mut bench = Bench::new();
        assert_eq!(bench.push(&[101, 201, 301]), [101, 201, 301]);
        assert_eq!(bench.push(&[303, 302, 401, 402]), [302, 303]);
        assert_eq!(bench.push(&[304]), [304]);
        assert_eq!(bench.after(PATIENCE, &[]), [401, 402]);
        assert_eq!(bench.after(WARINESS, &[501]), [501]);
    }

    #[test]
    fn a_replay_is_no_sign_of_reordering() {
        let mut bench = Bench::new();
        assert_eq!(bench.push(&[101, 102, 101, 201]), [101, 102, 101, 201]);
    }
}
