//! The running agent: its lines, and what they share.

use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use tokio::sync::watch;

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
    _state: StateDir,
}

impl Agent {
    /// Each line's thread holds a clone of `running` until it ends.
    pub fn start(config: Config, running: &mpsc::Sender<()>) -> Result<Arc<Self>> {
        let in_state_dir = || format!("state_dir: {}", config.state_dir.display());
        let state = StateDir::open(&config.state_dir).with_context(in_state_dir)?;
        let modules = Arc::new(Modules::open(&config).with_context(in_state_dir)?);
        let changed = watch::Sender::new(());
        let shared = line::Shared {
            config: &config,
            state: &state,
            modules: &modules,
            changed: &changed,
            running,
        };
        let start = |line| Line::start(line, &shared);
        let lines = config.lines.iter().map(start).collect::<Result<_>>()?;
        Ok(Arc::new(Self {
            config,
            lines,
            modules,
            changed,
            api_reloaded: watch::Sender::new(()),
            _state: state,
        }))
    }
}
