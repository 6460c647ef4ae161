//! How the three calls look on the wire. Another edition of the standard is another binding.

use crate::https::{Reply, Request};
use crate::{Key, KeyId, Result};

/// What the KME says of itself. It is only a hint; `None` stands for absent or zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub source_kme_id: Option<String>,
    pub target_kme_id: Option<String>,
    /// The SAE that the KME takes us for.
    pub own_sae_id: Option<String>,
    pub key_bits: Option<u64>,
    pub stored_keys: Option<u64>,
    pub max_keys: Option<u64>,
    pub max_keys_per_request: Option<u64>,
}

/// What an error reply may mean. KMEs use few statuses for many causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Too many keys asked for, too few in the pool, or an unknown ID.
    BadRequest,
    NotFound,
    Busy,
    Broken,
    WrongMethod,
    Denied,
}

pub struct Rejection {
    pub cause: Cause,
    pub message: String,
}

pub trait Binding: Send + Sync {
    fn status(&self) -> Request;
    fn draw(&self, count: usize) -> Request;
    fn collect(&self, ids: &[&KeyId]) -> Request;
    /// The most IDs that [`Binding::collect`] can carry.
    fn max_ids(&self) -> usize;
    /// Moves to the binding's other HTTP method, if it has one.
    fn change_method(&mut self) -> bool;

    fn read_status(&self, body: &[u8]) -> Result<Status>;
    fn read_keys(&self, body: &[u8]) -> Result<Vec<Key>>;
    fn read_rejection(&self, reply: &Reply) -> Rejection;
}
