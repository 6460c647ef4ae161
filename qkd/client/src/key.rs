//! Keys and their IDs.

use std::fmt;

use zeroize::Zeroizing;

pub struct Key {
    pub id: KeyId,
    /// 32 bytes or more: some KMEs ignore the size that was asked for.
    pub bytes: Zeroizing<Vec<u8>>,
}

impl Key {
    pub const MIN_BYTES: usize = 32;
    pub const MAX_BYTES: usize = 1024;
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Key").field(&self.id).finish_non_exhaustive()
    }
}

/// The KME's name for a key, unchanged. The standard says UUID, but not every KME does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KeyId(String);

#[derive(Debug, thiserror::Error)]
#[error(
    "a key ID must have 1 to {} bytes and no control character",
    KeyId::MAX_BYTES
)]
pub struct InvalidKeyId;

impl KeyId {
    pub const MAX_BYTES: usize = 128;

    pub fn new(text: String) -> Result<Self, InvalidKeyId> {
        if text.is_empty() || text.len() > Self::MAX_BYTES || text.contains(char::is_control) {
            return Err(InvalidKeyId);
        }
        Ok(Self(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
