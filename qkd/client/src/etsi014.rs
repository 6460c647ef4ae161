//! The binding of ETSI GS QKD 014 V1.1.1.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zeroize::{Zeroize, Zeroizing};

use crate::binding::{Binding, Cause, Rejection, Status};
use crate::https::{Reply, Request};
use crate::{Error, Key, KeyId, MAX_BATCH, Method, Result};

const BASE: &str = "/api/v1/keys";
const NOT_FOUND: &str = "one or more keys specified are not found on KME";
const EXCERPT_CHARS: usize = 160;
/// Longer than a UUID, and shorter than any usable key in base64 or hexadecimal.
const KEY_LIKE_CHARS: usize = 40;
const RESERVED: &AsciiSet = &(NON_ALPHANUMERIC.remove(b'-').remove(b'.'))
    .remove(b'_')
    .remove(b'~');

pub struct Etsi014 {
    /// Up to and including the peer's SAE ID.
    path: String,
    key_bits: u32,
    method: Method,
}

#[derive(Deserialize)]
struct Container {
    #[serde(alias = "Keys")] // as table 11 of the standard spells it
    keys: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "key_ID")]
    id: String,
    key: String,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.key.zeroize();
    }
}

impl Etsi014 {
    pub fn new(prefix: &str, peer_sae_id: &str, key_bits: u32, method: Method) -> Self {
        // Vendors' manuals give the URL with or without the standard's part.
        let prefix = prefix.strip_suffix(BASE).unwrap_or(prefix);
        let peer = utf8_percent_encode(peer_sae_id, RESERVED);
        Self {
            path: format!("{prefix}{BASE}/{peer}"),
            key_bits,
            method,
        }
    }

    fn request(&self, call: &str, body: Option<Value>) -> Request {
        Request {
            path: format!("{}/{call}", self.path),
            json: body.map(|body| body.to_string()),
        }
    }
}

impl Binding for Etsi014 {
    fn status(&self) -> Request {
        self.request("status", None)
    }

    fn draw(&self, count: usize) -> Request {
        let size = self.key_bits;
        match self.method {
            Method::Post => self.request("enc_keys", Some(json!({"number": count, "size": size}))),
            Method::Get => self.request(&format!("enc_keys?number={count}&size={size}"), None),
        }
    }

    fn collect(&self, ids: &[&KeyId]) -> Request {
        if self.method == Method::Get {
            let id = utf8_percent_encode(ids[0].as_str(), RESERVED);
            return self.request(&format!("dec_keys?key_ID={id}"), None);
        }
        let ids: Vec<Value> = (ids.iter().map(|id| json!({"key_ID": id.as_str()}))).collect();
        self.request("dec_keys", Some(json!({"key_IDs": ids})))
    }

    fn max_ids(&self) -> usize {
        match self.method {
            Method::Post => MAX_BATCH,
            Method::Get => 1,
        }
    }

    fn change_method(&mut self) -> bool {
        self.method = match self.method {
            Method::Post => Method::Get,
            Method::Get => Method::Post,
        };
        true
    }

    fn read_status(&self, body: &[u8]) -> Result<Status> {
        let status: Value = parse(body, "status")?;
        let text = |name: &str| status[name].as_str().map(excerpt);
        let count = |name: &str| status[name].as_u64().filter(|&count| count != 0);
        Ok(Status {
            source_kme_id: text("source_KME_ID"),
            target_kme_id: text("target_KME_ID"),
            own_sae_id: text("master_SAE_ID"),
            key_bits: count("key_size"),
            stored_keys: count("stored_key_count"),
            max_keys: count("max_key_count"),
            max_keys_per_request: count("max_key_per_request"),
        })
    }

    fn read_keys(&self, body: &[u8]) -> Result<Vec<Key>> {
        let container: Container = parse(body, "key container")?;
        container.keys.into_iter().map(decode).collect()
    }

    fn read_rejection(&self, reply: &Reply) -> Rejection {
        let json: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let whole = String::from_utf8_lossy(&reply.body);
        // The rest of a JSON body is left out, as it could hold the keys that were found.
        let text = match json.is_object() {
            true => (json["message"].as_str().or(json["detail"].as_str())).unwrap_or_default(),
            false => &whole,
        };
        let cause = match reply.status.as_u16() {
            400 if text.contains(NOT_FOUND) => Cause::NotFound,
            400 | 413 | 422 => Cause::BadRequest,
            404 => Cause::NotFound,
            405 | 501 => Cause::WrongMethod,
            429 | 503 => Cause::Busy,
            500.. => Cause::Broken,
            _ => Cause::Denied,
        };
        let message = match excerpt(&without_keys(text)).as_str() {
            "" => format!("the KME answered {}", reply.status),
            text => format!("the KME answered {}: {text}", reply.status),
        };
        Rejection { cause, message }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8], what: &str) -> Result<T> {
    // serde's own message would quote the value, which may be a key.
    serde_json::from_slice(body).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        Error::faulty(format!(
            "the KME's reply is no {what} (line {line}, column {column})"
        ))
    })
}

fn decode(mut entry: Entry) -> Result<Key> {
    let id = KeyId::new(std::mem::take(&mut entry.id))
        .map_err(|error| Error::faulty(format!("the KME gave a bad ID: {error}")))?;
    let mut bytes = Zeroizing::new(Vec::new());
    STANDARD_NO_PAD
        .decode_vec(entry.key.trim_end().trim_end_matches('='), &mut bytes)
        .map_err(|_| Error::faulty(format!("the KME's key {id} is not base64")))?;
    Ok(Key { id, bytes })
}

/// A KME's error may quote a key, and ours goes to logs and APIs.
fn without_keys(text: &str) -> String {
    let in_key = |c: char| c.is_ascii_alphanumeric() || "+/\\_-".contains(c);
    let pieces = text.split_inclusive(|c| !in_key(c));
    pieces
        .flat_map(|piece| match piece.trim_end_matches(|c| !in_key(c)).len() {
            length @ KEY_LIKE_CHARS.. => ["[left out]", &piece[length..]],
            _ => [piece, ""],
        })
        .collect()
}

/// The start of a foreign text, on one line.
fn excerpt(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let spaced = words
        .filter(|word| !word.is_empty())
        .flat_map(|word| std::iter::once(' ').chain(word.chars()));
    spaced.skip(1).take(EXCERPT_CHARS).collect()
}
