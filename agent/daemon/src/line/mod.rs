//! A line: an engine, the channel to its peer, and the thread that runs their key protocol.

mod host;
mod kme;
mod peer;
mod run;
mod timer;
mod trail;
mod watchdog;

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use qtrunk_engine::Engine;
use qtrunk_protocol::{
    Command, Endpoint, Failure, FailureKind, LoadError, Options, Preparation, QkdKey, Status,
};
use tokio::sync::{mpsc, oneshot, watch};

use crate::audit::Audit;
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
use timer::Timer;
use trail::Trail;
pub use watchdog::Vitals;
use watchdog::Watchdog;

#[derive(Clone, PartialEq)]
pub struct Snapshot {
    pub status: Status,
    pub kme: KmeCounters,
    /// When this end last took up another cipher.
    pub changed_at: Option<SystemTime>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct KmeCounters {
    pub requests: u64,
    pub failures: u64,
    pub time: Duration,
}

struct Ticket {
    caller: oneshot::Sender<Result<Arc<Snapshot>, Failure>>,
    /// For the audit log, which gets it even if the caller has gone.
    change: serde_json::Value,
}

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
    pub audit: &'a Audit,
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
    vitals: Arc<Mutex<Vitals>>,
}

impl Line {
    pub fn start(config: &Arc<LineConfig>, shared: &Shared<'_>) -> Result<Self> {
        let field = &config.field;
        let state = shared.state.line(config)?;
        let engine = engine::open(config, &shared.config.state_dir);
        let engine = engine.with_context(|| format!("{field}.engine"))?;
        let audit = shared.audit.of_line(&config.name);
        let (events, inbox) = mpsc::unbounded_channel();

        let runtime = crate::new_runtime()?;
        let entered = runtime.enter();
        let peer = Peer::start(config, Attendant::new(&shared.config.kme, config), &events);
        let kme = kme::start(&shared.config.kme, config, audit.clone(), &events);
        let timer = Timer::new();
        drop(entered);
        let (peer, kme) = match (peer, kme) {
            (Ok(peer), Ok(kme)) => (peer, kme),
            (Err(error), _) | (_, Err(error)) => {
                runtime.shutdown_background();
                return Err(anyhow!("{field}.peer.{error:#}"));
            }
        };

        let timer = timer?;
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
            trail: Trail::new(audit.clone()),
            log: Throttled::new(format!("line {}", config.name)),
        };
        let (nudge, nudged) = std::sync::mpsc::sync_channel(1);
        let endpoint = Endpoint::new(host, options, stored);
        let runner = Runner::new(endpoint, config.clone(), shared.changed.clone(), nudge);
        let snapshot = runner.published();

        let watchdog = Watchdog::new(config.clone(), engine.clone(), audit, snapshot.clone());
        let (vitals, running) = (watchdog.vitals(), shared.running.clone());
        let thread = std::thread::Builder::new().name("watchdog".into());
        thread.spawn(move || {
            watchdog.run(&nudged);
            drop(running);
        })?;
        let running = shared.running.clone();
        let thread = std::thread::Builder::new().name(config.name.clone());
        thread.spawn(move || {
            runtime.block_on(runner.run(inbox, timer));
            runtime.shutdown_background();
            drop(running);
        })?;
        Ok(Self {
            config: config.clone(),
            engine,
            events,
            snapshot,
            vitals,
        })
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        lock(&self.snapshot).clone()
    }

    pub fn vitals(&self) -> Vitals {
        lock(&self.vitals).clone()
    }

    pub fn carries(&self, id: &str) -> bool {
        let snapshot = self.snapshot();
        (snapshot.status.link.as_ref()).is_some_and(|link| link.id == id)
    }

    /// The command is on its way when this returns, whether or not the answer is awaited.
    pub fn ask(
        &self,
        by: &str,
        command: Command,
    ) -> impl Future<Output = Result<Arc<Snapshot>, Failure>> + use<> {
        let (caller, answer) = oneshot::channel();
        let change = trail::describe(by, &command);
        let ticket = Ticket { caller, change };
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
