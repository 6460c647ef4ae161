//! Linux network devices and sockets as client ports and as the line.
//!
//! Nothing here blocks or allocates per frame. The kernel's offloads end at this crate's edge:
//! callers see only frames as a wire would carry them, without FCS.

mod batch;
mod client;
mod config;
mod device;
mod line;
mod offload;
mod sys;

pub use client::Client;
pub use config::{ClientConfig, Device, LineConfig};
pub use line::{LineReceiver, LineSender, open_line};
pub use sys::{Waker, wait};
