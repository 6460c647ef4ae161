//! The built-in generator and checker of numbered frames, the same frames as the FPGA's.

use std::time::{Duration, Instant};

use qtrunk_engine::CheckerCounters;
use qtrunk_engine::line::{CLIENT_PORTS, FCS_BYTES};

const LEAST_BYTES: usize = 60;
/// Sizes with FCS, as 7:4:1.
const IMIX: [usize; 12] = [64, 594, 64, 64, 594, 64, 1518, 64, 594, 64, 594, 64];
const BURST_INTERVAL: Duration = Duration::from_millis(10);
/// So that a high rate leaves the worker time for the line and the clients.
const BURST_FRAMES: u64 = 256;
/// Frames that fall due while the worker is held up for longer are never made.
const CATCH_UP: Duration = Duration::from_millis(100);

fn numbered_frame(port: u8, sequence: u32, length: usize, frame: &mut Vec<u8>) {
    let [high, low] = (length as u16).to_be_bytes();
    frame.clear();
    frame.extend_from_slice(&[0x02, 0x71, 0x74, 0, 0, port]);
    frame.extend_from_slice(&[0x02, 0x71, 0x74, 0, 1, port]);
    frame.extend_from_slice(&[0x88, 0xB6, high, low]);
    for group in 2..length.div_ceil(8) as u32 {
        frame.extend_from_slice(&sequence.to_be_bytes());
        frame.extend_from_slice(&sequence.wrapping_add(group).to_be_bytes());
    }
    frame.truncate(length);
}

pub struct Generator {
    ports: Vec<u8>,
    turn: usize,
    sequences: [u32; CLIENT_PORTS],
    interval: Duration,
    next_frame: Instant,
    next_burst: Instant,
    frame: Vec<u8>,
}

impl Generator {
    pub fn new(ports: Vec<u8>, frames_per_second: u32, now: Instant) -> Option<Self> {
        let interval = Duration::from_secs(1).checked_div(frames_per_second)?;
        (!ports.is_empty()).then_some(Self {
            ports,
            turn: 0,
            sequences: [0; CLIENT_PORTS],
            interval,
            next_frame: now,
            next_burst: now,
            frame: Vec::new(),
        })
    }

    pub fn deadline(&self) -> Instant {
        self.next_burst
    }

    /// Offers the frames that are due. A frame that is not taken keeps its number for later.
    pub fn run(&mut self, now: Instant, mut offer: impl FnMut(u8, &[u8]) -> bool) {
        if now < self.next_burst {
            return;
        }
        if now > self.next_frame + CATCH_UP {
            self.next_frame = now - CATCH_UP;
        }
        for _ in 0..BURST_FRAMES {
            if self.next_frame > now {
                self.next_burst = self.next_frame.max(now + BURST_INTERVAL);
                return;
            }
            let port = self.ports[self.turn];
            let sequence = &mut self.sequences[usize::from(port)];
            let length = IMIX[*sequence as usize % IMIX.len()] - FCS_BYTES;
            numbered_frame(port, *sequence, length, &mut self.frame);
            if !offer(port, &self.frame) {
                self.next_burst = now + CATCH_UP;
                self.next_frame = self.next_burst;
                return;
            }
            *sequence = sequence.wrapping_add(1);
            self.turn = (self.turn + 1) % self.ports.len();
            self.next_frame += self.interval;
        }
    }
}

#[derive(Default)]
pub struct Checker {
    pub counters: CheckerCounters,
    expected: [Option<u32>; CLIENT_PORTS],
    reference: Vec<u8>,
}

impl Checker {
    pub fn check(&mut self, port: u8, frame: &[u8]) {
        let Some(sequence) = self.sequence(port, frame) else {
            self.counters.corrupt_frames += 1;
            return;
        };
        let expected = &mut self.expected[usize::from(port)];
        // Zero means that the sender has started again.
        let skipped = match *expected {
            Some(expected) if sequence != 0 => sequence.wrapping_sub(expected).cast_signed(),
            _ => 0,
        };
        match u64::try_from(skipped) {
            Ok(lost) => {
                self.counters.good_frames += 1;
                self.counters.lost_frames += lost;
                *expected = Some(sequence.wrapping_add(1));
            }
            Err(_) => self.counters.reordered_frames += 1,
        }
    }

    fn sequence(&mut self, port: u8, frame: &[u8]) -> Option<u32> {
        let sequence = u32::from_be_bytes(*frame.get(16..LEAST_BYTES)?.first_chunk()?);
        numbered_frame(port, sequence, frame.len(), &mut self.reference);
        (self.reference == frame).then_some(sequence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_checker_tells_faults_apart() {
        let (mut checker, mut frame) = (Checker::default(), Vec::new());
        for sequence in [7, 8, 11, 9, 12, 0, 1] {
            numbered_frame(3, sequence, 61, &mut frame);
            checker.check(3, &frame);
        }
        checker.check(4, &frame);
        checker.check(3, &frame[..60]);
        frame[60] ^= 1;
        checker.check(3, &frame);
        let expected = CheckerCounters {
            good_frames: 6,
            lost_frames: 2,
            corrupt_frames: 3,
            reordered_frames: 1,
        };
        assert_eq!(checker.counters, expected);
    }

    #[test]
    fn the_generator_keeps_its_pace_and_skips_no_number() {
        let start = Instant::now();
        let mut generator = Generator::new(vec![1, 9], 2000, start).unwrap();
        let mut checker = Checker::default();
        let mut run = |from_ms, to_ms, taken| {
            for ms in from_ms..=to_ms {
                generator.run(start + Duration::from_millis(ms), |port, frame| {
                    taken && {
                        checker.check(port, frame);
                        true
                    }
                });
            }
            checker.counters
        };
        assert_eq!(run(0, 1000, true).good_frames, 2001);
        run(1001, 2000, false);
        let end = run(2001, 3000, true);
        assert!((3800..=4002).contains(&end.good_frames));
        assert_eq!(end.lost_frames + end.corrupt_frames, 0);
    }
}
