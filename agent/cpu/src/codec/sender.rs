//! The transmit keys, and the packer that turns frames into cells.

use std::mem;
use std::time::Instant;

use qtrunk_engine::line::{CLIENT_PORTS, FRAME_BYTES, Settings};
use qtrunk_engine::{Direction, Error, KeyState, KeyStatus, Number, Result};

use super::cell::{self, FIRST, HEADER_BYTES, LAST, LEAST_PAYLOAD_BYTES, VERSION, WORD_BYTES};
use super::cipher::Key;

/// No frame or cell starts later, which leaves packet numbers to finish the longest frame.
const LAST_START: u32 = u32::MAX - 16;
/// What may pile up while nobody takes the cells.
const BACKLOG_BYTES: usize = 2 << 20;

/// Sealed cells without FCS, back to back.
#[derive(Default)]
pub struct Cells {
    pub bytes: Vec<u8>,
    pub lengths: Vec<u16>,
}

impl Cells {
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        let lengths = self.lengths.iter();
        lengths.map_while(move |&length| rest.split_off(..usize::from(length)))
    }
}

/// Why a frame was not packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rejection {
    Size,
    NoKey,
    Overflow,
}

struct Sending {
    number: Number,
    key: Key,
    /// Also the latest packet number.
    cells: u32,
    /// `None` is further off than the clock can count.
    until: Option<Instant>,
}

pub struct Sender {
    settings: Settings,
    payload_limit: usize,
    unused: [Option<Key>; 4],
    sending: Option<Sending>,
    /// Sealed cells, and from `sealed_bytes` on the open one, still in clear. Between calls, that
    /// one ends with a frame's end.
    out: Cells,
    sealed_bytes: usize,
}

