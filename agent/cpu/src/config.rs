//! The engine's part of the agent's configuration file.

use qtrunk_ports::{ClientConfig, LineConfig};
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub line: LineConfig,
    #[serde(default)]
    pub clients: Vec<ClientConfig>,
    /// Numbered frames per second, in all, on the ports that have no client.
    #[serde(default)]
    pub traffic: u32,
}

impl Config {
    /// Finds what no single field shows.
    pub fn check(&self) -> Result<(), String> {
        for (at, client) in self.clients.iter().enumerate() {
            let (port, name) = (client.port, client.device.name());
            let earlier = &self.clients[..at];
            if earlier.iter().any(|other| other.port == port) {
                return Err(format!("clients: port {port} is listed twice"));
            }
            if earlier.iter().any(|other| other.device.name() == name) {
                return Err(format!("clients: {name:?} is on two ports"));
            }
            if matches!(&self.line, LineConfig::Ethernet { interface } if interface == name) {
                return Err(format!("clients: {name:?} is also the line"));
            }
        }
        Ok(())
    }
}
