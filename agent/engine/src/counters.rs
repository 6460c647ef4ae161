//! What an engine counts. Counts only grow, and byte counts leave the FCS out.

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    /// The engine's own clock: simulated time on a simulated board.
    pub elapsed: Duration,
    pub ports: Vec<PortCounters>,
    pub line: LineCounters,
    pub checker: CheckerCounters,
}

/// One client port. "In" is from the client, "out" is towards it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PortCounters {
    pub in_frames: u64,
    pub in_bytes: u64,
    pub in_dropped_overflow: u64,
    pub in_dropped_size: u64,
    pub in_dropped_damaged: u64,
    pub in_dropped_no_key: u64,
    pub out_frames: u64,
    pub out_bytes: u64,
    pub out_dropped_overflow: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LineCounters {
    pub sent_cells: u64,
    pub sent_bytes: u64,
    pub accepted_cells: u64,
    pub cells_dropped_overflow: u64,
    /// Not a cell, or one with a bad FCS or size.
    pub cells_dropped_malformed: u64,
    pub cells_dropped_no_key: u64,
    pub cells_dropped_bad_tag: u64,
    pub cells_dropped_replay: u64,
    /// Verified cells that were cut short at a bad version, port, flag or length.
    pub bad_records: u64,
    /// Pieces whose frame's start never came.
    pub orphaned_pieces: u64,
    /// Frames whose end never came.
    pub abandoned_frames: u64,
    /// Frames that were too short or too long once reassembled.
    pub frames_dropped_size: u64,
}

/// What the built-in checker saw of the far end's generated frames, over all ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct CheckerCounters {
    pub good_frames: u64,
    pub lost_frames: u64,
    pub corrupt_frames: u64,
    pub reordered_frames: u64,
}

/// Bits that flipped in the key table or its control. The last two kinds erase all keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Upsets {
    pub corrected: u64,
    pub uncorrectable: u64,
    pub illegal_states: u64,
}
