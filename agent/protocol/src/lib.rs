//! The key protocol of a link (docs/keys.md).
//!
//! An [`Endpoint`] is one end of a line. It has no socket, thread or clock: its [`Host`] supplies
//! them. Give it inputs, call [`Endpoint::advance`], and call that again at the time it returns.
//! The same inputs at the same times always have the same effects.

mod command;
pub mod derive;
mod end;
mod endpoint;
mod failure;
mod follower;
mod host;
mod leader;
pub mod limits;
mod loader;
mod message;
mod sender;
mod settings;
mod status;
mod stock;
mod table;

pub use command::Command;
pub use endpoint::{Endpoint, Options};
pub use failure::{Failure, FailureKind, one_line};
pub use host::{CipherInfo, Host, LoadError, Stored};
pub use message::Message;
pub use settings::{Link, Policy, Settings, check_name};
pub use status::{CipherChange, Condition, KeyCounters, Preparation, State, Status};
pub use stock::QkdKey;
