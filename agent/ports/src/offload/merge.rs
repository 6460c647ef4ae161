//! Merges runs of frames into kernel packets.
//!
//! A frame joins a run only if cutting the run gives that frame back, bit for bit. So a frame with
//! a bad checksum stays alone, and stays bad.

use super::headers::*;
use super::{HEADER_BYTES, NEEDS_CHECKSUM, Offload, RUN_TCP_IPV4, RUN_TCP_IPV6, RUN_UDP};
use crate::batch::SEND_MESSAGES;

const RUN_BYTES: usize = u16::MAX as usize;
/// The kernel's limit for UDP.
const RUN_FRAMES: usize = 64;
const MOST_HEADER_BYTES: usize = 128;
/// Sent while it is still in the processor's cache.
const FULL_BYTES: usize = 32 * 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merging {
    Nothing,
    Tcp,
    TcpAndUdp,
}

pub struct Message<'a> {
    /// With its offload header.
    pub data: &'a [u8],
    pub frames: u64,
    pub frame_bytes: u64,
}

struct Entry {
    start: usize,
    end: usize,
    frames: usize,
    frame_bytes: usize,
}

/// The last message, while it may grow. Its headers are still those of its first frame.
struct Run {
    ip: Ip,
    header_bytes: usize,
    segment_bytes: usize,
}

/// Messages that wait to be sent, in the order of their frames.
pub struct Outbox {
    merging: Merging,
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    run: Option<Run>,
}

impl Outbox {
    pub fn new(merging: Merging) -> Self {
        Self {
            merging,
            bytes: Vec::with_capacity(FULL_BYTES + HEADER_BYTES + RUN_BYTES),
            entries: Vec::with_capacity(SEND_MESSAGES),
            run: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES || self.entries.len() >= SEND_MESSAGES
    }

    /// Starts a message.
    pub fn push(&mut self, frame: &[u8]) {
        self.end_run();
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; HEADER_BYTES]);
        self.bytes.extend_from_slice(frame);
        self.entries.push(Entry {
            start,
            end: self.bytes.len(),
            frames: 1,
            frame_bytes: frame.len(),
        });
        self.run = Run::start(frame, self.merging);
    }

    /// Adds a frame to the last message, if it continues that run.
    pub fn merge(&mut self, frame: &[u8]) -> bool {
        let (Some(run), Some(entry)) = (&self.run, self.entries.last_mut()) else {
            return false;
        };
        let packet = &mut self.bytes[entry.start + HEADER_BYTES..];
        // The first frame is checked only now, as most frames get no second.
        let joins = run.continues(packet, entry.frames, frame)
            && run.is_sound(frame)
            && (entry.frames > 1 || run.is_sound(packet));
        if !joins {
            return false;
        }
        let flags = run.ip.payload + TCP_FLAGS;
        let pushed = run.ip.protocol == TCP && frame[flags] & TCP_PSH != 0;
        if pushed {
            packet[flags] |= TCP_PSH;
        }
        let data = &frame[run.header_bytes..];
        self.bytes.extend_from_slice(data);
        entry.end = self.bytes.len();
        entry.frames += 1;
        entry.frame_bytes += frame.len();
        if pushed || data.len() < run.segment_bytes || entry.frames == RUN_FRAMES {
            self.end_run();
        }
        true
    }

    pub fn finish(&mut self) -> impl Iterator<Item = Message<'_>> + Clone {
        self.end_run();
        self.entries.iter().map(|entry| Message {
            data: &self.bytes[entry.start..entry.end],
            frames: entry.frames as u64,
            frame_bytes: entry.frame_bytes as u64,
        })
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.entries.clear();
        self.run = None;
    }

    fn end_run(&mut self) {
        if let (Some(run), Some(entry)) = (self.run.take(), self.entries.last())
            && entry.frames > 1
        {
            run.describe(&mut self.bytes[entry.start..]);
        }
    }
}

