//! One `[[line]]` of the configuration.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_engine::line::{self, CELL_LIMIT_BYTES};
use qtrunk_protocol::{Link, check_name};
use qtrunk_shell::card::window_path;
use qtrunk_tls::Credentials;

use super::Scope;
use super::file::{self, from_table};

pub struct LineConfig {
    /// Where it stands in the file, as errors name it.
    pub field: String,
    pub name: String,
    pub peer: String,
    pub peer_sae_id: String,
    pub reach: Reach,
    pub credentials: Credentials,
    pub cells: line::Settings,
    pub link_loss_forwarding: bool,
    pub engine: EngineConfig,
    pub link: Option<Link>,
}

pub enum Reach {
    /// A host and a port. This end leads.
    Connect(String),
    Listen(SocketAddr),
}

pub enum EngineConfig {
    Fpga { device: PathBuf },
    Rtl { socket: PathBuf },
    Cpu(qtrunk_cpu::Config),
}

impl EngineConfig {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Fpga { .. } => "fpga",
            Self::Rtl { .. } => "rtl",
            Self::Cpu(_) => "cpu",
        }
    }

    fn new(mut table: toml::Table, field: &str, scope: &Scope<'_>) -> Result<Self> {
        match table.remove("kind").as_ref().and_then(toml::Value::as_str) {
            Some("fpga") => {
                let file::Card { device } = from_table(field, table)?;
                let device = scope.folder.join(window_path(&device));
                Ok(Self::Fpga { device })
            }
            Some("rtl") => {
                let file::Board { socket } = from_table(field, table)?;
                let socket = scope.folder.join(socket);
                Ok(Self::Rtl { socket })
            }
            Some("cpu") => from_table(field, table).map(Self::Cpu),
            _ => bail!("{field}.kind: must be \"cpu\", \"fpga\" or \"rtl\""),
        }
    }
}

impl LineConfig {
    pub fn leads(&self) -> bool {
        matches!(self.reach, Reach::Connect(_))
    }

    pub(super) fn new(line: file::Line, field: &str, scope: &Scope<'_>) -> Result<Self> {
        let file::Line { name, peer, .. } = line;
        // It names the line's state file.
        let plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        ensure!(
            (1..=128).contains(&name.len()) && name.chars().all(plain),
            "{field}.name: must be 1 to 128 letters, digits, dots, dashes or underscores"
        );

        let table = format!("{field}.peer");
        check_name(&format!("{table}.name"), &peer.name)?;
        ensure!(
            !peer.name.eq_ignore_ascii_case(scope.name),
            "{table}.name: {} is this agent's own name",
            peer.name
        );
        let credentials = scope.credentials(&table, peer.tls_files())?;
        let reach = match (peer.connect, peer.listen) {
            (Some(address), None) => {
                let port = address
                    .rsplit_once(':')
                    .filter(|(host, _)| !host.is_empty());
                let port = port.and_then(|(_, port)| port.parse::<u16>().ok());
                ensure!(
                    port.is_some_and(|port| port > 0) && !address.contains(['/', ' ']),
                    "{table}.connect: must have the form host:port, not {address:?}"
                );
                Reach::Connect(address)
            }
            (None, Some(address)) => Reach::Listen(address),
            _ => bail!("{table}: give either `connect` or `listen`"),
        };
        let peer_sae_id = peer.sae_id.unwrap_or_else(|| peer.name.clone());
        check_name(&format!("{table}.sae_id"), &peer_sae_id)?;

        let (least, most) = CELL_LIMIT_BYTES.into_inner();
        let cell_limit = line.cell_limit.unwrap_or(most);
        ensure!(
            CELL_LIMIT_BYTES.contains(&cell_limit),
            "{field}.cell_limit: must be from {least} to {most}, not {cell_limit}"
        );
        let cells = line::Settings {
            source: address(line.address, scope.name, &peer.name)
                .with_context(|| format!("{field}.address"))?,
            destination: address(line.peer_address, &peer.name, scope.name)
                .with_context(|| format!("{field}.peer_address"))?,
            cell_limit,
        };

        let engine = EngineConfig::new(line.engine, &format!("{field}.engine"), scope)?;
        let link = line.link.map(Link::from);
        if let Some(link) = &link {
            ensure!(
                matches!(reach, Reach::Connect(_)),
                "{field}.link: belongs in the file of the end that connects, which is {}",
                peer.name
            );
            let checked = link.check();
            let checked = checked.and_then(|()| scope.policy.check(&link.settings, None));
            checked.map_err(|failure| anyhow!("{field}.link.{failure}"))?;
            let built_in = Vec::from_iter(qtrunk_cpu::codec::ciphers().iter().map(|c| &*c.name));
            let cipher = &*link.settings.cipher;
            ensure!(
                !matches!(engine, EngineConfig::Cpu(_)) || built_in.contains(&cipher),
                "{field}.link.cipher: the cpu engine has {}, not {cipher:?}",
                built_in.join(", ")
            );
        }
        Ok(Self {
            field: field.into(),
            name,
            peer: peer.name,
            peer_sae_id,
            reach,
            credentials,
            cells,
            link_loss_forwarding: line.link_loss_forwarding,
            engine,
            link,
        })
    }

    pub(super) fn check_against(&self, earlier: &[Arc<Self>]) -> Result<()> {
        for other in earlier {
            let same_board = matches!(
                (&self.engine, &other.engine),
                (EngineConfig::Rtl { socket: a }, EngineConfig::Rtl { socket: b }) if a == b
            );
            let same_card = matches!(
                (&self.engine, &other.engine),
                (EngineConfig::Fpga { device: a }, EngineConfig::Fpga { device: b }) if a == b
            );
            let same_link = matches!((&self.link, &other.link), (Some(a), Some(b)) if a.id == b.id);
            let shared = [
                (self.name == other.name, "name"),
                (same_board, "engine.socket"),
                (same_card, "engine.device"),
                (same_link, "link.id"),
            ];
            if let Some((_, what)) = shared.iter().find(|(same, _)| *same) {
                bail!("{}.{what}: is the same as in {}", self.field, other.field);
            }
        }
        Ok(())
    }
}

/// The Ethernet address of `owner`'s end: the one given, or a local one that both ends can work out.
fn address(given: Option<String>, owner: &str, other: &str) -> Result<[u8; 6]> {
    let mut address = [0; 6];
    if let Some(text) = given {
        let decoded = hex::decode_to_slice(text.replace([':', '-', '.'], ""), &mut address);
        ensure!(decoded.is_ok(), "must have the form 02:00:00:00:00:01");
    } else {
        let hash = digest(&SHA256, format!("{owner}\n{other}").as_bytes());
        address.copy_from_slice(&hash.as_ref()[..6]);
        address[0] = 0x02;
    }
    Ok(address)
}

impl fmt::Display for LineConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, engine, peer) = (&self.name, self.engine.kind(), &self.peer);
        write!(f, "line {name}: {engine} engine, ")?;
        match &self.reach {
            Reach::Connect(address) => write!(f, "leads {peer} at {address}")?,
            Reach::Listen(address) => write!(f, "follows {peer} on {address}")?,
        }
        match &self.link {
            Some(Link { id, settings }) => write!(f, ", link {id} with {}", settings.cipher),
            None => Ok(()),
        }
    }
}
