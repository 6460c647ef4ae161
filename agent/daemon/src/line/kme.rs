//! A line's requests to the key manager, one at a time, beside the key protocol.

use std::time::Instant;

use anyhow::{Result, anyhow};
use qtrunk_protocol::QkdKey;
use qtrunk_qkd::{Client, InvalidKeyId, Key, KeyId, Kind};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::Event;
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
    events: &UnboundedSender<Event>,
) -> Result<UnboundedSender<Request>> {
    let (kme, peer, events) = (kme.clone(), line.peer_sae_id.clone(), events.clone());
    let new_client = move || Client::new(&kme.settings, &kme.credentials, &peer);
    let mut client = new_client().map_err(|error| anyhow!("sae_id: {}", error.cause))?;
    let mut log = Throttled::new(format!("line {}: key manager", line.name));
    let (requests, mut inbox) = unbounded_channel();
    tokio::spawn(async move {
        while let Some(request) = inbox.recv().await {
            let start = Instant::now();
            let keys = match request {
                Request::Draw(count) => outcome(client.draw(count).await, &mut log),
                Request::Collect(ids) => match key_ids(ids) {
                    Ok(ids) => outcome(client.collect(&ids).await, &mut log),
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

fn outcome(keys: qtrunk_qkd::Result<Vec<Key>>, log: &mut Throttled) -> Result<Vec<QkdKey>, String> {
    let keys = keys.map_err(|error| {
        // Other failures show as the link's reason once they matter. This one always does.
        if error.kind == Kind::Faulty {
            log.say(format_args!("ALARM: {error}"));
        }
        error.to_string()
    })?;
    let to_protocol = |Key { id, bytes }| QkdKey {
        id: id.as_str().into(),
        bytes,
    };
    Ok(keys.into_iter().map(to_protocol).collect())
}
