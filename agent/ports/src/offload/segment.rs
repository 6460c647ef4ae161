//! Does to a kernel packet what a network card would, to put it on a wire.

use super::headers::*;
use super::{HEADER_BYTES, Offload, RUN_ECN, RUN_NONE, RUN_TCP_IPV4, RUN_TCP_IPV6, RUN_UDP, Tag};

/// All headers of a run, a tunnel's included.
const MOST_HEADER_BYTES: usize = 512;
const SCTP_CHECKSUM: usize = 8;
const GRE_CHECKSUM: usize = 4;

/// Passes on the frames of a message, which it uses as scratch space. Returns `None`, having passed
/// on nothing, if the offload header does not fit the packet.
pub fn wire_frames(
    message: &mut [u8],
    tag: Option<Tag>,
    each: &mut impl FnMut(&[u8]),
) -> Option<()> {
    let mut offload = Offload::read(message.first_chunk()?);
    let mut start = HEADER_BYTES;
    if let Some(tag) = tag {
        let addresses = start..start + ADDRESS_BYTES;
        message.get(addresses.clone())?;
        start -= tag.len();
        message.copy_within(addresses, start);
        message[start + ADDRESS_BYTES..][..tag.len()].copy_from_slice(&tag);
        offload.checksum_start += tag.len();
    }
    let packet = &mut message[start..];
    if offload.run != RUN_NONE {
        return cut(packet, &offload, each);
    }
    if offload.needs_checksum() {
        finish_checksum(packet, offload.checksum_start, offload.checksum_offset)?;
    }
    each(packet);
    Some(())
}

fn finish_checksum(frame: &mut [u8], start: usize, offset: usize) -> Option<()> {
    static CRC32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
    let field = start + offset;
    if offset == SCTP_CHECKSUM {
        frame.get_mut(field..field + 4)?.fill(0);
        let checksum = CRC32C.checksum(&frame[start..]);
        frame[field..field + 4].copy_from_slice(&checksum.to_le_bytes());
    } else {
        let pseudo_header = get16(frame.get(field..field + 2)?, 0);
        put_checksum(frame, start, offset, pseudo_header.into());
    }
    Some(())
}

fn cut(packet: &mut [u8], offload: &Offload, each: &mut impl FnMut(&[u8])) -> Option<()> {
    let (ip, tunnel) = locate(packet, offload)?;
    let protocol = match offload.run & !RUN_ECN {
        RUN_TCP_IPV4 | RUN_TCP_IPV6 => TCP,
        RUN_UDP => UDP,
        _ => return None,
    };
    let (header_bytes, step) = (ip.data(packet)?, offload.segment_bytes);
    if ip.protocol != protocol || step == 0 {
        return None;
    }
    let mut headers = [0; MOST_HEADER_BYTES];
    let headers = headers.get_mut(..header_bytes)?;
    headers.copy_from_slice(&packet[..header_bytes]);
    let address_sum = match offload.needs_checksum() {
        // The kernel's own sum knows the final address behind a routing header.
        true => {
            let pseudo_header = get16(packet, ip.payload + ip.checksum_offset());
            u64::from(pseudo_header) + u64::from(!(ip.payload_bytes(packet) as u16))
        }
        false => ip.address_sum(packet),
    };

    let data_bytes = packet.len() - header_bytes;
    for (index, done) in (0..data_bytes.max(1)).step_by(step).enumerate() {
        // Each frame's headers overwrite the end of the frame before, so the data never moves.
        let end = data_bytes.min(done + step);
        let frame = &mut packet[done..header_bytes + end];
        frame[..header_bytes].copy_from_slice(headers);
        ip.resize(frame, index as u16);
        if protocol == TCP {
            let tcp = &mut frame[ip.payload..];
            let sequence = get32(tcp, TCP_SEQUENCE).wrapping_add(done as u32);
            tcp[TCP_SEQUENCE..][..4].copy_from_slice(&sequence.to_be_bytes());
            if end < data_bytes {
                tcp[TCP_FLAGS] &= !(TCP_FIN | TCP_PSH);
            }
            if index > 0 && offload.run & RUN_ECN != 0 {
                tcp[TCP_FLAGS] &= !TCP_CWR;
            }
        }
        let pseudo_header = address_sum + ip.payload_bytes(frame);
        put_checksum(frame, ip.payload, ip.checksum_offset(), pseudo_header);
        if let Some(tunnel) = &tunnel {
            refit_tunnel(tunnel, frame, index as u16);
        }
        each(frame);
    }
    Some(())
}

/// The packet to cut, and the tunnel's packet around it if there is one.
fn locate(packet: &[u8], offload: &Offload) -> Option<(Ip, Option<Ip>)> {
    let outer = Ip::of(packet)?;
    let transport = offload.checksum_start;
    if !offload.needs_checksum() || transport == outer.payload {
        return Some((outer, None));
    }
    // The header does not mention tunnels, but their inner packet ends where the outer one does.
    let inner = (outer.payload..transport.min(MOST_HEADER_BYTES))
        .filter_map(|start| Ip::at(packet, start))
        .find(|ip| ip.payload == transport)?;
    Some((inner, Some(outer)))
}

fn refit_tunnel(tunnel: &Ip, frame: &mut [u8], index: u16) {
    let start = tunnel.payload;
    tunnel.resize(frame, index);
    match tunnel.protocol {
        UDP if get16(frame, start + UDP_CHECKSUM) != 0 => {
            let pseudo_header = tunnel.address_sum(frame) + tunnel.payload_bytes(frame);
            put_checksum(frame, start, UDP_CHECKSUM, pseudo_header);
        }
        GRE if frame[start] & 0x80 != 0 => put_checksum(frame, start, GRE_CHECKSUM, 0),
        _ => {}
    }
}
