//! Traffic keys and proofs, from a QKD key and the TLS exporter (docs/keys.md).

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::hkdf::{HKDF_SHA384, KeyType, Salt};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

/// The label under which both ends export [`Exporter`] from their TLS connection, with no context.
pub const EXPORTER_LABEL: &[u8] = b"EXPORTER-qtrunk-peer-1";

pub type Exporter = Zeroizing<[u8; 48]>;
pub type TrafficKey = Zeroizing<Vec<u8>>;

/// Shows that an end derived the same keys, and tells nothing of them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Proof(pub [u8; 32]);

impl PartialEq for Proof {
    fn eq(&self, other: &Self) -> bool {
        verify_slices_are_equal(&self.0, &other.0).is_ok()
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub link: &'a str,
    pub leader: &'a str,
    pub follower: &'a str,
    pub cipher: &'a str,
    pub key_bytes: usize,
    /// The QKD key's ID and bytes.
    pub qkd: Option<(&'a str, &'a [u8])>,
    pub counter: u64,
}

/// What one end sends with, and what it shows.
pub struct Share {
    pub key: TrafficKey,
    pub proof: Proof,
}

pub struct Derived {
    pub leader: Share,
    pub follower: Share,
}

struct Length(usize);

impl KeyType for Length {
    fn len(&self) -> usize {
        self.0
    }
}

pub fn derive(exporter: &Exporter, context: &Context<'_>) -> Derived {
    let (key_id, qkd_key) = context.qkd.unwrap_or_default();
    let secret = Salt::new(HKDF_SHA384, exporter.as_slice()).extract(qkd_key);
    // A certificate's host name matches in any letter case, so the ends may spell it differently.
    let [leader, follower] = [context.leader, context.follower].map(str::to_ascii_lowercase);
    let expand = |label: &str, output: &mut [u8]| {
        let fields: [&[u8]; 10] = [
            b"qtrunk 1",
            label.as_bytes(),
            context.link.as_bytes(),
            leader.as_bytes(),
            follower.as_bytes(),
            context.cipher.as_bytes(),
            &(context.key_bytes as u32).to_be_bytes(),
            key_id.as_bytes(),
            &[context.qkd.is_some().into()],
            &context.counter.to_be_bytes(),
        ];
        let mut info = Vec::with_capacity(256);
        for field in fields {
            info.extend((field.len() as u32).to_be_bytes());
            info.extend(field);
        }
        secret
            .expand(&[&info], Length(output.len()))
            .and_then(|material| material.fill(output))
            .expect("keys are far shorter than HKDF's limit");
    };
    let share = |key_label, proof_label| {
        let mut key = Zeroizing::new(vec![0; context.key_bytes]);
        let mut proof = Proof([0; 32]);
        expand(key_label, &mut key);
        expand(proof_label, &mut proof.0);
        Share { key, proof }
    };
    Derived {
        leader: share("leader to follower", "leader proof"),
        follower: share("follower to leader", "follower proof"),
    }
}
