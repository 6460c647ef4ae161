//! Follows changes to certificates, keys and revocation lists.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use qtrunk_tls::Credentials;
use tokio::signal::unix::Signal;
use tokio::time::{sleep, timeout};

use crate::agent::Agent;
use crate::log;

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// For changes that a file's times do not show, and for reads that failed.
const READ_INTERVAL: Duration = Duration::from_secs(10);

/// Each file's inode and time of change.
type Stamps = Vec<Option<(u64, i64, i64)>>;

/// After a change, connections that were checked against the earlier files are made anew.
pub async fn keep_fresh(agent: Arc<Agent>, mut hangup: Signal) {
    let mut known_faults = Vec::new();
    let mut read = Stamps::new();
    loop {
        tokio::select! {
            _ = hangup.recv() => known_faults.clear(),
            _ = timeout(READ_INTERVAL, await_change(&agent, &read)) => {}
        }
        read = stamps(&agent);
        let mut faults = Vec::new();
        let mut reload = |purpose: &str, credentials: &Credentials| {
            let changed = credentials.reload().unwrap_or_else(|error| {
                faults.push(format!("{purpose}: keeps its earlier TLS files: {error}"));
                false
            });
            if changed {
                log::say(format_args!("{purpose}: TLS files reloaded"));
            }
            changed
        };
        reload("kme", &agent.config.kme.credentials);
        if let Some(metrics) = &agent.config.metrics {
            reload("metrics", &metrics.credentials);
        }
        if (agent.config.api.as_ref()).is_some_and(|api| reload("api", &api.credentials)) {
            agent.api_reloaded.send_replace(());
        }
        for line in &agent.lines {
            if reload(
                &format!("line {}", line.config.name),
                &line.config.credentials,
            ) {
                line.renew_channel();
            }
        }
        let is_new = |fault: &&String| !known_faults.contains(*fault);
        faults.iter().filter(is_new).for_each(log::say);
        known_faults = faults;
    }
}

/// Returns once the files stand still again, so that a certificate is read with its own key.
async fn await_change(agent: &Agent, read: &Stamps) {
    let mut earlier = read.clone();
    loop {
        sleep(LOOK_INTERVAL).await;
        let now = stamps(agent);
        if now != *read && now == earlier {
            return;
        }
        earlier = now;
    }
}

fn stamps(agent: &Agent) -> Stamps {
    let config = &agent.config;
    let listeners = config.api.iter().chain(&config.metrics);
    let all = (listeners.map(|listener| &listener.credentials))
        .chain(agent.lines.iter().map(|line| &line.config.credentials))
        .chain([&config.kme.credentials]);
    all.map(Credentials::files)
        .flat_map(|files| {
            let always = [&files.certificate, &files.key, &files.ca];
            always.into_iter().chain(&files.crl)
        })
        .map(|path| {
            let file = path.metadata().ok()?;
            Some((file.ino(), file.ctime(), file.ctime_nsec()))
        })
        .collect()
}