impl Sender {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            payload_limit: cell::payload_limit(settings.cell_limit),
            unused: Default::default(),
            sending: None,
            out: Cells::default(),
            sealed_bytes: 0,
        }
    }

    /// Keeps cells within what the line carries, with FCS, as far as the format allows.
    pub fn fit_to_line(&mut self, largest_cell: usize) {
        let payload_limit = cell::payload_limit(largest_cell.min(self.settings.cell_limit));
        if payload_limit != self.payload_limit {
            self.close();
            self.payload_limit = payload_limit;
        }
    }

    pub fn install(&mut self, number: Number, key: Key) -> Result<()> {
        if self.state(number) != KeyState::Free {
            return Err(Error::NumberInUse(Direction::Transmit, number));
        }
        self.unused[number.index()] = Some(key);
        Ok(())
    }

    /// Closes the last cell under the old key, erases that, and seals an empty cell under the new.
    pub fn send_with(&mut self, number: Number, until: Option<Instant>) -> Result<()> {
        let key = self.unused[number.index()].take();
        let key = key.ok_or(Error::NoKey(number))?;
        self.stop();
        self.sending = Some(Sending {
            number,
            key,
            cells: 0,
            until,
        });
        self.close_even_if_empty();
        Ok(())
    }

    pub fn erase(&mut self, number: Number) {
        self.unused[number.index()] = None;
        if self.number() == Some(number) {
            self.stop();
        }
    }

    /// Stops sending if the key's lifetime is over.
    pub fn expire(&mut self, now: Instant) {
        let until = self.sending.as_ref().and_then(|sending| sending.until);
        if until.is_some_and(|until| now >= until) {
            self.stop();
        }
    }

    pub fn report(&self, status: &mut KeyStatus) {
        status.transmit = Number::ALL.map(|number| self.state(number));
        status.sending = self.number();
        status.cells_sent = self.sending.as_ref().map_or(0, |sending| sending.cells);
    }

    /// Packs a frame, sealing each cell that it fills.
    pub fn push(&mut self, port: u8, frame: &[u8]) -> std::result::Result<(), Rejection> {
        assert!(usize::from(port) < CLIENT_PORTS);
        if !FRAME_BYTES.contains(&frame.len()) {
            return Err(Rejection::Size);
        }
        self.may_start()?;
        let (mut rest, mut flags) = (frame, FIRST);
        while !rest.is_empty() {
            self.open();
            let room = self.room() - WORD_BYTES;
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(room));
            if rest.is_empty() {
                flags |= LAST;
            }
            let [high, low] = (piece.len() as u16).to_be_bytes();
            self.out.bytes.extend_from_slice(&[port, flags, high, low]);
            self.out.bytes.extend_from_slice(piece);
            self.pad_to(self.payload_bytes().next_multiple_of(WORD_BYTES));
            if self.room() <= WORD_BYTES {
                // Full cells all have one size, so that the kernel can send many as one.
                self.pad_to(self.payload_limit);
                self.close();
            }
            flags = 0;
        }
        Ok(())
    }

    /// Seals the open cell, if there is one.
    pub fn close(&mut self) {
        if !self.is_open() {
            return;
        }
        self.pad_to(LEAST_PAYLOAD_BYTES);
        let sending = self.sending.as_mut().expect("an open cell has a key");
        sending.cells = sending.cells.checked_add(1).expect("see LAST_START");
        let header = cell::header(&self.settings, sending.number, sending.cells);
        let (start, payload) = self.out.bytes[self.sealed_bytes..].split_at_mut(HEADER_BYTES);
        start.copy_from_slice(&header);
        let tag = sending.key.seal(&cell::nonce(&header), &header, payload);
        self.out.bytes.extend_from_slice(&tag);
        let end = self.out.bytes.len();
        self.out.lengths.push((end - self.sealed_bytes) as u16);
        self.sealed_bytes = end;
    }

    pub fn close_even_if_empty(&mut self) {
        if self.may_start().is_ok() {
            self.open();
        }
        self.close();
    }

    pub fn sealed_bytes(&self) -> usize {
        self.sealed_bytes
    }

    /// Replaces `cells` by those sealed since the last call, and reuses its memory.
    pub fn take(&mut self, cells: &mut Cells) {
        cells.bytes.clear();
        cells.lengths.clear();
        if self.sealed_bytes > 0 {
            mem::swap(cells, &mut self.out);
            let open = &cells.bytes[self.sealed_bytes..];
            self.out.bytes.extend_from_slice(open);
            cells.bytes.truncate(mem::take(&mut self.sealed_bytes));
        }
    }

    /// The one that it sends with.
    pub fn number(&self) -> Option<Number> {
        self.sending.as_ref().map(|sending| sending.number)
    }

    fn state(&self, number: Number) -> KeyState {
        match self.unused[number.index()].is_some() || self.number() == Some(number) {
            true => KeyState::Live,
            false => KeyState::Free,
        }
    }

    fn stop(&mut self) {
        self.close();
        self.sending = None;
    }

    fn may_start(&mut self) -> std::result::Result<(), Rejection> {
        if self.sending.as_ref().is_none_or(|s| s.cells >= LAST_START) {
            self.stop();
            return Err(Rejection::NoKey);
        }
        match self.sealed_bytes < BACKLOG_BYTES {
            true => Ok(()),
            false => Err(Rejection::Overflow),
        }
    }

    fn is_open(&self) -> bool {
        self.out.bytes.len() > self.sealed_bytes
    }

    fn open(&mut self) {
        if !self.is_open() {
            self.out.bytes.extend_from_slice(&[0; HEADER_BYTES]);
            self.out.bytes.extend_from_slice(&VERSION);
        }
    }

    fn payload_bytes(&self) -> usize {
        self.out.bytes.len() - self.sealed_bytes - HEADER_BYTES
    }

    fn room(&self) -> usize {
        self.payload_limit - self.payload_bytes()
    }

    fn pad_to(&mut self, payload_bytes: usize) {
        let zeros = payload_bytes.saturating_sub(self.payload_bytes());
        self.out.bytes.resize(self.out.bytes.len() + zeros, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packet_numbers_never_wrap_and_the_last_frame_is_whole() {
        let mut sender = Sender::new(Settings {
            source: [2; 6],
            destination: [4; 6],
            cell_limit: 1200,
        });
        let number = Number::ALL[0];
        let key = Key::new("plain", &[0; 32]).unwrap();
        sender.install(number, key).unwrap();
        sender.send_with(number, None).unwrap();
        sender.push(0, &[1; 1100]).unwrap();
        sender.sending.as_mut().unwrap().cells = LAST_START - 1;

        let frame = [7; 9596];
        assert_eq!(sender.push(0, &frame), Ok(()));
        assert_eq!(sender.push(0, &frame), Err(Rejection::NoKey));
        assert_eq!(sender.state(number), KeyState::Free);

        let mut cells = Cells::default();
        sender.take(&mut cells);
        let last = cells.iter().last().unwrap();
        assert_eq!(last[16..20], (LAST_START + 9).to_be_bytes());
        assert_eq!(last[HEADER_BYTES + VERSION.len() + 1], LAST);
    }
}
