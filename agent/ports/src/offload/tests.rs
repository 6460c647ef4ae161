//! Cutting and merging, against frames that `etherparse` builds.

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder, TcpHeader};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::headers::{Ip, put16, sum};
use super::*;

type Frames = Vec<Vec<u8>>;

struct Flow {
    tags: Vec<u8>,
    ipv6: bool,
    tcp: bool,
    vxlan: bool,
    id: u16,
    sequence: u32,
    step: usize,
    data: Vec<u8>,
}

impl Flow {
    fn random(rng: &mut StdRng) -> Self {
        let tags = [0x88, 0xA8, 0xA0, 7, 0x81, 0, 0, 0];
        let step = [1, 18, 537, 1448, 8960][rng.random_range(0..5)];
        let bytes = rng.random_range(step + 1..=(60 * step).min(65_000));
        Self {
            tags: tags[4 * rng.random_range(0..3)..].to_vec(),
            ipv6: rng.random(),
            tcp: rng.random(),
            vxlan: false,
            id: rng.random::<u16>() | 0xFF80,
            sequence: rng.random::<u32>() | 0xFFFF_0000,
            step,
            data: rng.random_iter().take(bytes).collect(),
        }
    }

    fn frame(&self, index: usize, data: &[u8], last: bool) -> Vec<u8> {
        let ethernet = || PacketBuilder::ethernet2([2; 6], [4; 6]);
        let ipv4 = || {
            let mut header = Ipv4Header::new(0, 64, IpNumber(0), [10; 4], [11; 4]).unwrap();
            header.identification = self.id.wrapping_add(index as u16);
            ethernet().ip(IpHeaders::Ipv4(header, Default::default()))
        };
        let ip = match self.ipv6 {
            true => ethernet().ipv6([0xFD; 16], [0xFC; 16], 64),
            false => ipv4(),
        };
        let mut frame = Vec::new();
        if self.tcp {
            let sequence = self.sequence.wrapping_add((index * self.step) as u32);
            let mut header = TcpHeader::new(1, 2, sequence, 1000);
            (header.ack, header.psh) = (true, last);
            header.set_options_raw(&[1; 12]).unwrap();
            ip.tcp_header(header).write(&mut frame, data).unwrap();
        } else {
            ip.udp(1, 2).write(&mut frame, data).unwrap();
        }
        if self.vxlan {
            let inner = [&[8, 0, 0, 0, 0, 0, 42, 0], &frame.split_off(0)[..]].concat();
            ipv4().udp(9, 4789).write(&mut frame, &inner).unwrap();
        }
        frame.splice(12..12, self.tags.clone());
        frame
    }

    fn frames(&self) -> Frames {
        let count = self.data.len().div_ceil(self.step);
        let chunks = self.data.chunks(self.step).enumerate();
        let frame = |(index, data)| self.frame(index, data, index + 1 == count);
        chunks.map(frame).collect()
    }

    /// All data as one message from the kernel, which may have taken the outer tag out.
    fn message(&self, run: bool, strip: bool) -> (Vec<u8>, Option<Tag>) {
        let mut packet = self.frame(0, &self.data, true);
        let start = 14 + self.tags.len() + if self.vxlan { 50 } else { 0 };
        let ip = Ip::at(&packet, start).unwrap();
        let pseudo_header = sum(&[], ip.address_sum(&packet) + ip.payload_bytes(&packet));
        put16(
            &mut packet,
            ip.payload + ip.checksum_offset(),
            pseudo_header,
        );
        let tag = self.tags.first_chunk().copied().filter(|_| strip);
        let stripped = packet.drain(12..12 + tag.map_or(0, |_| 4)).len();
        let mut message = vec![0; HEADER_BYTES];
        Offload {
            flags: NEEDS_CHECKSUM,
            run: match (run, self.tcp, self.ipv6) {
                (false, ..) => RUN_NONE,
                (_, false, _) => RUN_UDP,
                (_, _, false) => RUN_TCP_IPV4,
                _ => RUN_TCP_IPV6,
            },
            header_bytes: 0,
            segment_bytes: self.step,
            checksum_start: ip.payload - stripped,
            checksum_offset: ip.checksum_offset(),
        }
        .write(&mut message);
        ([message, packet].concat(), tag)
    }
}

