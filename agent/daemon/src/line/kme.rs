//! A line's requests to the key manager, one at a time, beside the key protocol.

use std::time::Instant;

use anyhow::{Result, anyhow};
use qtrunk_protocol::QkdKey;
use qtrunk_qkd::{Client, Key, KeyId, Kind};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Event;
use crate::config::{KmeConfig, LineConfig};
use crate::log::Throttled;

const _: () = assert!(qtrunk_protocol::limits::BATCH <= qtrunk_qkd::MAX_BATCH);

pub(super) enum Request {
    Draw(usize),
    Collect(Vec<String>),
}

pub(super) fn start(
    kme: &KmeConfig,
    line: &LineConfig,
    events: &UnboundedSender<Event>,
) -> Result<UnboundedSender<Request>> {
    let client = Client::new(&kme.settings, &kme.credentials, &line.peer_sae_id);
    let client = client.map_err(|error| anyhow!("sae_id: {}", error.cause))?;
    let (requests, inbox) = unbounded_channel();
    let log = Throttled::new(format!("line {}: key manager", line.name));
    tokio::spawn(serve(client, inbox, events.clone(), log));
    Ok(requests)
}

async fn serve(
    mut client: Client,
    mut inbox: UnboundedReceiver<Request>,
    events: UnboundedSender<Event>,
    mut log: Throttled,
) {
    while let Some(request) = inbox.recv().await {
        let start = Instant::now();
        let keys = fetch(&mut client, request, &mut log).await;
        let to_protocol = |Key { id, bytes }| QkdKey {
            id: id.as_str().into(),
            bytes,
        };
        let keys = keys.map(|keys| keys.into_iter().map(to_protocol).collect());
        let _ = events.send(Event::Fetched(keys, start.elapsed()));
    }
}

async fn fetch(
    client: &mut Client,
    request: Request,
    log: &mut Throttled,
) -> Result<Vec<Key>, String> {
    let keys = match request {
        Request::Draw(count) => client.draw(count).await,
        Request::Collect(ids) => {
            let ids: Result<Vec<_>, _> = ids.into_iter().map(KeyId::new).collect();
            let ids = ids.map_err(|error| error.to_string())?;
            client.collect(&ids).await
        }
    };
    keys.map_err(|error| {
        // Other failures show as the link's reason once they matter. This one always does.
        if error.kind == Kind::Faulty {
            log.say(format_args!("ALARM: {error}"));
        }
        error.to_string()
    })
}
