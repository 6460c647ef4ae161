//! The agent's audit log (docs/audit.md), unless its file turns that off.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use qtrunk_audit::{Health, Log};
use serde_json::{Value, json};

use crate::config::Config;
use crate::log;

const LAST_WORDS_TIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Audit {
    log: Option<Arc<Log>>,
    /// The name of the line that its entries are about.
    line: Option<Arc<str>>,
}

impl Audit {
    pub fn open(config: &Config) -> Result<Self> {
        let open = |max_bytes| {
            let credentials = config.lines[0].credentials.clone();
            let say = |text: &str| log::say(format_args!("audit log: {text}"));
            Log::open(&config.state_dir.join("audit"), credentials, max_bytes, say)
        };
        let log = config.audit_bytes.map(open).transpose()?.map(Arc::new);
        let audit = Self { log, line: None };
        let version = env!("CARGO_PKG_VERSION");
        let start =
            json!({"agent": config.name, "version": version, "config_sha256": config.digest});
        audit.record("start", start);
        Ok(audit)
    }

    pub fn of_line(&self, name: &str) -> Self {
        let (log, line) = (self.log.clone(), Some(name.into()));
        Self { log, line }
    }

    pub fn record(&self, kind: &str, mut fields: Value) {
        if let Some(log) = &self.log {
            if let Some(line) = &self.line {
                fields["line"] = line[..].into();
            }
            log.append(kind, fields);
        }
    }

    pub fn alarm(&self, link: Option<&str>, alarm: &str, raised: bool, reason: &str) {
        let fields = json!({"link": link, "alarm": alarm, "raised": raised, "reason": reason});
        self.record("alarm", fields);
    }

    pub fn health(&self) -> Option<Health> {
        self.log.as_deref().map(Log::health)
    }

    /// `error` is why the agent ends, if it was not told to.
    pub fn stop(&self, error: Option<&anyhow::Error>) {
        let error = error.map(|error| format!("{error:#}"));
        self.record("stop", json!({"error": error}));
        if let Some(log) = &self.log {
            log.flush(LAST_WORDS_TIME);
        }
    }
}
