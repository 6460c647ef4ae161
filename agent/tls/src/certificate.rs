//! What a certificate says: its names, dates and key. Nothing here checks a signature.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer};
use serde::Deserialize;
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificateInner};
use x509_cert::der::{self, Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

/// The SHA-256 digest of a certificate, as `openssl x509 -fingerprint -sha256` prints it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Fingerprint(pub(crate) [u8; 32]);

impl Fingerprint {
    pub fn of(der: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, der).as_ref());
        Self(bytes)
    }
}

impl FromStr for Fingerprint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text.trim().replace(':', ""))
            .map(Self)
            .map_err(|_| "a pin is the certificate's SHA-256 fingerprint, 64 hexadecimal digits")
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The subject's common name, then its host names and IP addresses.
pub fn names(certificate: &CertificateDer<'_>) -> Vec<String> {
    Certificate::parse(certificate).map_or_else(|_| Vec::new(), |parsed| parsed.names())
}

/// Whether `name` is the certificate's common name, or a host or address that it is valid for.
pub fn has_name(certificate: &CertificateDer<'_>, name: &str) -> bool {
    let is_host = || {
        let host = ServerName::try_from(name).ok()?;
        let entity = webpki::EndEntityCert::try_from(certificate).ok()?;
        entity.verify_is_valid_for_subject_name(&host).ok()
    };
    is_host().is_some()
        || Certificate::parse(certificate)
            .is_ok_and(|parsed| parsed.common_name().as_deref() == Some(name))
}

pub(crate) struct Certificate {
    pub der: CertificateDer<'static>,
    pub public_key: SubjectPublicKeyInfoDer<'static>,
    // Devices' certificates often break RFC 5280's finer rules, hence the raw profile.
    parsed: CertificateInner<Raw>,
}

impl Certificate {
    pub fn parse(der: &CertificateDer<'_>) -> der::Result<Self> {
        let parsed = CertificateInner::<Raw>::from_der(der)?;
        let public_key = parsed.tbs_certificate().subject_public_key_info();
        Ok(Self {
            der: der.clone().into_owned(),
            public_key: public_key.to_der()?.into(),
            parsed,
        })
    }

    pub fn expiry(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + self.body().validity().not_after.to_unix_duration()
    }

    pub fn check_dates(&self, now: SystemTime) -> Result<(), String> {
        let validity = self.body().validity();
        if now > self.expiry() {
            Err(format!("{self} expired at {}", validity.not_after))
        } else if now < SystemTime::UNIX_EPOCH + validity.not_before.to_unix_duration() {
            let start = validity.not_before;
            Err(format!(
                "{self} is not valid before {start}; check the clock"
            ))
        } else {
            Ok(())
        }
    }

    pub fn names_as_issuer(&self, other: &Self) -> bool {
        self.body().issuer() == other.body().subject()
    }

    pub fn issuer(&self) -> String {
        self.body().issuer().to_string()
    }

    pub fn names(&self) -> Vec<String> {
        let alternatives = self.body().get_extension::<SubjectAltName>().ok().flatten();
        let hosts = alternatives
            .into_iter()
            .flat_map(|(_critical, names)| names.0)
            .filter_map(|name| match name {
                GeneralName::DnsName(host) => Some(host.to_string()),
                GeneralName::IpAddress(octets) => address(octets.as_bytes()),
                _ => None,
            });
        let mut names: Vec<String> = self.common_name().into_iter().chain(hosts).collect();
        names.dedup();
        names
    }

    fn common_name(&self) -> Option<String> {
        self.body().subject().common_name().ok()?.map(String::from)
    }

    fn body(&self) -> &TbsCertificateInner<Raw> {
        self.parsed.tbs_certificate()
    }
}

impl fmt::Display for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.names().into_iter().next().unwrap_or_default();
        write!(f, "the certificate {name:?}")
    }
}

fn address(octets: &[u8]) -> Option<String> {
    let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    let v6 = <[u8; 16]>::try_from(octets).map(IpAddr::from);
    v4.or(v6).ok().map(|address| address.to_string())
}
