//! The configuration file as it is written. `agent.example.toml` describes each field.

use std::fs::File;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_protocol::{Link, Policy, Settings};
use qtrunk_qkd::Method;
use qtrunk_tls::Fingerprint;
use serde::Deserialize;
use serde::de::DeserializeOwned;

const FORMAT: i64 = 1;
const MAX_BYTES: u64 = 1 << 20;

/// Declares a table that may name TLS files of its own. Flattening a shared struct into it would
/// let misspelt fields pass.
macro_rules! with_tls_files {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
            certificate: Option<PathBuf>,
            private_key: Option<PathBuf>,
            ca: Option<PathBuf>,
            crl: Option<PathBuf>,
        }

        impl $name {
            pub fn tls_files(&self) -> TlsFiles<'_> {
                [&self.certificate, &self.private_key, &self.ca, &self.crl].map(Option::as_deref)
            }
        }
    };
}

pub const TLS_FIELDS: [&str; 4] = ["certificate", "private_key", "ca", "crl"];
/// In the order of [`TLS_FIELDS`].
pub type TlsFiles<'a> = [Option<&'a Path>; 4];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    #[serde(rename = "format")]
    _format: i64,
    pub name: String,
    pub state_dir: PathBuf,
    pub tls: Option<Tls>,
    pub api: Option<Api>,
    pub metrics: Option<Api>,
    pub kme: Kme,
    #[serde(default)]
    pub library: Library,
    #[serde(default)]
    pub policy: Policy,
    #[serde(default)]
    pub audit: Audit,
    pub line: Vec<Line>,
    /// The file's SHA-256.
    #[serde(skip)]
    pub digest: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub enabled: Option<bool>,
    pub max_mib: Option<u32>,
}

with_tls_files!(Tls {});

with_tls_files!(Api {
    listen: SocketAddr,
    clients: Vec<String>,
});

with_tls_files!(Kme {
    url: String,
    sae_id: Option<String>,
    server_name: Option<String>,
    pin: Option<Fingerprint>,
    #[serde(default)]
    method: Method,
    key_bits: Option<u32>,
    timeout_s: Option<f64>,
});

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Library {
    pub signers: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub name: String,
    pub cell_limit: Option<usize>,
    #[serde(default)]
    pub link_loss_forwarding: bool,
    pub address: Option<String>,
    pub peer_address: Option<String>,
    pub peer: Peer,
    /// Its `kind` says how to read the rest.
    pub engine: toml::Table,
    pub link: Option<LinkRequest>,
}

with_tls_files!(Peer {
    name: String,
    sae_id: Option<String>,
    connect: Option<String>,
    listen: Option<SocketAddr>,
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    pub socket: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub device: PathBuf,
}

/// A link as a file or a caller gives it, with settings left out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest {
    pub id: String,
    pub cipher: Option<String>,
    pub rekey_interval_s: Option<f64>,
    pub rekey_bytes: Option<u64>,
    pub min_rekey_interval_s: Option<f64>,
    pub max_key_age_s: Option<f64>,
    pub continue_without_qkd: Option<bool>,
    pub min_strength_bits: Option<u32>,
}

impl From<LinkRequest> for Link {
    fn from(given: LinkRequest) -> Self {
        let usual = Settings::default();
        let settings = Settings {
            cipher: given.cipher.unwrap_or(usual.cipher).to_ascii_lowercase(),
            rekey_interval_s: given.rekey_interval_s.unwrap_or(usual.rekey_interval_s),
            rekey_bytes: given.rekey_bytes.unwrap_or(usual.rekey_bytes),
            min_rekey_interval_s: (given.min_rekey_interval_s)
                .unwrap_or(usual.min_rekey_interval_s),
            max_key_age_s: given.max_key_age_s.unwrap_or(usual.max_key_age_s),
            continue_without_qkd: (given.continue_without_qkd)
                .unwrap_or(usual.continue_without_qkd),
            min_strength_bits: given.min_strength_bits.unwrap_or(usual.min_strength_bits),
        };
        let id = given.id;
        Self { id, settings }
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)?
            .take(MAX_BYTES + 1)
            .read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_BYTES, "is larger than 1 MiB");
        let text = String::from_utf8(bytes).ok();
        let text = text.context("is not UTF-8 text; save it as UTF-8")?;

        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let start = error.span().map_or(0, |span| span.start);
            let before = &text[..text.floor_char_boundary(start)];
            let number = before.matches('\n').count();
            let line = text.lines().nth(number).unwrap_or_default().trim();
            let excerpt: String = line.chars().take(60).collect();
            let cause = match line.contains('\u{a0}') {
                true => "it holds a no-break space; type a plain one",
                false => error.message(),
            };
            anyhow!("line {} (`{excerpt}`): {cause}", number + 1)
        })?;
        // Before anything else, because a later format may have other fields.
        match table.get("format").map(toml::Value::as_integer) {
            Some(Some(FORMAT)) => Ok(Self {
                digest: hex::encode(digest(&SHA256, text.as_bytes())),
                ..from_table("", table)?
            }),
            Some(Some(later)) if later > FORMAT => {
                bail!("format: {later} needs a newer qtrunk-agent; this one reads {FORMAT}")
            }
            Some(_) => bail!("format: must be the number {FORMAT}, without quotes"),
            None => bail!("format: the file must begin with `format = {FORMAT}`"),
        }
    }
}

/// An error names the field, after `prefix`.
pub fn from_table<T: DeserializeOwned>(prefix: &str, table: toml::Table) -> Result<T> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let path = format!("{prefix}.{}", error.path());
        match path.trim_matches('.') {
            "" => anyhow!("{}", error.inner().message()),
            field => anyhow!("{field}: {}", error.inner().message()),
        }
    })
}