impl Run {
    fn start(frame: &[u8], merging: Merging) -> Option<Self> {
        let ip = Ip::of(frame).filter(|ip| !ip.has_options())?;
        let header_bytes = ip.data(frame)?;
        let allowed = match ip.protocol {
            TCP => merging != Merging::Nothing && frame[ip.payload + TCP_FLAGS] == TCP_ACK,
            _ => merging == Merging::TcpAndUdp,
        };
        (allowed && header_bytes <= MOST_HEADER_BYTES).then_some(Self {
            ip,
            header_bytes,
            segment_bytes: frame.len() - header_bytes,
        })
    }

    /// Whether the frame has the size and headers that come after `count` frames of this run.
    fn continues(&self, packet: &[u8], count: usize, frame: &[u8]) -> bool {
        let (ip, data_bytes) = (&self.ip, frame.len().saturating_sub(self.header_bytes));
        if !(1..=self.segment_bytes).contains(&data_bytes) || packet.len() + data_bytes > RUN_BYTES
        {
            return false;
        }
        let mut expected = [0; MOST_HEADER_BYTES];
        let expected = &mut expected[..self.header_bytes];
        expected.copy_from_slice(&packet[..self.header_bytes]);
        // These fields differ from frame to frame, and `is_sound` vouches for them.
        let mut accept = |at: usize| put16(expected, at, get16(frame, at));
        accept(ip.payload + ip.checksum_offset());
        if ip.protocol == UDP {
            accept(ip.payload + UDP_LENGTH);
        }
        if ip.ipv6 {
            accept(ip.start + IPV6_LENGTH);
        } else {
            accept(ip.start + IPV4_LENGTH);
            accept(ip.start + IPV4_CHECKSUM);
            let id = get16(packet, ip.start + IPV4_ID).wrapping_add(count as u16);
            put16(expected, ip.start + IPV4_ID, id);
        }
        if ip.protocol == TCP {
            let tcp = &mut expected[ip.payload..];
            let done = packet.len() - self.header_bytes;
            let sequence = get32(tcp, TCP_SEQUENCE).wrapping_add(done as u32);
            tcp[TCP_SEQUENCE..][..4].copy_from_slice(&sequence.to_be_bytes());
            tcp[TCP_FLAGS] |= frame[ip.payload + TCP_FLAGS] & TCP_PSH;
        }
        *expected == frame[..self.header_bytes]
    }

    /// Whether the frame's lengths and checksums are the ones that any device would compute.
    fn is_sound(&self, frame: &[u8]) -> bool {
        let ip = &self.ip;
        // Zero has two forms, and devices differ in which they write.
        let holds = |covered: &[u8], field: usize, pseudo_header: u64| {
            !matches!(get16(covered, field), 0 | 0xFFFF) && sum(covered, pseudo_header) == 0xFFFF
        };
        let (payload, length) = (&frame[ip.payload..], ip.payload_bytes(frame));
        Ip::at(frame, ip.start) == Some(*ip)
            && (ip.protocol != UDP || u64::from(get16(payload, UDP_LENGTH)) == length)
            && (ip.ipv6 || holds(&frame[ip.start..ip.payload], IPV4_CHECKSUM, 0))
            && holds(
                payload,
                ip.checksum_offset(),
                ip.address_sum(frame) + length,
            )
    }

    /// Turns the first frame's headers into those of the whole run.
    fn describe(&self, message: &mut [u8]) {
        let ip = &self.ip;
        let (header, packet) = message.split_at_mut(HEADER_BYTES);
        ip.resize(packet, 0);
        let pseudo_header = sum(&[], ip.address_sum(packet) + ip.payload_bytes(packet));
        put16(packet, ip.payload + ip.checksum_offset(), pseudo_header);
        Offload {
            flags: NEEDS_CHECKSUM,
            run: match (ip.protocol, ip.ipv6) {
                (TCP, false) => RUN_TCP_IPV4,
                (TCP, true) => RUN_TCP_IPV6,
                _ => RUN_UDP,
            },
            header_bytes: self.header_bytes,
            segment_bytes: self.segment_bytes,
            checksum_start: ip.payload,
            checksum_offset: ip.checksum_offset(),
        }
        .write(header);
    }
}
