//! A client for key managers (KMEs) that speak ETSI GS QKD 014.
//!
//! One end of a link [draws](Client::draw) keys and sends their IDs to the other, which
//! [collects](Client::collect) them. Two duties need the peer, and so remain with the caller:
//!
//! - Collect at once, because the far copy may expire.
//! - Draw again only when the last batch is collected or abandoned, because on some KMEs a draw
//!   wipes the uncollected keys of the one before.

mod binding;
mod client;
mod error;
mod etsi014;
mod https;
mod key;
mod pace;
mod repeats;
mod settings;

pub use binding::Status;
pub use client::Client;
pub use error::{Error, Kind, Result};
pub use key::{InvalidKeyId, Key, KeyId};
pub use settings::{Method, Settings, SettingsError};

/// The most keys in one request.
pub const MAX_BATCH: usize = 128;
