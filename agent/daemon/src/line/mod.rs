//! A line: an engine, the channel to its peer, and the thread that runs their key protocol.

mod host;
mod kme;
mod peer;
mod run;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use qtrunk_engine::Engine;
use qtrunk_protocol::{
    Command, Endpoint, Failure, FailureKind, LoadError, Options, Preparation, QkdKey, Status,
};
use tokio::sync::{mpsc, oneshot, watch};

use crate::channel::Opened;
use crate::config::{Config, LineConfig};
use crate::doctor::Attendant;
use crate::engine::{self, lock};
use crate::log::Throttled;
use crate::modules::Modules;
use crate::state::StateDir;
use host::LineHost;
use peer::Peer;
use run::Runner;

#[derive(Clone, PartialEq)]
pub struct Snapshot {
    pub status: Status,
    pub kme: KmeCounters,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct KmeCounters {
    pub requests: u64,
    pub failures: u64,
    pub time: Duration,
}

type Ticket = oneshot::Sender<Result<Arc<Snapshot>, Failure>>;

/// What the line's thread waits for, besides the channel and the time.
enum Event {
    Command(Command, Ticket),
    Fetched(Result<Vec<QkdKey>, String>, Duration),
    Loaded(Result<Preparation, LoadError>),
    Opened(Result<Opened, String>),
    Renew,
    Stop,
}

/// What all lines of an agent start from.
pub struct Shared<'a> {
    pub config: &'a Config,
    pub state: &'a StateDir,
    pub modules: &'a Arc<Modules>,
    pub changed: &'a watch::Sender<()>,
    pub running: &'a std::sync::mpsc::Sender<()>,
}

/// Dropping it ends the thread, and leaves the engine's keys alone.
pub struct Line {
    pub config: Arc<LineConfig>,
    pub engine: Arc<dyn Engine>,
    /// Unbounded, because each source of events has a bound of its own.
    events: mpsc::UnboundedSender<Event>,
    snapshot: Arc<Mutex<Arc<Snapshot>>>,
}

impl Line {
    pub fn start(config: &Arc<LineConfig>, shared: &Shared<'_>) -> Result<Self> {
        let field = &config.field;
        let state = shared.state.line(config)?;
        let engine = engine::open(config).with_context(|| format!("{field}.engine"))?;
        let (events, inbox) = mpsc::unbounded_channel();

        let runtime = crate::new_runtime()?;
        let entered = runtime.enter();
        let peer = Peer::start(config, Attendant::new(&shared.config.kme, config), &events);
        let kme = kme::start(&shared.config.kme, config, &events);
        drop(entered);
        let (peer, kme) = match (peer, kme) {
            (Ok(peer), Ok(kme)) => (peer, kme),
            (Err(error), _) | (_, Err(error)) => {
                runtime.shutdown_background();
                return Err(anyhow!("{field}.peer.{error:#}"));
            }
        };

        let options = Options {
            name: shared.config.name.clone(),
            peer: config.peer.clone(),
            leads: config.leads(),
            policy: shared.config.policy.clone(),
        };
        let stored = state.stored();
        let host = LineHost {
            engine: engine.clone(),
            modules: shared.modules.clone(),
            state,
            peer,
            kme,
            events: events.clone(),
            answers: Vec::new(),
            log: Throttled::new(format!("line {}", config.name)),
        };
        let runner = Runner::new(Endpoint::new(host, options, stored), shared.changed.clone());
        let snapshot = runner.published();
        let running = shared.running.clone();
        let thread = std::thread::Builder::new().name(config.name.clone());
        thread.spawn(move || {
            runtime.block_on(runner.run(inbox));
            runtime.shutdown_background();
            drop(running);
        })?;
        Ok(Self {
            config: config.clone(),
            engine,
            events,
            snapshot,
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).clone()
    }

    pub fn carries(&self, id: &str) -> bool {
        let snapshot = self.snapshot();
        (snapshot.status.link.as_ref()).is_some_and(|link| link.id == id)
    }

    /// The command is on its way when this returns, whether or not the answer is awaited.
    pub fn ask(&self, command: Command) -> impl Future<Output = Result<Arc<Snapshot>, Failure>> {
        let (ticket, answer) = oneshot::channel();
        let _ = self.events.send(Event::Command(command, ticket));
        async {
            let stopping = || Failure::new(FailureKind::Engine, "the agent is stopping");
            answer.await.unwrap_or_else(|_| Err(stopping()))
        }
    }

    pub fn renew_channel(&self) {
        let _ = self.events.send(Event::Renew);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let _ = self.events.send(Event::Stop);
    }
}
