//! Turns the payloads of accepted cells back into frames.

use qtrunk_engine::LineCounters;
use qtrunk_engine::line::{CLIENT_PORTS, FRAME_BYTES};

use super::cell::{FIRST, LAST, VERSION, WORD_BYTES};
use super::receiver::Place;

struct Record<'a> {
    port: u8,
    first: bool,
    last: bool,
    data: &'a [u8],
}

struct BadRecord;

/// Takes the next record off `rest`, unless only padding is left.
fn next_record<'a>(rest: &mut &'a [u8]) -> Result<Option<Record<'a>>, BadRecord> {
    let Some((&[port, flags, high, low], body)) = rest.split_first_chunk() else {
        return Ok(None);
    };
    let length = usize::from(u16::from_be_bytes([high, low]));
    if length == 0 {
        return Ok(None);
    }
    let padded = body.split_at_checked(length.next_multiple_of(WORD_BYTES));
    let (data, after) = padded.ok_or(BadRecord)?;
    let last = flags & LAST != 0;
    let valid = usize::from(port) < CLIENT_PORTS
        && flags & !(FIRST | LAST) == 0
        && (last || length == data.len());
    if !valid {
        return Err(BadRecord);
    }
    *rest = after;
    Ok(Some(Record {
        port,
        first: flags & FIRST != 0,
        last,
        data: &data[..length],
    }))
}

#[derive(Default)]
pub struct Unpacker {
    /// The unfinished frame's port, and the cell of its latest piece.
    open: Option<(u8, Place)>,
    /// Stops growing one byte past the longest frame.
    pieces: Vec<u8>,
}

impl Unpacker {
    pub fn unpack(
        &mut self,
        place: Place,
        payload: &[u8],
        counters: &mut LineCounters,
        mut deliver: impl FnMut(u8, &[u8]),
    ) {
        counters.accepted_cells += 1;
        let result = match payload.strip_prefix(&VERSION) {
            Some(records) => self.records(place, records, counters, &mut deliver),
            None => Err(BadRecord),
        };
        counters.bad_records += u64::from(result.is_err());
        if result.is_err() || self.open.is_some_and(|(_, latest)| latest != place) {
            self.abandon(counters);
        }
    }

    fn records(
        &mut self,
        place: Place,
        mut rest: &[u8],
        counters: &mut LineCounters,
        deliver: &mut impl FnMut(u8, &[u8]),
    ) -> Result<(), BadRecord> {
        while let Some(record) = next_record(&mut rest)? {
            // Any record ends an open frame or moves it to this cell, so only the first can go on.
            let goes_on = |(port, latest)| port == record.port && place.follows(latest);
            if record.first || !self.open.is_some_and(goes_on) {
                self.abandon(counters);
                if !record.first {
                    counters.orphaned_pieces += 1;
                    continue;
                }
                self.pieces.clear();
            }
            let frame = if record.first && record.last {
                record.data
            } else {
                let room = FRAME_BYTES.end() + 1 - self.pieces.len();
                let kept = &record.data[..record.data.len().min(room)];
                self.pieces.extend_from_slice(kept);
                &self.pieces
            };
            self.open = (!record.last).then_some((record.port, place));
            match record.last {
                true if FRAME_BYTES.contains(&frame.len()) => deliver(record.port, frame),
                true => counters.frames_dropped_size += 1,
                false => {}
            }
        }
        Ok(())
    }

    fn abandon(&mut self, counters: &mut LineCounters) {
        counters.abandoned_frames += u64::from(self.open.take().is_some());
    }
}
