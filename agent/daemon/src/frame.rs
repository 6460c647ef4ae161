//! What the peer channel carries. A frame is a kind, a length of three bytes, and that many bytes.

use std::io;

use qtrunk_protocol::Message;
use qtrunk_protocol::limits::MESSAGE_BYTES;

const HEADER_BYTES: usize = 4;
const MESSAGE: u8 = 0;
const ALIVE: u8 = 1;
const RENEW: u8 = 2;

pub enum Frame {
    Message(Message),
    /// Sent on a quiet channel, and by the follower to say that it has admitted the leader.
    Alive,
    /// The follower's certificates have changed, and it wants a new channel.
    Renew,
}

impl Frame {
    pub fn encode_into(&self, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.extend([0; HEADER_BYTES]);
        let kind = match self {
            Self::Message(message) => {
                message.encode_into(bytes);
                MESSAGE
            }
            Self::Alive => ALIVE,
            Self::Renew => RENEW,
        };
        let [_, a, b, c] = ((bytes.len() - start - HEADER_BYTES) as u32).to_be_bytes();
        bytes[start..][..HEADER_BYTES].copy_from_slice(&[kind, a, b, c]);
    }

    /// The first frame and its size, once it is whole.
    pub fn decode(bytes: &[u8]) -> io::Result<Option<(Self, usize)>> {
        let Some((&[kind, a, b, c], rest)) = bytes.split_first_chunk() else {
            return Ok(None);
        };
        let length = u32::from_be_bytes([0, a, b, c]) as usize;
        if length > MESSAGE_BYTES {
            return Err(io::Error::other("it sent an oversized message"));
        }
        let Some(body) = rest.get(..length) else {
            return Ok(None);
        };
        let frame = match kind {
            MESSAGE => Message::decode(body).ok().map(Self::Message),
            ALIVE => Some(Self::Alive),
            RENEW => Some(Self::Renew),
            _ => None,
        };
        let frame = frame.ok_or_else(|| io::Error::other("it sent a malformed message"))?;
        Ok(Some((frame, HEADER_BYTES + length)))
    }
}
