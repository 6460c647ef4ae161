//! The software engine: the FPGA's line format on a plain Linux server (docs/cpu-engine.md).

pub mod codec;
mod config;
mod engine;
mod inbound;
mod ports;
mod reorder;
mod shared;
mod traffic;
mod worker;

pub use config::Config;
pub use engine::CpuEngine;
pub use qtrunk_ports::{ClientConfig, Device, LineConfig};
