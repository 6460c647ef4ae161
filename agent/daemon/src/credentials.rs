//! Follows changes to certificates, keys and revocation lists.

use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::Signal;
use tokio::time::sleep;

use crate::agent::Agent;
use crate::log;

const CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// After a change, connections that were checked against the earlier files are made anew.
pub async fn keep_fresh(agent: Arc<Agent>, mut hangup: Signal) {
    let mut known_faults = Vec::new();
    loop {
        tokio::select! {
            _ = hangup.recv() => known_faults.clear(),
            () = sleep(CHECK_INTERVAL) => {}
        }
        let mut faults = Vec::new();
        let mut reload = |purpose: &str, credentials: &qtrunk_tls::Credentials| {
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
