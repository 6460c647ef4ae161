//! The running agent: its lines, and what they share.

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use tokio::sync::watch;

use crate::audit::Audit;
use crate::config::Config;
use crate::line::{self, Line};
use crate::modules::Modules;
use crate::state::StateDir;

pub struct Agent {
    pub config: Config,
    pub lines: Vec<Line>,
    pub modules: Arc<Modules>,
    /// Marked when a line has changed by more than a new key.
    pub changed: watch::Sender<()>,
    /// Marked when the API's TLS files have changed.
    pub api_reloaded: watch::Sender<()>,
    pub audit: Audit,
}

impl Agent {
    /// Each line's threads hold a clone of `running` until they end.
    pub fn start(
        config: Config,
        state: &StateDir,
        audit: Audit,
        running: mpsc::Sender<()>,
    ) -> Result<Arc<Self>> {
        let in_state_dir = || format!("state_dir: {}", config.state_dir.display());
        let modules = Arc::new(Modules::open(&config).with_context(in_state_dir)?);
        let changed = watch::Sender::new(());
        let shared = line::Shared {
            config: &config,
            state,
            audit: &audit,
            modules: &modules,
            changed: &changed,
            running: &running,
        };
        let start = |line| Line::start(line, &shared);
        let lines = config.lines.iter().map(start).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            config,
            lines,
            modules,
            changed,
            api_reloaded: watch::Sender::new(()),
            audit,
        }))
    }
}
