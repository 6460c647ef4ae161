//! The timing of an Ethernet MAC with beats of `N` bytes: preamble, FCS and gap, and no latency.

use std::collections::VecDeque;

use qtrunk_engine::line::FCS_BYTES;

use super::time::Time;

const PREAMBLE_BYTES: usize = 8;
const GAP_BYTES: usize = 12;
const SHORTEST_FRAME_BYTES: usize = 60;

/// What a frame takes of the wire. A short one passes as it is, in the time of a padded one.
pub fn wire_bytes(frame_bytes: usize) -> Time {
    (PREAMBLE_BYTES + frame_bytes.max(SHORTEST_FRAME_BYTES) + FCS_BYTES + GAP_BYTES) as Time
}

#[derive(Clone, Copy)]
pub struct Beat<const N: usize> {
    pub data: [u8; N],
    pub bytes: usize,
    pub last: bool,
}

impl<const N: usize> Beat<N> {
    pub fn keep(&self) -> u64 {
        u64::MAX >> (64 - self.bytes)
    }
}

/// When the bytes up to the end of a beat have crossed the wire.
fn crossed(start: Time, byte: Time, bytes_so_far: usize, last: bool) -> Time {
    let bytes = match last {
        true => bytes_so_far.max(SHORTEST_FRAME_BYTES) + FCS_BYTES,
        false => bytes_so_far,
    };
    start + (PREAMBLE_BYTES + bytes) as Time * byte
}

/// Gives the shell each beat once it has arrived, whether the shell has room or not.
pub struct Receiver<const N: usize> {
    byte: Time,
    beats: VecDeque<(Time, Beat<N>)>,
}

impl<const N: usize> Receiver<N> {
    pub fn new(byte: Time) -> Self {
        let beats = VecDeque::new();
        Self { byte, beats }
    }

    pub fn is_empty(&self) -> bool {
        self.beats.is_empty()
    }

    pub fn push_beat(&mut self, due: Time, beat: Beat<N>) {
        self.beats.push_back((due, beat));
    }

    /// Takes a frame whose preamble begins at `start`, and returns when its last bit is in.
    pub fn push_frame(&mut self, start: Time, frame: &[u8]) -> Time {
        let (mut so_far, mut due) = (0, start);
        for chunk in frame.chunks(N) {
            so_far += chunk.len();
            let mut beat = Beat {
                data: [0; N],
                bytes: chunk.len(),
                last: so_far == frame.len(),
            };
            beat.data[..chunk.len()].copy_from_slice(chunk);
            due = crossed(start, self.byte, so_far, beat.last);
            self.push_beat(due, beat);
        }
        due
    }

    pub fn pop(&mut self, now: Time) -> Option<Beat<N>> {
        let (_, beat) = self.beats.pop_front_if(|(due, _)| *due <= now)?;
        Some(beat)
    }
}

pub struct Frame {
    /// The first bit of its preamble.
    pub start: Time,
    pub data: Vec<u8>,
}

/// Takes beats no faster than the wire carries them, and allows no gap inside a frame.
pub struct Transmitter<const N: usize> {
    byte: Time,
    period: Time,
    start: Time,
    /// When the wire wants the next beat.
    wanted: Time,
    data: Vec<u8>,
}

impl<const N: usize> Transmitter<N> {
    pub fn new(byte: Time, period: Time) -> Self {
        Self {
            byte,
            period,
            start: 0,
            wanted: 0,
            data: Vec::new(),
        }
    }

    /// Whether a beat is taken at the clock edge at `now`.
    pub fn ready(&self, now: Time) -> bool {
        self.wanted < now + self.period
    }

    pub fn in_frame(&self) -> bool {
        !self.data.is_empty()
    }

    /// Takes a beat. Returns when it will have crossed the wire, and the frame that it completes.
    pub fn take(&mut self, now: Time, beat: &Beat<N>) -> (Time, Option<Frame>) {
        if !self.in_frame() {
            self.start = self.wanted.max(now);
        }
        self.data.extend_from_slice(&beat.data[..beat.bytes]);
        let due = crossed(self.start, self.byte, self.data.len(), beat.last);
        if !beat.last {
            self.wanted = self.start + self.data.len() as Time * self.byte;
            return (due, None);
        }
        self.wanted = self.start + wire_bytes(self.data.len()) * self.byte;
        let frame = Frame {
            start: self.start,
            data: self.data.clone(),
        };
        self.data.clear();
        (due, Some(frame))
    }
}
