//! A line's requests to the key manager, one at a time, beside the key protocol.

use std::time::Instant;

use anyhow::{Result, anyhow};
use qtrunk_protocol::QkdKey;
use qtrunk_qkd::{Client, InvalidKeyId, Key, KeyId, Kind};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Event;
use crate::audit::Audit;
use crate::config::{KmeConfig, LineConfig};
use crate::log::Throttled;

const _: () = assert!(qtrunk_protocol::limits::BATCH <= qtrunk_qkd::MAX_BATCH);

pub(super) enum Request {
    Draw(usize),
    Collect(Vec<String>),
    /// The buffers of the client's connection still hold its latest replies.
    Forget,
}

pub(super) fn start(
    kme: &KmeConfig,
    line: &LineConfig,
    audit: Audit,
    events: &UnboundedSender<Event>,
) -> Result<UnboundedSender<Request>> {
    let (kme, peer, events) = (kme.clone(), line.peer_sae_id.clone(), events.clone());
    let new_client = move || Client::new(&kme.settings, &kme.credentials, &peer);
    let mut client = new_client().map_err(|error| anyhow!("sae_id: {}", error.cause))?;
    let mut alarm = FaultAlarm {
        log: Throttled::new(format!("line {}: key manager", line.name)),
        audit,
        is_raised: false,
    };
    let (requests, mut inbox) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(request) = inbox.recv().await {
            let start = Instant::now();
            let keys = match request {
                Request::Draw(count) => outcome(client.draw(count).await, &mut alarm),
                Request::Collect(ids) => match key_ids(ids) {
                    Ok(ids) => outcome(client.collect(&ids).await, &mut alarm),
                    Err(error) => Err(error.to_string()),
                },
                Request::Forget => {
                    client = new_client().expect("the same settings made one before");
                    continue;
                }
            };
            let _ = events.send(Event::Fetched(keys, start.elapsed()));
        }
    });
    Ok(requests)
}

fn key_ids(ids: Vec<String>) -> Result<Vec<KeyId>, InvalidKeyId> {
    ids.into_iter().map(KeyId::new).collect()
}

/// Other failures show as the link's reason once they matter. A faulty key manager always does.
struct FaultAlarm {
    log: Throttled,
    audit: Audit,
    is_raised: bool,
}

impl FaultAlarm {
    fn set(&mut self, raised: bool, reason: &str) {
        if raised {
            self.log.say(format_args!("ALARM: {reason}"));
        }
        if std::mem::replace(&mut self.is_raised, raised) != raised {
            self.audit.alarm(None, "kme_faulty", raised, reason);
        }
    }
}

fn outcome(
    keys: qtrunk_qkd::Result<Vec<Key>>,
    alarm: &mut FaultAlarm,
) -> Result<Vec<QkdKey>, String> {
    let keys = keys.map_err(|error| {
        if error.kind == Kind::Faulty {
            alarm.set(true, &error.to_string());
        }
        error.to_string()
    })?;
    alarm.set(false, "");
    let to_protocol = |Key { id, bytes }| QkdKey {
        id: id.as_str().into(),
        bytes,
    };
    Ok(keys.into_iter().map(to_protocol).collect())
}
