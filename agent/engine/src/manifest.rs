//! A built cipher module, as its `manifest.json` describes it.

use serde::{Deserialize, Serialize};

pub const MANIFEST_FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub format: u32,
    pub name: String,
    pub version: u32,
    /// What the module shows in the shell's identity register. Never zero.
    pub identity: u32,
    pub target: Target,
    pub image: Artifact,
    pub ciphers: Vec<Cipher>,
}

/// What a module must have been built for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// `sim` for the simulated board.
    pub board: String,
    /// The shell's build identity, as 16 hexadecimal digits.
    pub shell: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// A name in the manifest's own folder.
    pub file: String,
    pub bytes: u64,
    #[serde(with = "hex")]
    pub sha256: [u8; 32],
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cipher {
    pub name: String,
    /// What tells this cipher from the module's others, 0 to 15.
    pub variant: u8,
    pub key_bytes: usize,
    /// Zero for a cipher that protects nothing.
    pub strength_bits: u32,
    pub self_test: SelfTest,
}

/// A known answer, checked in both directions before a cipher gets a live key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelfTest {
    #[serde(with = "hex")]
    pub key: Vec<u8>,
    /// A cipher with a shorter nonce uses the first bytes.
    #[serde(with = "hex")]
    pub nonce: [u8; 16],
    #[serde(with = "hex")]
    pub associated_data: Vec<u8>,
    #[serde(with = "hex")]
    pub plaintext: Vec<u8>,
    #[serde(with = "hex")]
    pub ciphertext: Vec<u8>,
    #[serde(with = "hex")]
    pub tag: [u8; 16],
}
