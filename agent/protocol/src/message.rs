//! What the two ends say to each other. No message holds a key.

use std::time::Duration;

use qtrunk_engine::Number;
use serde::{Deserialize, Serialize};

use crate::derive::Proof;
use crate::{Condition, Failure, Link, Preparation};

/// The order of variants and fields is the wire format: a change needs a new [`Message::ALPN`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// The first message from each end of a channel.
    Hello(Box<Hello>),
    /// The last, with the reason.
    Closing(String),
    /// This end has been zeroized, or resumed.
    Zeroized(bool),
    /// The receiver is out of numbers, and asks which ones the sender still needs. It names the
    /// one under which its latest cell verified.
    Recall(Option<WireNumber>),
    Needed([bool; 4]),

    // From the leader.
    Collect {
        serial: u64,
        ids: Vec<String>,
    },
    /// Check these settings, and load their cipher. `standing` ones are in force at the leader.
    Prepare {
        serial: u64,
        link: Link,
        standing: bool,
    },
    Commit,
    Abandon,
    Delete,
    Offer(Offer),
    Condition(Condition),

    // From the follower.
    Collected {
        serial: u64,
        ids: Result<Vec<String>, String>,
    },
    Prepared {
        serial: u64,
        result: Result<Preparation, Failure>,
    },
    Accept(Accept),
    Reject {
        counter: u64,
        cause: Rejection,
    },
    Worn(Wear),
}

impl Message {
    /// Names this version of the protocol in the TLS handshake.
    pub const ALPN: &[u8] = b"qtrunk-peer/1";

    pub fn encode_into(&self, bytes: &mut Vec<u8>) {
        *bytes = postcard::to_extend(self, std::mem::take(bytes)).expect("a Vec takes any length");
    }

    pub fn decode(bytes: &[u8]) -> postcard::Result<Self> {
        postcard::from_bytes(bytes)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hello {
    pub link: Option<Link>,
    /// The link's cipher is loaded and tested.
    pub ready: bool,
    pub zeroized: bool,
    /// The number that this end's engine sends with.
    pub sending: Option<WireNumber>,
    /// The leader's proof for that key, unless it is from before a restart.
    pub generation: Option<Proof>,
    /// The QKD key in use, and its age.
    pub current: Option<(String, Duration)>,
    pub stock: Vec<String>,
}

/// What a pair of traffic keys is derived from, besides the TLS exporter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    Fresh(String),
    /// The QKD key in use.
    Current(String),
    ExporterOnly,
}

impl Source {
    pub(crate) fn key_id(&self) -> Option<&str> {
        match self {
            Self::Fresh(id) | Self::Current(id) => Some(id),
            Self::ExporterOnly => None,
        }
    }
}

/// "I derived these keys, and receive under `number`."
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// Grows with each offer on a channel.
    pub counter: u64,
    pub source: Source,
    /// The keys are for the prepared settings, which are not yet committed.
    pub changes_cipher: bool,
    pub number: WireNumber,
    pub proof: Proof,
}

/// "I derived the same, receive under `number`, and send under yours."
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accept {
    pub counter: u64,
    pub number: WireNumber,
    pub proof: Proof,
    pub switch_time: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    UnknownKey,
    WrongProof,
}

/// Why an end wants a new traffic key, from the least to the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Wear {
    Bytes,
    PacketNumbers,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8", into = "u8")]
pub struct WireNumber(pub Number);

impl TryFrom<u8> for WireNumber {
    type Error = &'static str;

    fn try_from(value: u8) -> Result<Self, Self::Error> {
        let number = Number::new(value.into());
        number.map(Self).ok_or("no such association number")
    }
}

impl From<WireNumber> for u8 {
    fn from(number: WireNumber) -> Self {
        number.0.index() as u8
    }
}
