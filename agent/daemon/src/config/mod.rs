//! The configuration, checked, with the files that it names read. Each error names its field.

mod file;
mod line;

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use qtrunk_audit::{DEFAULT_MAX_BYTES, LEAST_MAX_BYTES};
use qtrunk_library::Signer;
use qtrunk_protocol::{Policy, check_name};
use qtrunk_tls::{Credentials, Files};

pub use file::LinkRequest;
use file::{Document, TLS_FIELDS, TlsFiles};
pub use line::{EngineConfig, LineConfig, Reach};

const MAX_LINES: usize = 64;

pub struct Config {
    pub name: String,
    pub state_dir: PathBuf,
    pub api: Option<ApiConfig>,
    pub metrics: Option<ApiConfig>,
    pub kme: KmeConfig,
    pub signers: Vec<Signer>,
    pub library_folders: Vec<PathBuf>,
    pub policy: Policy,
    /// The audit log's limit, unless it is off.
    pub audit_bytes: Option<u64>,
    /// The file's SHA-256.
    pub digest: String,
    pub lines: Vec<Arc<LineConfig>>,
}

pub struct ApiConfig {
    pub listen: SocketAddr,
    pub clients: Vec<String>,
    pub credentials: Credentials,
}

#[derive(Clone)]
pub struct KmeConfig {
    pub sae_id: String,
    pub settings: qtrunk_qkd::Settings,
    pub credentials: Credentials,
}

/// What the tables of one file share.
struct Scope<'a> {
    folder: &'a Path,
    name: &'a str,
    tls: TlsFiles<'a>,
    policy: &'a Policy,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let config = Document::read(path).and_then(|document| Self::new(document, folder));
        config.with_context(|| path.display().to_string())
    }

    /// Each set of TLS files, and the table that it serves.
    pub fn credentials(&self) -> impl Iterator<Item = (String, &Credentials)> {
        let servers = [("api", &self.api), ("metrics", &self.metrics)].into_iter();
        let api = servers
            .filter_map(|(table, server)| Some((table.into(), &server.as_ref()?.credentials)));
        let lines = self.lines.iter();
        let peers = lines.map(|line| (format!("line {}", line.name), &line.credentials));
        api.chain([("kme".into(), &self.kme.credentials)])
            .chain(peers)
    }

    fn new(mut document: Document, folder: &Path) -> Result<Self> {
        let policy = &mut document.policy;
        let ciphers = (policy.ciphers.iter_mut().flatten()).chain(&mut policy.allow_unprotected);
        ciphers.for_each(|name| name.make_ascii_lowercase());
        check_name("name", &document.name)?;
        let state_dir = &document.state_dir;
        ensure!(!state_dir.as_os_str().is_empty(), "state_dir: is empty");
        let count = document.line.len();
        ensure!(
            (1..=MAX_LINES).contains(&count),
            "line: give 1 to {MAX_LINES} [[line]] tables, not {count}"
        );
        let scope = Scope {
            folder,
            name: &document.name,
            tls: (document.tls.as_ref()).map_or([None; 4], file::Tls::tls_files),
            policy: &document.policy,
        };

        let server = |table, given: Option<_>| given.map(|api| scope.api(table, api)).transpose();
        let api = server("api", document.api)?;
        let metrics = server("metrics", document.metrics)?;
        let kme = scope.kme(document.kme)?;
        let mut lines: Vec<Arc<LineConfig>> = Vec::new();
        for (index, line) in document.line.into_iter().enumerate() {
            let field = format!("line[{index}]");
            let line = LineConfig::new(line, &field, &scope)?;
            line.check_against(&lines)?;
            lines.push(line.into());
        }
        let mut signers = Vec::new();
        for path in &document.library.signers {
            signers.extend(Signer::read(&folder.join(path)).context("library.signers")?);
        }
        let folders = document.library.folders.iter();
        let library_folders: Vec<_> = folders.map(|path| folder.join(path)).collect();
        for path in &library_folders {
            let shown = path.display();
            ensure!(path.is_dir(), "library.folders: {shown} is not a folder");
        }
        let file::Audit { enabled, max_mib } = document.audit;
        let audit_bytes = max_mib.map_or(DEFAULT_MAX_BYTES, |mib| u64::from(mib) << 20);
        ensure!(
            audit_bytes >= LEAST_MAX_BYTES,
            "audit.max_mib: must be at least 1"
        );
        Ok(Self {
            audit_bytes: enabled.unwrap_or(true).then_some(audit_bytes),
            digest: document.digest,
            state_dir: folder.join(state_dir),
            api,
            metrics,
            kme,
            signers,
            library_folders,
            lines,
            name: document.name,
            policy: document.policy,
        })
    }
}

impl Scope<'_> {
    fn api(&self, table: &str, api: file::Api) -> Result<ApiConfig> {
        ensure!(
            !api.clients.is_empty(),
            "{table}.clients: name at least one"
        );
        Ok(ApiConfig {
            credentials: self.credentials(table, api.tls_files())?,
            listen: api.listen,
            clients: api.clients,
        })
    }

    fn kme(&self, kme: file::Kme) -> Result<KmeConfig> {
        let credentials = self.credentials("kme", kme.tls_files())?;
        let settings = qtrunk_qkd::Settings {
            url: kme.url,
            name: kme.server_name,
            pin: kme.pin,
            method: kme.method,
            key_bits: kme.key_bits,
            timeout_s: kme.timeout_s,
        };
        settings.check().map_err(|error| anyhow!("kme.{error}"))?;
        Ok(KmeConfig {
            sae_id: kme.sae_id.unwrap_or_else(|| self.name.into()),
            settings,
            credentials,
        })
    }

    fn credentials(&self, table: &str, own: TlsFiles<'_>) -> Result<Credentials> {
        let mut shared = self.tls;
        // A revocation list belongs to its CA.
        if own[2].is_some() {
            shared[3] = None;
        }
        let path = |index: usize| own[index].or(shared[index]).map(|p| self.folder.join(p));
        let required = |index: usize| {
            let field = TLS_FIELDS[index];
            path(index).with_context(|| format!("tls.{field}: is missing, and [{table}] has none"))
        };
        let files = Files {
            certificate: required(0)?,
            key: required(1)?,
            ca: required(2)?,
            crl: path(3),
        };
        Credentials::load(files).map_err(|error| {
            let culprit = |&index: &usize| path(index).as_ref() == Some(&error.path);
            let index = (0..TLS_FIELDS.len()).find(culprit).unwrap_or(0);
            let table = if own[index].is_some() { table } else { "tls" };
            anyhow!("{table}.{}: {error}", TLS_FIELDS[index])
        })
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, url) = (&self.name, &self.kme.settings.url);
        write!(f, "agent {name}, with keys from {url}")?;
        if let Some(ApiConfig {
            listen, clients, ..
        }) = &self.api
        {
            write!(f, "\nAPI on {listen}, for {}", clients.join(", "))?;
        }
        self.lines.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}
