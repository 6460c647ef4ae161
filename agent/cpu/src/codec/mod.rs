//! The line format (docs/line-format.md), with no socket, thread or clock.

mod cell;
mod cipher;
mod receiver;
mod sender;
mod unpacker;

pub use cipher::{Key, ciphers};
pub use receiver::{Place, ReceiveKeys, Receiver, Refusal};
pub use sender::{Cells, Rejection, Sender};
pub use unpacker::Unpacker;
