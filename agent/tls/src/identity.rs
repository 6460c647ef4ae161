//! Our own certificate chain and key.

use std::sync::Arc;
use std::time::SystemTime;

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use zeroize::Zeroizing;

use crate::files::File;
use crate::{Credentials, Result};

pub struct Identity {
    pub key: Arc<CertifiedKey>,
    pub checked_at: SystemTime,
    pub expiry: SystemTime,
}

impl Identity {
    pub fn parse(certificate_file: &File, key_file: &File) -> Result<Self> {
        let mut chain = certificate_file.certificates()?;
        let key = any_supported_type(&Zeroizing::new(key_file.private_key()?)).map_err(|_| {
            key_file.error(
                "is not a key of a supported kind: RSA of 2,048 to 8,192 bits, \
                 ECDSA on P-256, P-384 or P-521, or Ed25519",
            )
        })?;

        // Bundles come in either order, but TLS wants our own certificate first.
        let own = chain
            .iter()
            .position(|certificate| key.public_key().as_ref() == Some(&certificate.public_key))
            .ok_or_else(|| {
                let certificate = certificate_file.path.display();
                key_file.error(format!("is not the key of the certificate {certificate}"))
            })?;
        chain[..=own].reverse();

        let checked_at = SystemTime::now();
        let mut expiry = chain[0].expiry();
        for certificate in &chain {
            certificate
                .check_dates(checked_at)
                .map_err(|cause| certificate_file.error(cause))?;
            expiry = expiry.min(certificate.expiry());
        }
        let chain = chain.into_iter().map(|certificate| certificate.der);
        Ok(Self {
            key: Arc::new(CertifiedKey::new(chain.collect(), key)),
            checked_at,
            expiry,
        })
    }
}

impl ResolvesClientCert for Credentials {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current().identity.key.clone())
    }

    fn has_certs(&self) -> bool {
        true
    }
}

impl ResolvesServerCert for Credentials {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current().identity.key.clone())
    }
}
