//! Statements signed with a TLS identity, which can be checked long after it has expired.

use std::path::Path;
use std::time::UNIX_EPOCH;

use rustls::SignatureScheme;
use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, KeyUsage};

use crate::certificate::Certificate;
use crate::files::File;
use crate::trust::Trust;
use crate::verifier::{ALGORITHMS, system_time};
use crate::{Credentials, Result};

pub struct Testimony {
    /// In DER, the witness's own first.
    pub certificates: Vec<Vec<u8>>,
    /// When they were read and found valid, in seconds since 1970.
    pub as_of: u64,
    /// As TLS numbers it.
    pub scheme: u16,
    pub signature: Vec<u8>,
}

/// Nothing that TLS signs starts with this much text.
fn signed_text(as_of: u64, statement: &str) -> String {
    format!(
        "The holder of this certificate states the following to qtrunk, as of {as_of}\n{statement}"
    )
}

impl Credentials {
    pub fn testify(&self, statement: &str) -> std::result::Result<Testimony, rustls::Error> {
        let identity = &self.current().identity;
        let as_of = identity.checked_at.duration_since(UNIX_EPOCH);
        let as_of = as_of.unwrap_or_default().as_secs();
        let schemes = ALGORITHMS.supported_schemes();
        let signer = identity.key.key.choose_scheme(&schemes);
        let signer = signer.ok_or(rustls::Error::General("no signature scheme".into()))?;
        Ok(Testimony {
            certificates: identity.key.cert.iter().map(|der| der.to_vec()).collect(),
            as_of,
            scheme: signer.scheme().into(),
            signature: signer.sign(signed_text(as_of, statement).as_bytes())?,
        })
    }
}

/// A file of CAs, or of the witnesses' own certificates.
pub struct Authority {
    trust: Trust,
    listed: Vec<Certificate>,
}

impl Authority {
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::read(path)?;
        Ok(Self {
            trust: Trust::parse_roots(&file)?,
            listed: file.certificates()?,
        })
    }

    /// Gives the certificate of the witness who made this statement.
    pub fn check<'a>(
        &self,
        testimony: &'a Testimony,
        statement: &str,
    ) -> std::result::Result<CertificateDer<'a>, String> {
        let chain = testimony.certificates.iter();
        let chain: Vec<_> = chain.map(|der| CertificateDer::from(&der[..])).collect();
        let (own, links) = chain.split_first().ok_or("there is no certificate")?;
        let certificate = Certificate::parse(own).map_err(|_| "the certificate is damaged")?;
        // The year 10000, short of where a time overflows.
        let as_of = std::time::Duration::from_secs(testimony.as_of.min(253_402_300_800));
        let as_of = UnixTime::since_unix_epoch(as_of);
        certificate.check_dates(system_time(as_of))?;
        if !self.listed.iter().any(|listed| listed.der == *own) {
            let verify = |usage| self.trust.verify(&certificate, links, usage, as_of);
            verify(KeyUsage::client_auth()).or_else(|_| verify(KeyUsage::server_auth()))?;
        }

        let text = signed_text(testimony.as_of, statement);
        let entity = EndEntityCert::try_from(own).map_err(|_| "the certificate is unusable")?;
        let scheme = SignatureScheme::from(testimony.scheme);
        let known = ALGORITHMS.mapping.iter().filter(|(s, _)| *s == scheme);
        let mut algorithms = known.flat_map(|(_, algorithms)| algorithms.iter());
        let signature = &testimony.signature;
        match algorithms.any(|&a| (entity.verify_signature(a, text.as_bytes(), signature)).is_ok())
        {
            true => Ok(own.clone()),
            false => Err(format!("{certificate} did not sign it")),
        }
    }
}
