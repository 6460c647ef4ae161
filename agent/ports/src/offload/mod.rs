//! Between the kernel's packets and a wire's frames.
//!
//! The kernel treats a run of TCP or UDP frames as one packet of up to 64 KiB, and leaves
//! checksums to the device. A virtio-net header in front of each packet says what is left to do.

mod headers;
mod merge;
mod segment;
#[cfg(test)]
mod tests;

pub(crate) use merge::{Merging, Outbox};
pub(crate) use segment::wire_frames;

/// A VLAN tag as a frame holds it.
pub(crate) type Tag = [u8; 4];

pub(crate) const HEADER_BYTES: usize = 10;

const NEEDS_CHECKSUM: u8 = 1;
const RUN_NONE: u8 = 0;
const RUN_TCP_IPV4: u8 = 1;
const RUN_TCP_IPV6: u8 = 4;
const RUN_UDP: u8 = 5;
/// Added to a TCP kind: CWR belongs to the first frame alone.
const RUN_ECN: u8 = 0x80;

/// `struct virtio_net_hdr`, in the machine's byte order.
#[derive(Clone, Copy, Default)]
struct Offload {
    flags: u8,
    run: u8,
    header_bytes: usize,
    segment_bytes: usize,
    checksum_start: usize,
    checksum_offset: usize,
}

impl Offload {
    fn read(bytes: &[u8; HEADER_BYTES]) -> Self {
        let field = |at: usize| u16::from_ne_bytes([bytes[at], bytes[at + 1]]).into();
        Self {
            flags: bytes[0],
            run: bytes[1],
            header_bytes: field(2),
            segment_bytes: field(4),
            checksum_start: field(6),
            checksum_offset: field(8),
        }
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes[..2].copy_from_slice(&[self.flags, self.run]);
        for (at, field) in [
            (2, self.header_bytes),
            (4, self.segment_bytes),
            (6, self.checksum_start),
            (8, self.checksum_offset),
        ] {
            bytes[at..at + 2].copy_from_slice(&(field as u16).to_ne_bytes());
        }
    }

    fn needs_checksum(&self) -> bool {
        self.flags & NEEDS_CHECKSUM != 0
    }
}
