//! Limits of the line format (docs/line-format.md).

use std::ops::RangeInclusive;

pub const CLIENT_PORTS: usize = 10;
pub const FCS_BYTES: usize = 4;
/// A client frame, without FCS.
pub const FRAME_BYTES: RangeInclusive<usize> = 14..=9596;
/// What the limit on a cell's size, with FCS, may be set to.
pub const CELL_LIMIT_BYTES: RangeInclusive<usize> = 1200..=9216;

/// How an engine makes its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub source: [u8; 6],
    pub destination: [u8; 6],
    /// With FCS, within [`CELL_LIMIT_BYTES`].
    pub cell_limit: usize,
}
