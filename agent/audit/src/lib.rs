//! The audit log (docs/audit.md): lines of JSON that are the leaves of an RFC 6962 Merkle tree,
//! whose head is signed after each batch.

mod folder;
mod format;
mod log;
pub mod merkle;
mod segment;
mod store;
mod verify;

pub use folder::LogFolder;
pub use format::{Checkpoint, ENTRY_BYTES, Head};
pub use log::{Health, Log};
pub use store::{DEFAULT_MAX_BYTES, LEAST_MAX_BYTES};
pub use verify::{Report, Verifier};
