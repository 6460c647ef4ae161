//! Mutual TLS from the certificate files that operators have.
//!
//! [`Credentials`] hold one identity and one trust: the agent has a set each for its KME, its
//! peers and its controller. Verification cannot be switched off.

mod certificate;
mod explain;
mod files;
mod identity;
pub mod tcp;
mod trust;
mod verifier;
mod witness;

use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;
use std::{fmt, path::PathBuf};

use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, aws_lc_rs as provider};
use rustls::server::NoServerSessionStorage;
use rustls::{ClientConfig, ServerConfig, SupportedProtocolVersion};
use serde::Deserialize;

pub use certificate::{Fingerprint, has_name, names};
pub use explain::explain;
use files::Contents;
use identity::Identity;
use trust::Trust;
use verifier::ServerCheck;
pub use witness::{Authority, Testimony};

/// A file that cannot be used, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub cause: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Each file is PEM or DER.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Files {
    /// Our certificate, with any intermediates.
    pub certificate: PathBuf,
    /// Its RSA, ECDSA or Ed25519 key, unencrypted. This may be the same file.
    pub key: PathBuf,
    /// The CAs that vouch for the other end.
    pub ca: PathBuf,
    /// Revocation lists. If given, one must come from the issuer of the other end's certificate.
    pub crl: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// TLS 1.3 with X25519MLKEM768 and nothing else.
    PostQuantum,
    /// TLS 1.2 or 1.3; prefers X25519MLKEM768.
    Compatible,
}

impl Profile {
    fn provider(self) -> Arc<CryptoProvider> {
        let mut provider = provider::default_provider();
        if self == Self::PostQuantum {
            provider.kx_groups = vec![provider::kx_group::X25519MLKEM768];
        }
        Arc::new(provider)
    }

    fn versions(self) -> &'static [&'static SupportedProtocolVersion] {
        static TLS13_ONLY: &[&SupportedProtocolVersion] = &[&rustls::version::TLS13];
        match self {
            Self::PostQuantum => TLS13_ONLY,
            Self::Compatible => rustls::ALL_VERSIONS,
        }
    }
}

/// How a client knows the right server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    /// A certificate from the CA that carries this name; see [`has_name`].
    Name(String),
    /// Exactly this certificate, within its dates, whoever issued it.
    Pin(Fingerprint),
}

/// What one reading of the files gave.
struct Loaded {
    identity: Identity,
    trust: Trust,
    digest: Fingerprint,
}

impl Loaded {
    fn parse(contents: &Contents) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            identity: Identity::parse(&contents.certificate, &contents.key)?,
            trust: Trust::parse(&contents.ca, contents.crl.as_ref())?,
            digest: contents.digest(),
        }))
    }
}

/// Clones, and the configurations made from any of them, all follow [`Credentials::reload`].
#[derive(Clone)]
pub struct Credentials {
    files: Arc<Files>,
    loaded: Arc<RwLock<Arc<Loaded>>>,
}

impl Credentials {
    pub fn load(files: Files) -> Result<Self> {
        let loaded = Loaded::parse(&Contents::read(&files)?)?;
        Ok(Self {
            files: Arc::new(files),
            loaded: Arc::new(RwLock::new(loaded)),
        })
    }

    /// Reads the files again for new connections, and says whether they had changed.
    ///
    /// On an error, such as a new key beside the old certificate, the old ones stay in use.
    pub fn reload(&self) -> Result<bool> {
        let contents = Contents::read(&self.files)?;
        if contents.digest() == self.version() {
            return Ok(false);
        }
        let loaded = Loaded::parse(&contents)?;
        *self.loaded.write().unwrap_or_else(PoisonError::into_inner) = loaded;
        Ok(true)
    }

    /// Changes with each reload, so that holders of long connections know to renew them.
    pub fn version(&self) -> Fingerprint {
        self.current().digest
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    /// The names in our own certificate.
    pub fn names(&self) -> Vec<String> {
        names(&self.current().identity.key.cert[0])
    }

    /// Whether others would accept our own certificate for this name.
    pub fn has_name(&self, name: &str) -> bool {
        has_name(&self.current().identity.key.cert[0], name)
    }

    /// When the first of our chain, the CA and the revocation lists runs out.
    pub fn expiry(&self) -> SystemTime {
        let loaded = self.current();
        loaded.identity.expiry.min(loaded.trust.expiry)
    }

    /// The server name given when connecting is only sent as SNI; `expect` decides.
    pub fn client_config(&self, profile: Profile, expect: Expect) -> ClientConfig {
        let check = ServerCheck {
            credentials: self.clone(),
            expect,
        };
        let mut config = ClientConfig::builder_with_provider(profile.provider())
            .with_protocol_versions(profile.versions())
            .expect("the provider has suites for each version")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(check))
            .with_client_cert_resolver(Arc::new(self.clone()));
        // A resumed session would outlive a revocation.
        config.resumption = Resumption::disabled();
        config
    }

    /// Demands a certificate from the CA. The caller authorises its name, with [`has_name`].
    pub fn server_config(&self, profile: Profile) -> ServerConfig {
        let mut config = ServerConfig::builder_with_provider(profile.provider())
            .with_protocol_versions(profile.versions())
            .expect("the provider has suites for each version")
            .with_client_cert_verifier(Arc::new(self.clone()))
            .with_cert_resolver(Arc::new(self.clone()));
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        config
    }

    fn current(&self) -> Arc<Loaded> {
        Arc::clone(&self.loaded.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Credentials").field(&self.files).finish()
    }
}