fn cut((mut message, tag): (Vec<u8>, Option<Tag>)) -> Option<Frames> {
    let mut frames = Vec::new();
    let result = wire_frames(&mut message, tag, &mut |frame| frames.push(frame.to_vec()));
    assert_eq!(result.is_none(), frames.is_empty());
    result.map(|()| frames)
}

fn merge(frames: &Frames, merging: Merging) -> Frames {
    let mut outbox = Outbox::new(merging);
    for frame in frames {
        if !outbox.merge(frame) {
            outbox.push(frame);
        }
    }
    outbox.finish().map(|m| m.data.to_vec()).collect()
}

fn seeded(cases: u64, check: impl Fn(Flow, &mut StdRng) -> bool) {
    for seed in 0..cases {
        let mut rng = StdRng::seed_from_u64(seed);
        assert!(check(Flow::random(&mut rng), &mut rng), "seed {seed}");
    }
}

#[test]
fn a_run_is_cut_into_the_frames_that_a_host_would_have_sent() {
    seeded(600, |mut flow, rng| {
        flow.vxlan = rng.random_ratio(1, 4);
        cut(flow.message(true, rng.random())) == Some(flow.frames())
    });
}

#[test]
fn a_run_with_finished_checksums_is_cut_too() {
    seeded(100, |flow, _| {
        let (mut message, _) = flow.message(true, false);
        message[0] = 0;
        message.splice(HEADER_BYTES.., flow.frame(0, &flow.data, true));
        cut((message, None)) == Some(flow.frames())
    });
}

#[test]
fn an_unfinished_checksum_is_finished() {
    seeded(200, |flow, rng| {
        cut(flow.message(false, rng.random())) == Some(vec![flow.frame(0, &flow.data, true)])
    });
}

#[test]
fn sctp_gets_its_crc() {
    let mut message = vec![0; HEADER_BYTES + 34 + 32];
    Offload {
        flags: NEEDS_CHECKSUM,
        checksum_start: 34,
        checksum_offset: 8,
        ..Offload::default()
    }
    .write(&mut message);
    // RFC 3720, B.4: 32 bytes of zeros.
    let frames = cut((message, None)).unwrap();
    assert_eq!(frames[0][42..46], [0xAA, 0x36, 0x91, 0x8A]);
}

#[test]
fn a_flow_merges_into_the_kernels_own_packet() {
    seeded(200, |flow, _| {
        let (frames, (mut expected, _)) = (flow.frames(), flow.message(true, false));
        let merged = merge(&frames, Merging::TcpAndUdp);
        expected[2..4].copy_from_slice(&((frames[0].len() - flow.step) as u16).to_ne_bytes());
        merged == [expected]
            && merge(&frames, Merging::Tcp).len() == if flow.tcp { 1 } else { frames.len() }
            && merge(&frames, Merging::Nothing).len() == frames.len()
    });
}

#[test]
fn merging_changes_no_frame_however_odd() {
    seeded(3000, |flow, rng| {
        let mut frames = flow.frames();
        frames.truncate(6);
        let at = rng.random_range(0..frames.len());
        let length = frames[at].len();
        let (byte, bit) = (rng.random_range(0..length.min(100)), rng.random_range(0..8));
        match rng.random_range(0..6) {
            0 => frames.insert(at, frames[at].clone()),
            1 => frames.swap(0, at),
            2 => frames[at].push(0),
            3 => frames[at].truncate(byte.max(14)),
            4 => frames[at][byte] ^= 1 << bit,
            _ => (frames.iter_mut().filter_map(|f| f.get_mut(byte))).for_each(|b| *b ^= 1 << bit),
        }
        let merged = merge(&frames, Merging::TcpAndUdp).into_iter();
        let again = merged.flat_map(|message| cut((message, None)).unwrap());
        again.eq(frames)
    });
}

#[test]
fn a_damaged_message_is_cut_or_refused_whole() {
    let refused = std::cell::Cell::new(0);
    seeded(5000, |mut flow, rng| {
        flow.data.truncate(300);
        flow.vxlan = rng.random();
        let (mut message, tag) = flow.message(rng.random(), rng.random());
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..message.len().min(130));
            message[at] = rng.random();
        }
        if rng.random_ratio(1, 8) {
            message.truncate(rng.random_range(0..130));
        }
        refused.update(|count| count + u32::from(cut((message, tag)).is_none()));
        true
    });
    assert!((250..4750).contains(&refused.get()));
}
