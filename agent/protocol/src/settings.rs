//! What a link is set to, and what an end's own file allows.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::limits::NAME_BYTES;
use crate::{CipherInfo, Failure, FailureKind};

const MONTH_S: f64 = 30.0 * 24.0 * 3600.0;
const DIAGNOSTIC_CIPHERS: [&str; 2] = ["xor", "plain"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub id: String,
    pub settings: Settings,
}

/// The API's `LinkSettings` describes each field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub cipher: String,
    pub rekey_interval_s: f64,
    pub rekey_bytes: u64,
    pub min_rekey_interval_s: f64,
    pub max_key_age_s: f64,
    pub continue_without_qkd: bool,
    pub min_strength_bits: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            cipher: "aes-256-gcm".into(),
            rekey_interval_s: 1.0,
            rekey_bytes: 0,
            min_rekey_interval_s: 0.0,
            max_key_age_s: 3600.0,
            continue_without_qkd: false,
            min_strength_bits: 0,
        }
    }
}

impl Settings {
    pub(crate) fn max_key_age(&self) -> Duration {
        Duration::from_secs_f64(self.max_key_age_s)
    }

    pub(crate) fn min_rekey_interval(&self) -> Duration {
        Duration::from_secs_f64(self.min_rekey_interval_s)
    }

    /// The time between rotations, which leaves half of a key's life to get the next.
    pub(crate) fn period(&self) -> Duration {
        let longest = self.max_key_age() / 2;
        if self.rekey_interval_s == 0.0 {
            return longest;
        }
        Duration::from_secs_f64(self.rekey_interval_s).min(longest)
    }
}

impl Link {
    /// The reason of a refusal begins with the field's name.
    pub fn check(&self) -> Result<(), Failure> {
        let settings = &self.settings;
        check_name("id", &self.id)?;
        check_name("cipher", &settings.cipher)?;
        check_range("max_key_age_s", settings.max_key_age_s, 1.0..=MONTH_S)?;
        if settings.rekey_interval_s != 0.0 {
            let range = 0.0001..=MONTH_S;
            check_range("rekey_interval_s", settings.rekey_interval_s, range)?;
        }
        let range = 0.0..=settings.max_key_age_s / 2.0;
        check_range("min_rekey_interval_s", settings.min_rekey_interval_s, range)
    }
}

pub fn check_name(field: &str, name: &str) -> Result<(), Failure> {
    if (1..=NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control) {
        return Ok(());
    }
    let reason = format!("{field}: must be 1 to {NAME_BYTES} bytes, without control characters");
    Err(Failure::new(FailureKind::Invalid, reason))
}

fn check_range(field: &str, value: f64, range: RangeInclusive<f64>) -> Result<(), Failure> {
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    let reason = format!("{field}: must be from {low} to {high}, not {value:?}");
    Err(Failure::new(FailureKind::Invalid, reason))
}

/// The limits that an end's configuration file puts on controllers and peers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Without a list, every cipher that protects something.
    pub ciphers: Option<Vec<String>>,
    /// Ciphers that protect nothing, and are allowed all the same.
    pub allow_unprotected: Vec<String>,
    pub continue_without_qkd: bool,
}

impl Policy {
    pub fn allows(&self, cipher: &str, info: Option<CipherInfo>) -> bool {
        self.objection(cipher, info).is_none()
    }

    fn objection(&self, cipher: &str, info: Option<CipherInfo>) -> Option<&'static str> {
        let listed = |names: &[String]| names.iter().any(|name| name == cipher);
        let unprotected = DIAGNOSTIC_CIPHERS.contains(&cipher)
            || info.is_some_and(|info| info.strength_bits == 0);
        if listed(&self.allow_unprotected) || self.ciphers.as_deref().is_some_and(listed) {
            None
        } else if unprotected {
            Some("it protects nothing, and is not in policy.allow_unprotected")
        } else {
            self.ciphers.as_ref().map(|_| "it is not in policy.ciphers")
        }
    }

    /// `info` is what this end knows of the cipher, if it has it.
    pub fn check(&self, settings: &Settings, info: Option<CipherInfo>) -> Result<(), Failure> {
        let Settings { cipher, .. } = settings;
        let minimum = settings.min_strength_bits;
        let reason = if let Some(objection) = self.objection(cipher, info) {
            format!("cipher: {cipher} is not allowed: {objection} in the agent's file")
        } else if settings.continue_without_qkd && !self.continue_without_qkd {
            "continue_without_qkd: not allowed by policy.continue_without_qkd in the agent's file"
                .into()
        } else if let Some(bits) = info.map(|info| info.strength_bits)
            && bits < minimum
        {
            format!("cipher: {cipher} has {bits} bits of strength; min_strength_bits is {minimum}")
        } else {
            return Ok(());
        };
        Err(Failure::new(FailureKind::Policy, reason))
    }
}
