//! Checks of the certificates and the key manager, which need no peer.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use qtrunk_qkd::{Client, Kind};
use qtrunk_tls::Credentials;

use super::finding::Finding;
use crate::config::{Config, KmeConfig, LineConfig};

const RENEW_WITHIN_DAYS: u64 = 30;

pub fn certificates(config: &Config) -> Vec<Finding> {
    let check = |(purpose, credentials): (String, &Credentials)| {
        // A key manager knows us by a name of its own.
        let name = (purpose != "kme").then_some(config.name.as_str());
        certificate(&format!("certificate for {purpose}"), credentials, name)
    };
    config.credentials().map(check).collect()
}

fn certificate(subject: &str, credentials: &Credentials, name: Option<&str>) -> Finding {
    let files = credentials.files();
    let names = credentials.names().join(", ");
    let left = credentials.expiry().duration_since(SystemTime::now());
    let days = left.unwrap_or_default().as_secs() / 86_400;
    let exposed = fs::metadata(&files.key).is_ok_and(|file| file.permissions().mode() & 0o007 != 0);

    if let Some(name) = name.filter(|name| !credentials.has_name(name)) {
        let text = format!("{} names {names}, not {name}", files.certificate.display());
        let advice = format!("Have it issued for {name}, or change `name` here and at the peer.");
        Finding::fail(subject, text, advice)
    } else if days < RENEW_WITHIN_DAYS {
        let text = format!("it, its CA or a revocation list ends in {days} days");
        let advice = "Replace the file before then; a running agent takes up the new one.";
        Finding::warn(subject, text, advice)
    } else if exposed {
        let text = format!("every user has access to {}", files.key.display());
        Finding::warn(subject, text, "Give it mode 600, and the agent as owner.")
    } else {
        Finding::ok(subject, format!("names {names}; good for {days} days"))
    }
}

pub fn key_client(kme: &KmeConfig, line: &LineConfig) -> Result<Client, String> {
    Client::new(&kme.settings, &kme.credentials, &line.peer_sae_id)
        .map_err(|error| error.to_string())
}

pub async fn key_manager(kme: &KmeConfig, line: &LineConfig) -> Finding {
    const SUBJECT: &str = "key manager";
    let status = match key_client(kme, line) {
        Ok(mut client) => client.status().await,
        Err(error) => return Finding::fail(SUBJECT, error, "Correct that setting."),
    };
    let status = match status {
        Ok(status) => status,
        Err(error) => return Finding::fail(SUBJECT, &error, advice(error.kind)),
    };
    if let Some(known_as) = status.own_sae_id.filter(|id| *id != kme.sae_id) {
        let text = format!("it knows this agent as {known_as}, not {}", kme.sae_id);
        let advice = format!("Set `sae_id` to {known_as} in [kme], and in the peer's [line.peer].");
        return Finding::warn(SUBJECT, text, advice);
    }
    let stored = (status.stored_keys).map_or("no count of".into(), |count| count.to_string());
    let text = format!("reports {stored} keys for {}", line.peer_sae_id);
    Finding::ok(SUBJECT, text)
}

pub fn advice(kind: Kind) -> &'static str {
    match kind {
        Kind::Unreachable => "Check `url` in [kme], the route and firewall, and that the KME runs.",
        Kind::Refused => {
            "Check the files in [kme], and that the KME knows this certificate and the peer's \
             `sae_id`. If its own certificate is for another name, set `server_name` or `pin`."
        }
        Kind::NoKeys => {
            "Check that the QKD link makes key, that the KME knows the peer's `sae_id`, and that \
             it allows the size in `key_bits`."
        }
        Kind::NotFound => {
            "Check that the two KMEs are partners, and that each [line.peer] has the other \
             agent's `sae_id`."
        }
        Kind::Faulty => "Do not use this KME until its vendor has explained that.",
    }
}
