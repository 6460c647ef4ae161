//! Finding IP, TCP and UDP headers in a frame, and their checksums.

pub const ADDRESS_BYTES: usize = 12;

pub const TCP: u8 = libc::IPPROTO_TCP as u8;
pub const UDP: u8 = libc::IPPROTO_UDP as u8;
pub const GRE: u8 = libc::IPPROTO_GRE as u8;

// Fields, from the start of their header.
pub const IPV4_LENGTH: usize = 2;
pub const IPV4_ID: usize = 4;
pub const IPV4_FRAGMENT: usize = 6;
pub const IPV4_CHECKSUM: usize = 10;
pub const IPV6_LENGTH: usize = 4;
pub const TCP_SEQUENCE: usize = 4;
pub const TCP_FLAGS: usize = 13;
pub const TCP_CHECKSUM: usize = 16;
pub const UDP_LENGTH: usize = 4;
pub const UDP_CHECKSUM: usize = 6;

pub const TCP_FIN: u8 = 0x01;
pub const TCP_PSH: u8 = 0x08;
pub const TCP_ACK: u8 = 0x10;
pub const TCP_CWR: u8 = 0x80;

pub fn get16(bytes: &[u8], at: usize) -> u16 {
    u16::from_be_bytes([bytes[at], bytes[at + 1]])
}

pub fn put16(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_be_bytes());
}

pub fn get32(bytes: &[u8], at: usize) -> u32 {
    u32::from(get16(bytes, at)) << 16 | u32::from(get16(bytes, at + 2))
}

/// The ones' complement sum of RFC 1071, on top of `start`.
pub fn sum(bytes: &[u8], start: u64) -> u16 {
    // Byte order does not matter until the end, and in this form the loop becomes vector code.
    let (words, rest) = bytes.as_chunks();
    let mut last = [0; 4];
    last.iter_mut().zip(rest).for_each(|(to, from)| *to = *from);
    let word = |bytes: &[u8; 4]| u64::from(u32::from_ne_bytes(*bytes));
    let total = words.iter().map(word).sum::<u64>() + word(&last);
    fold(u64::from(u16::from_be(fold(total))) + start)
}

fn fold(total: u64) -> u16 {
    let (total, carry) = (total as u32).overflowing_add((total >> 32) as u32);
    let total = total + u32::from(carry);
    let (total, carry) = (total as u16).overflowing_add((total >> 16) as u16);
    total + u16::from(carry)
}

/// Fills in the checksum, `offset` bytes after `start`, of everything from `start` on.
pub fn put_checksum(frame: &mut [u8], start: usize, offset: usize, pseudo_header: u64) {
    put16(frame, start + offset, 0);
    let checksum = match !sum(&frame[start..], pseudo_header) {
        // To UDP, zero means that there is no checksum.
        0 if offset == UDP_CHECKSUM => 0xFFFF,
        checksum => checksum,
    };
    put16(frame, start + offset, checksum);
}

/// An IP packet's place in a frame.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ip {
    pub start: usize,
    /// After any options and extension headers.
    pub payload: usize,
    pub ipv6: bool,
    pub protocol: u8,
}

impl Ip {
    /// The packet that a frame carries behind any VLAN tags.
    pub fn of(frame: &[u8]) -> Option<Self> {
        let mut at = ADDRESS_BYTES;
        loop {
            match u16::from_be_bytes(*frame.get(at..)?.first_chunk()?) {
                0x8100 | 0x88A8 | 0x9100 => at += 4,
                0x0800 => return Self::at(frame, at + 2).filter(|ip| !ip.ipv6),
                0x86DD => return Self::at(frame, at + 2).filter(|ip| ip.ipv6),
                _ => return None,
            }
        }
    }

    /// The packet that starts here, if it is no fragment and ends where the frame does.
    pub fn at(frame: &[u8], start: usize) -> Option<Self> {
        const HOP_BY_HOP: u8 = 0;
        const ROUTING: u8 = 43;
        const DESTINATION_OPTIONS: u8 = 60;

        let packet = frame.get(start..).filter(|packet| packet.len() >= 20)?;
        let ipv6 = packet[0] >> 4 == 6;
        let (mut bytes, mut protocol);
        if ipv6 {
            if usize::from(get16(packet, IPV6_LENGTH)) + 40 != packet.len() {
                return None;
            }
            (bytes, protocol) = (40, packet[6]);
            while matches!(protocol, HOP_BY_HOP | ROUTING | DESTINATION_OPTIONS) {
                let &[next, length] = packet.get(bytes..)?.first_chunk()?;
                (bytes, protocol) = (bytes + 8 + 8 * usize::from(length), next);
            }
        } else {
            let whole = get16(packet, IPV4_FRAGMENT) & 0x3FFF == 0
                && usize::from(get16(packet, IPV4_LENGTH)) == packet.len();
            if !whole || !(0x45..=0x4F).contains(&packet[0]) {
                return None;
            }
            (bytes, protocol) = (4 * usize::from(packet[0] & 0xF), packet[9]);
        }
        (bytes <= packet.len()).then_some(Self {
            start,
            payload: start + bytes,
            ipv6,
            protocol,
        })
    }

    pub fn has_options(&self) -> bool {
        self.payload - self.start > if self.ipv6 { 40 } else { 20 }
    }

    /// Where the data starts, if this is TCP or UDP.
    pub fn data(&self, frame: &[u8]) -> Option<usize> {
        let header_bytes = match self.protocol {
            TCP => {
                Some(4 * usize::from(frame.get(self.payload + 12)? >> 4)).filter(|&n| n >= 20)?
            }
            UDP => 8,
            _ => return None,
        };
        Some(self.payload + header_bytes).filter(|&data| data <= frame.len())
    }

    pub fn checksum_offset(&self) -> usize {
        match self.protocol {
            TCP => TCP_CHECKSUM,
            _ => UDP_CHECKSUM,
        }
    }

    /// The pseudo-header's sum, but for the length.
    pub fn address_sum(&self, frame: &[u8]) -> u64 {
        let addresses = if self.ipv6 { 8..40 } else { 12..20 };
        sum(&frame[self.start..][addresses], self.protocol.into()).into()
    }

    pub fn payload_bytes(&self, frame: &[u8]) -> u64 {
        (frame.len() - self.payload) as u64
    }

    /// Makes the IP header, and a UDP header behind it, fit a frame of a new length.
    pub fn resize(&self, frame: &mut [u8], id_step: u16) {
        let (start, length) = (self.start, frame.len());
        if self.ipv6 {
            put16(frame, start + IPV6_LENGTH, (length - start - 40) as u16);
        } else {
            let id = get16(frame, start + IPV4_ID).wrapping_add(id_step);
            put16(frame, start + IPV4_ID, id);
            put16(frame, start + IPV4_LENGTH, (length - start) as u16);
            put_checksum(&mut frame[..self.payload], start, IPV4_CHECKSUM, 0);
        }
        if self.protocol == UDP {
            let udp_bytes = (length - self.payload) as u16;
            put16(frame, self.payload + UDP_LENGTH, udp_bytes);
        }
    }
}
