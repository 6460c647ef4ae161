//! The lines of a log's files, and what is signed.

use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair,
    UnparsedPublicKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use qtrunk_tls::{Credentials, Testimony};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use crate::merkle::{Frontier, Hash};

pub const FORMAT: u64 = 1;
pub const ENTRY_BYTES: usize = 16 * 1024;
pub const HEAD_START: &[u8] = b"{\"head\":";

/// Made at random for each log, so that nothing signed for one counts in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogId(#[serde(with = "hex")] pub [u8; 16]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base64(Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        bytes.map(Self).map_err(D::Error::custom)
    }
}

/// The first line of a file: the tree of all earlier entries.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u64,
    pub log: LogId,
    pub size: u64,
    pub peaks: Vec<Hash>,
}

/// A key that signs heads, and a certificate's word for it. It lives only in its process's memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signer {
    key: Base64,
    certificates: Vec<Base64>,
    as_of: u64,
    scheme: u16,
    signature: Base64,
}

#[derive(Serialize, Deserialize)]
pub struct SignerEntry {
    pub n: u64,
    pub signer: Signer,
    pub time: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    /// The writer has dropped the entries before this one.
    pub first: u64,
    pub size: u64,
    pub root: Hash,
    pub time: String,
    signature: Base64,
}

#[derive(Serialize, Deserialize)]
pub struct HeadLine {
    pub head: Head,
}

/// An exported head, with all that is needed to check it.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub(crate) format: u64,
    pub(crate) log: LogId,
    pub head: Head,
    pub(crate) signer: Signer,
}

pub fn now() -> String {
    humantime::format_rfc3339_micros(SystemTime::now().max(UNIX_EPOCH)).to_string()
}

pub fn to_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are text")
}

/// Takes a line only in the one spelling that is written.
pub fn from_line<T: Serialize + DeserializeOwned>(line: &[u8]) -> Option<T> {
    let value = serde_json::from_slice(line).ok();
    value.filter(|value| to_line(value).as_bytes() == line)
}

/// Judges nothing else, because a later format may have other fields.
pub fn refuse_newer(json: &[u8]) -> Result<()> {
    let value = serde_json::from_slice::<Value>(json).unwrap_or_default();
    let format = value["format"].as_u64().unwrap_or(FORMAT);
    ensure!(
        format <= FORMAT,
        "has format {format}, which needs a newer qtrunk; this one reads {FORMAT}"
    );
    Ok(())
}

/// An entry's line from after its number. `fields` is an object.
pub fn entry_body(kind: &str, mut fields: Value) -> String {
    if let Some(fields) = fields.as_object_mut() {
        fields.retain(|name, _| !["n", "time", "kind"].contains(&name.as_str()));
    }
    let text = fields.to_string();
    let rest = text.strip_prefix("{\"").map(|rest| format!(",\"{rest}"));
    let (time, rest) = (now(), rest.as_deref().unwrap_or("}"));
    let body = escape(format!(
        "\"time\":\"{time}\",\"kind\":{}{rest}",
        json!(kind)
    ));
    if body.len() <= ENTRY_BYTES {
        return body;
    }
    let start = |text: &str, chars| String::from_iter(text.chars().take(chars));
    entry_body(&start(kind, 64), json!({"cut_short": start(&text, 2000)}))
}

/// JSON lets these through, but terminals obey them, and some readers end a line at them.
fn escape(json: String) -> String {
    if json.bytes().all(|byte| byte < 0x7F) {
        return json;
    }
    json.chars().fold(String::new(), |mut text, c| {
        match c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            true => write!(text, "\\u{:04x}", u32::from(c)).expect("a String takes any length"),
            false => text.push(c),
        }
        text
    })
}

fn statement(log: LogId, key: &[u8]) -> String {
    let (log, key) = (hex::encode(log.0), BASE64_STANDARD.encode(key));
    format!("qtrunk audit signer {FORMAT}\n{log}\n{key}\n")
}

impl Signer {
    pub fn generate(log: LogId, credentials: &Credentials) -> Result<(Self, EcdsaKeyPair)> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING)?;
        let key = pair.public_key().as_der()?.as_ref().to_vec();
        let testimony = credentials.testify(&statement(log, &key))?;
        let signer = Self {
            key: Base64(key),
            certificates: testimony.certificates.into_iter().map(Base64).collect(),
            as_of: testimony.as_of,
            scheme: testimony.scheme,
            signature: Base64(testimony.signature),
        };
        Ok((signer, pair))
    }

    /// With the statement that it has to be about.
    pub fn testimony(&self, log: LogId) -> (Testimony, String) {
        let testimony = Testimony {
            certificates: self.certificates.iter().map(|der| der.0.clone()).collect(),
            as_of: self.as_of,
            scheme: self.scheme,
            signature: self.signature.0.clone(),
        };
        (testimony, statement(log, &self.key.0))
    }

    pub fn has_signed(&self, log: LogId, head: &Head) -> bool {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.key.0);
        (key.verify(head.text(log).as_bytes(), &head.signature.0)).is_ok()
    }
}

impl Head {
    pub(crate) fn sign(
        log: LogId,
        first: u64,
        tree: &Frontier,
        key: &EcdsaKeyPair,
    ) -> Result<Self> {
        let mut head = Self {
            first,
            size: tree.size(),
            root: tree.root(),
            time: now(),
            signature: Base64(Vec::new()),
        };
        let signature = key.sign(&SystemRandom::new(), head.text(log).as_bytes())?;
        head.signature.0.extend(signature.as_ref());
        Ok(head)
    }

    fn text(&self, log: LogId) -> String {
        let (log, root) = (hex::encode(log.0), hex::encode(self.root.0));
        let (first, size, time) = (self.first, self.size, &self.time);
        format!("qtrunk audit head {FORMAT}\n{log}\n{first}\n{size}\n{root}\n{time}\n")
    }
}

impl Checkpoint {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        refuse_newer(json)?;
        serde_json::from_slice(json).context("is not a head from `qtrunk audit export`, in UTF-8")
    }
}
