//! Ports as a configuration file names them.

use std::fmt;
use std::net::SocketAddr;

use qtrunk_engine::line::CLIENT_PORTS;
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Device {
    /// Made if it does not exist, and brought up.
    Tap(String),
    /// An existing Ethernet interface, all of whose frames are taken.
    Interface(String),
}

impl Device {
    pub fn name(&self) -> &str {
        let (Self::Tap(name) | Self::Interface(name)) = self;
        name
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tap(name) => write!(f, "tap {name:?}"),
            Self::Interface(name) => write!(f, "interface {name:?}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "ClientFields")]
pub struct ClientConfig {
    pub port: u8,
    pub device: Device,
    /// Whether runs of TCP or UDP frames may be exchanged with the kernel as one.
    pub offloads: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClientFields {
    port: u8,
    tap: Option<String>,
    interface: Option<String>,
    offloads: Option<bool>,
}

impl TryFrom<ClientFields> for ClientConfig {
    type Error = String;

    fn try_from(fields: ClientFields) -> Result<Self, String> {
        let port = fields.port;
        if usize::from(port) >= CLIENT_PORTS {
            return Err(format!("port is {port}, not 0 to {}", CLIENT_PORTS - 1));
        }
        let device = match (fields.tap, fields.interface) {
            (Some(name), None) => Device::Tap(name),
            (None, Some(name)) => Device::Interface(name),
            _ => return Err(format!("port {port} needs either `tap` or `interface`")),
        };
        Ok(Self {
            port,
            device,
            offloads: fields.offloads.unwrap_or(true),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "LineFields")]
pub enum LineConfig {
    /// Cells are frames on this interface.
    Ethernet { interface: String },
    /// Cells are datagrams. `peer` is HOST:PORT, and is resolved once.
    Udp { bind: SocketAddr, peer: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineFields {
    interface: Option<String>,
    bind: Option<SocketAddr>,
    peer: Option<String>,
}

impl TryFrom<LineFields> for LineConfig {
    type Error = &'static str;

    fn try_from(fields: LineFields) -> Result<Self, Self::Error> {
        match (fields.interface, fields.bind, fields.peer) {
            (Some(interface), None, None) => Ok(Self::Ethernet { interface }),
            (None, Some(bind), Some(peer)) => Ok(Self::Udp { bind, peer }),
            _ => Err("a line needs either `interface` (raw Ethernet) or `bind` and `peer` (UDP)"),
        }
    }
}
