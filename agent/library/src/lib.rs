//! Verifies signed cipher modules, and keeps those that an agent has accepted.
//!
//! A module is three byte strings: a manifest, a signature over its exact bytes, and the image
//! whose digest the manifest holds. Nothing in a manifest is read before its signature verifies.

mod files;
mod library;
mod signer;
mod state;
mod verify;

use std::io;
use std::path::PathBuf;

use qtrunk_engine::{Manifest, Target};

pub use files::module_folders;
pub use library::Library;
pub use signer::Signer;

pub const MAX_MANIFEST_BYTES: usize = 64 << 10;
pub const MAX_SIGNATURE_BYTES: usize = 4 << 10;
pub const MAX_IMAGE_BYTES: usize = 64 << 20;
/// How many modules an agent keeps, counting each version and target.
pub const MAX_MODULES: usize = 64;

/// A module that has just been verified.
pub struct Module {
    pub manifest: Manifest,
    pub image: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the module is unsigned")]
    Unsigned,
    #[error(
        "the module is from another signer, {0}, whom this agent's configuration does not name"
    )]
    OtherSigner(String),
    #[error("the manifest was altered: its signature does not match")]
    AlteredManifest,
    #[error("the image of module {0} was altered: its digest is not the manifest's")]
    AlteredImage(String),
    #[error("the image of module {module} is truncated: {got} of {expected} bytes")]
    Truncated {
        module: String,
        got: usize,
        expected: u64,
    },
    #[error(
        "module {module} was built for another shell, {} on {}; this one is {} on {}",
        built.shell, built.board, ours.shell, ours.board
    )]
    OtherShell {
        module: String,
        built: Box<Target>,
        ours: Box<Target>,
    },
    #[error("version {version} of module {module} is older than version {floor}, already accepted")]
    Older {
        module: String,
        version: u32,
        floor: u32,
    },
    #[error("{what} has format {found}, but this release reads format {known}")]
    Format {
        what: String,
        found: u32,
        known: u32,
    },
    #[error("{what} is malformed: {reason}")]
    Malformed { what: String, reason: String },
    #[error("{what} is larger than the limit of {limit} bytes")]
    TooLarge { what: String, limit: usize },
    #[error("this agent already keeps {MAX_MODULES} modules, which is its limit")]
    Full,
    #[error("the stored copy of module {module} is unusable; send it again: {cause}")]
    Stored { module: String, cause: Box<Error> },
    #[error("{}: {reason}", path.display())]
    SignerFile { path: PathBuf, reason: &'static str },
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    /// Whether a module is at fault, and not this machine's files.
    pub fn is_refusal(&self) -> bool {
        !matches!(
            self,
            Self::Full | Self::Stored { .. } | Self::SignerFile { .. } | Self::Io { .. }
        )
    }
}

pub type Result<T> = std::result::Result<T, Error>;
