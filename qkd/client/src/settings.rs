//! Where the KME is, and how to speak to it.

use std::time::Duration;

use hyper::Uri;
use qtrunk_tls::{Expect, Fingerprint};
use rustls::pki_types::ServerName;
use serde::Deserialize;

use crate::Key;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// `https://host:port`, with any prefix that comes before `/api/v1/keys`.
    pub url: String,
    /// The name in the KME's certificate, if that is not the URL's host.
    pub name: Option<String>,
    /// The fingerprint of the KME's certificate, in place of a CA and a name.
    pub pin: Option<Fingerprint>,
    #[serde(default)]
    pub method: Method,
    /// The size to ask for, 256 unless given.
    pub key_bits: Option<u32>,
    /// The limit for one request, connecting included; 5 unless given.
    pub timeout_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    /// POST, or GET if the KME answers that it does not allow POST.
    #[default]
    #[serde(alias = "POST")]
    Post,
    #[serde(alias = "GET")]
    Get,
}

#[derive(Debug, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct SettingsError {
    pub field: &'static str,
    pub cause: &'static str,
}

pub(crate) struct Endpoint {
    pub host: ServerName<'static>,
    pub port: u16,
    pub authority: String,
    pub prefix: String,
    pub expect: Expect,
    pub timeout: Duration,
}

pub(crate) fn invalid(field: &'static str, cause: &'static str) -> SettingsError {
    SettingsError { field, cause }
}

impl Settings {
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            name: None,
            pin: None,
            method: Method::default(),
            key_bits: None,
            timeout_s: None,
        }
    }

    /// Finds what [`crate::Client::new`] would refuse.
    pub fn check(&self) -> Result<(), SettingsError> {
        self.key_bits()?;
        self.endpoint().map(drop)
    }

    pub(crate) fn key_bits(&self) -> Result<u32, SettingsError> {
        let bits = self.key_bits.unwrap_or(256);
        let bytes = bits as usize / 8;
        if !bits.is_multiple_of(8) || !(Key::MIN_BYTES..=Key::MAX_BYTES).contains(&bytes) {
            let cause = "must be a multiple of 8 from 256 to 8192";
            return Err(invalid("key_bits", cause));
        }
        Ok(bits)
    }

    pub(crate) fn endpoint(&self) -> Result<Endpoint, SettingsError> {
        let malformed = || invalid("url", "must have the form https://host:port/prefix");
        let uri: Uri = self.url.trim().parse().map_err(|_| malformed())?;
        let authority = uri.authority().ok_or_else(malformed)?;
        if uri.scheme_str() != Some("https") || uri.query().is_some() {
            return Err(malformed());
        }
        let port = match authority.as_str().strip_prefix(authority.host()) {
            Some("") => 443,
            Some(_) => authority.port_u16().ok_or_else(malformed)?,
            None => return Err(malformed()),
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();

        let expect = match (&self.name, self.pin) {
            (Some(_), Some(_)) => return Err(invalid("pin", "give a name or a pin, not both")),
            (None, Some(pin)) => Expect::Pin(pin),
            (name, None) => Expect::Name(name.as_ref().unwrap_or(&host).clone()),
        };
        let timeout_s = self.timeout_s.unwrap_or(5.0);
        if !(0.01..=600.0).contains(&timeout_s) {
            return Err(invalid("timeout_s", "must be from 0.01 to 600"));
        }
        Ok(Endpoint {
            host: host.try_into().map_err(|_| malformed())?,
            port,
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').to_owned(),
            expect,
            timeout: Duration::from_secs_f64(timeout_s),
        })
    }
}
