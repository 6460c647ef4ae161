//! A cell's layout.

use qtrunk_engine::Number;
use qtrunk_engine::line::{CELL_LIMIT_BYTES, FCS_BYTES, Settings};

pub const HEADER_BYTES: usize = 28;
pub const TAG_BYTES: usize = 16;
pub const LEAST_PAYLOAD_BYTES: usize = 48;
/// Payloads, records and unfinished pieces are multiples of this.
pub const WORD_BYTES: usize = 4;

pub const VERSION: [u8; 4] = [0x88, 0xB5, 1, 0];
pub const FIRST: u8 = 0x01;
pub const LAST: u8 = 0x02;

const ETHER_TYPE: [u8; 2] = [0x88, 0xE5];
const TCI: u8 = 0x2C;
const NUMBER_MASK: u8 = 0x03;
const SCI_PORT: [u8; 2] = [0, 1];

pub type Header = [u8; HEADER_BYTES];

/// The largest payload of a cell that has at most `cell_limit` bytes with its FCS.
pub fn payload_limit(cell_limit: usize) -> usize {
    let cell_limit = cell_limit.clamp(*CELL_LIMIT_BYTES.start(), *CELL_LIMIT_BYTES.end());
    (cell_limit - HEADER_BYTES - TAG_BYTES - FCS_BYTES) / WORD_BYTES * WORD_BYTES
}

pub fn header(settings: &Settings, number: Number, packet_number: u32) -> Header {
    let mut header = [0; HEADER_BYTES];
    header[0..6].copy_from_slice(&settings.destination);
    header[6..12].copy_from_slice(&settings.source);
    header[12..14].copy_from_slice(&ETHER_TYPE);
    header[14] = TCI | number.index() as u8;
    header[16..20].copy_from_slice(&packet_number.to_be_bytes());
    header[20..26].copy_from_slice(&settings.source);
    header[26..28].copy_from_slice(&SCI_PORT);
    header
}

/// SCI, packet number, and zeros for a cipher whose nonce is longer.
pub fn nonce(header: &Header) -> [u8; 16] {
    let mut nonce = [0; 16];
    nonce[0..8].copy_from_slice(&header[20..28]);
    nonce[8..12].copy_from_slice(&header[16..20]);
    nonce
}

/// A well-formed cell, not yet verified.
pub struct Sealed<'a> {
    pub header: &'a Header,
    pub number: Number,
    pub packet_number: u32,
    pub payload: &'a mut [u8],
    pub tag: &'a [u8; TAG_BYTES],
}

pub fn parse(cell: &mut [u8]) -> Option<Sealed<'_>> {
    let (header, rest) = cell.split_first_chunk_mut::<HEADER_BYTES>()?;
    let (payload, tag) = rest.split_last_chunk_mut()?;
    let well_formed = header[12..14] == ETHER_TYPE
        && header[14] & !NUMBER_MASK == TCI
        && header[15] == 0
        && header[20..26] == header[6..12]
        && header[26..28] == SCI_PORT
        && payload.len().is_multiple_of(WORD_BYTES)
        && (LEAST_PAYLOAD_BYTES..=payload_limit(usize::MAX)).contains(&payload.len());
    well_formed.then_some(Sealed {
        number: Number::ALL[usize::from(header[14] & NUMBER_MASK)],
        packet_number: u32::from_be_bytes([header[16], header[17], header[18], header[19]]),
        header,
        payload,
        tag,
    })
}
