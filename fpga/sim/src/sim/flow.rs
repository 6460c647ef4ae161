//! One client's traffic in one direction: paces it in, and judges what comes out.

use std::collections::{BTreeMap, VecDeque};

use anyhow::Result;
use qtrunk_engine::line::FCS_BYTES;

use super::source::Source;
use crate::board::mac::{Frame, Receiver, wire_bytes};
use crate::board::time::{CLIENT_BYTE, MILLISECOND, NANOSECOND, Time, nanoseconds};

/// A frame that has not come out after this long is forgotten, so memory stays bounded.
const MEMORY: Time = MILLISECOND;

#[derive(Default)]
pub struct Tally {
    pub offered: u64,
    /// Intact, whether in order or not.
    pub delivered: u64,
    pub corrupt: u64,
    pub reordered: u64,
    /// Frames by their latency in nanoseconds.
    pub latencies: BTreeMap<u64, u64>,
}

struct Sent {
    last_bit: Time,
    data: Vec<u8>,
}

/// When a frame began to leave, and the bytes delivered before it.
type Mark = (Time, u64);

/// Holds frames to what was sent, and measures the rate at which they come out.
#[derive(Default)]
struct Judge {
    awaited: VecDeque<Sent>,
    overtaken: VecDeque<Sent>,
    frames: u64,
    bytes: u64,
    /// At the last two frames whose number was a power of two.
    marks: [Mark; 2],
    end: Time,
}

impl Judge {
    fn expect(&mut self, sent: Sent) {
        for queue in [&mut self.awaited, &mut self.overtaken] {
            while queue
                .pop_front_if(|old| old.last_bit + MEMORY < sent.last_bit)
                .is_some()
            {}
        }
        self.awaited.push_back(sent);
    }

    /// `slot` is the time that the frame takes at the offered load.
    fn judge(&mut self, frame: &Frame, slot: Time, tally: &mut Tally) {
        let matches = |sent: &Sent| sent.data == frame.data;
        let sent = if let Some(place) = self.awaited.iter().position(matches) {
            self.overtaken.extend(self.awaited.drain(..place));
            self.awaited.pop_front()
        } else {
            let place = self.overtaken.iter().position(matches);
            tally.reordered += u64::from(place.is_some());
            place.and_then(|place| self.overtaken.remove(place))
        };
        let Some(sent) = sent else {
            tally.corrupt += 1;
            return;
        };
        tally.delivered += 1;
        let latency = nanoseconds(frame.start.saturating_sub(sent.last_bit));
        *tally.latencies.entry(latency).or_default() += 1;

        self.frames += 1;
        if self.frames.is_power_of_two() {
            let mark = (frame.start, self.bytes);
            self.marks = [
                if self.frames == 1 {
                    mark
                } else {
                    self.marks[1]
                },
                mark,
            ];
        }
        self.bytes += (frame.data.len() + FCS_BYTES) as u64;
        self.end = frame.start + slot;
    }

    /// Leaves out the first quarter to half of the frames, during which the buffers fill.
    fn goodput_gbps(&self) -> f64 {
        let (start, bytes_before) = self.marks[0];
        let bits = 8 * (self.bytes - bytes_before) * NANOSECOND;
        bits as f64 / (self.end - start).max(1) as f64
    }
}

pub struct Flow {
    source: Box<dyn Source>,
    ended: bool,
    /// A byte's time at the offered load.
    byte: f64,
    next_start: Time,
    judge: Judge,
}

impl Flow {
    pub fn new(source: Box<dyn Source>, load_percent: f64) -> Self {
        Self {
            source,
            ended: false,
            byte: CLIENT_BYTE as f64 * 100.0 / load_percent,
            next_start: 0,
            judge: Judge::default(),
        }
    }

    fn slot(&self, frame: &[u8]) -> Time {
        (wire_bytes(frame.len()) as f64 * self.byte).round() as Time
    }

    pub fn start_at(&mut self, time: Time) {
        self.next_start = time;
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn progress(&self) -> f64 {
        if self.ended {
            1.0
        } else {
            self.source.progress()
        }
    }

    /// Gives the MAC the frame that is due, if one is. A source that fails has ended.
    pub fn offer(&mut self, now: Time, mac: &mut Receiver<8>, tally: &mut Tally) -> Result<()> {
        if self.ended || now < self.next_start {
            return Ok(());
        }
        self.ended = true;
        if let Some(data) = self.source.next_frame()? {
            self.ended = false;
            let last_bit = mac.push_frame(self.next_start, &data);
            self.next_start += self.slot(&data);
            self.judge.expect(Sent { last_bit, data });
            tally.offered += 1;
        }
        Ok(())
    }

    pub fn deliver(&mut self, frame: &Frame, tally: &mut Tally) {
        self.judge.judge(frame, self.slot(&frame.data), tally);
    }

    pub fn goodput_gbps(&self) -> f64 {
        self.judge.goodput_gbps()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends frames 0 to 3, delivers these, and gives the delivered, corrupt and reordered counts.
    fn judged(delivered: &[u8]) -> [u64; 3] {
        let (mut judge, mut tally) = (Judge::default(), Tally::default());
        for number in 0..4 {
            let data = vec![number; 60];
            judge.expect(Sent { last_bit: 0, data });
        }
        for &number in delivered {
            let data = vec![number; 60];
            judge.judge(&Frame { start: 1, data }, 1, &mut tally);
        }
        [tally.delivered, tally.corrupt, tally.reordered]
    }

    #[test]
    fn tells_each_kind_of_fault() {
        assert_eq!(judged(&[0, 1, 2, 3]), [4, 0, 0]);
        assert_eq!(judged(&[0, 3]), [2, 0, 0]);
        assert_eq!(judged(&[0, 2, 1, 3]), [4, 0, 1]);
        assert_eq!(judged(&[0, 9, 2, 3]), [3, 1, 0]);
        assert_eq!(
            judged(&[0, 0, 1, 2, 3]),
            [4, 1, 0],
            "a repeat is not what was sent"
        );
    }
}
