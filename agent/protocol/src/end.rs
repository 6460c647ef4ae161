//! What the leader and the follower have in common.

use std::sync::Arc;
use std::time::Instant;

use crate::derive::Exporter;
use crate::host::{Host, Stored};
use crate::limits::RETRY;
use crate::loader::Loader;
use crate::message::{Hello, Wear, WireNumber};
use crate::sender::Sending;
use crate::stock::Stock;
use crate::table::Table;
use crate::{Condition, Failure, FailureKind, Link, Message, Options, Settings, State};

/// Ends the channel. The next one starts from what the engines then hold.
pub(crate) enum Halt {
    Engine(qtrunk_engine::Error),
    Protocol(&'static str),
}

impl From<qtrunk_engine::Error> for Halt {
    fn from(error: qtrunk_engine::Error) -> Self {
        Self::Engine(error)
    }
}

pub(crate) type Step<T = ()> = Result<T, Halt>;

/// Settings that this end allows, and whose cipher it has loaded and tested.
pub(crate) struct Ready {
    pub link: Link,
    pub key_bytes: usize,
    /// False for the ciphers that serve only for diagnosis.
    pub protects: bool,
}

pub(crate) struct Session {
    pub exporter: Exporter,
    pub greeted: bool,
}

pub(crate) struct End<H> {
    pub host: H,
    pub options: Options,
    pub stored: Stored,
    /// The stored link, once it can be keyed.
    pub ready: Option<Arc<Ready>>,

    pub session: Option<Session>,
    /// Why the peer is away. A channel that replaces another leaves it present throughout.
    pub absence: Option<String>,
    pub peer_zeroized: bool,

    /// Why the engine's contents are unknown, and when to read them again.
    pub fault: Option<(String, Instant)>,
    /// The engine may hold keys that have to go.
    must_wipe: bool,
    pub table: Table,
    pub sending: Option<Sending>,
    pub wear: Option<Wear>,
    pub checked_at: Instant,
    pub stock: Stock,
    pub loader: Loader,

    pub switches: u64,
    pub failed_confirmations: u64,
    pub cipher_changes: u64,
    pub wake: Option<Instant>,
}

impl<H: Host> End<H> {
    pub fn new(host: H, options: Options, stored: Stored) -> Self {
        let now = host.now();
        let allowed = |link: &Link| options.policy.check(&link.settings, None).is_ok();
        Self {
            must_wipe: stored.zeroized || !stored.link.as_ref().is_some_and(allowed),
            host,
            options,
            stored,
            ready: None,
            session: None,
            absence: Some("not yet connected".into()),
            peer_zeroized: false,
            fault: Some(("not yet read".into(), now)),
            table: Table::default(),
            sending: None,
            wear: None,
            checked_at: now,
            stock: Stock::default(),
            loader: Loader::default(),
            switches: 0,
            failed_confirmations: 0,
            cipher_changes: 0,
            wake: None,
        }
    }

    pub fn wake_at(&mut self, time: Instant) {
        self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
    }

    /// Whether the time has come. If not, the end is woken when it does.
    pub fn due(&mut self, time: Instant) -> bool {
        let due = self.host.now() >= time;
        if !due {
            self.wake_at(time);
        }
        due
    }

    pub fn settings(&self) -> Option<&Settings> {
        self.stored.link.as_ref().map(|link| &link.settings)
    }

    pub fn greeted(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.greeted)
    }

    pub fn held(&self) -> bool {
        self.stored.zeroized || self.peer_zeroized
    }

    pub fn send(&mut self, message: Message) {
        if self.session.is_some() {
            self.host.send(message);
        }
    }

    pub fn hello(&self) -> Hello {
        let now = self.host.now();
        let current = self.stock.current.as_ref();
        let sending = self.sending.as_ref();
        Hello {
            link: self.stored.link.clone(),
            ready: self.ready.is_some(),
            zeroized: self.stored.zeroized,
            sending: self.table.sending.map(WireNumber),
            generation: sending.map(|sending| sending.generation),
            current: current.map(|current| (current.key.id.clone(), now - current.since)),
            stock: self.stock.ids().map(Into::into).collect(),
        }
    }

    /// Takes effect only if it could be stored.
    pub fn store(&mut self, stored: Stored) -> Result<(), Failure> {
        self.host.store(&stored).map_err(|reason| {
            let reason = format!("{} cannot store its state: {reason}", self.options.name);
            Failure::new(FailureKind::Storage, reason)
        })?;
        self.stored = stored;
        Ok(())
    }

    /// Takes effect in any case, for what only makes the link safer.
    pub fn force(&mut self, stored: Stored) -> Result<(), Failure> {
        self.stored = stored.clone();
        self.store(stored)
    }

    /// Erases every key, here and in the engine.
    pub fn wipe(&mut self) -> Step {
        self.stock.clear();
        self.host.forget_keys();
        self.wipe_engine()
    }

    pub fn wipe_engine(&mut self) -> Step {
        self.sending = None;
        self.wear = Some(Wear::Stopped);
        self.must_wipe = true;
        self.host.engine().zeroize()?;
        self.must_wipe = false;
        self.table.moved_to(None, self.host.now());
        Ok(())
    }

    pub fn lose_engine(&mut self, reason: String) {
        self.fault = Some((reason, self.host.now() + RETRY[1] / 2));
        self.ready = None;
        self.sending = None;
        self.loader.cancel();
    }

    /// Whether the engine's contents are known, after another try at reading them if one is due.
    pub fn recover_engine(&mut self) -> Step<bool> {
        let Some((_, retry_at)) = self.fault else {
            return Ok(true);
        };
        if !self.due(retry_at) {
            return Ok(false);
        }
        if self.must_wipe {
            self.wipe_engine()?;
        }
        let max_age = self.settings().map(Settings::max_key_age);
        let (engine, now) = (self.host.engine(), self.host.now());
        self.table = Table::adopt(engine, now, max_age.unwrap_or_default())?;
        self.fault = None;
        Ok(true)
    }

    /// Why the engine or the peer cannot be reached.
    pub fn unreachable(&self) -> Option<Failure> {
        let Options { name, peer, .. } = &self.options;
        if let Some((fault, _)) = &self.fault {
            return Some(Failure::new(
                FailureKind::Engine,
                format!("{name}: {fault}"),
            ));
        }
        let reason = format!("peer {peer} is down: {}", self.absence.as_ref()?);
        Some(Failure::new(FailureKind::PeerDown, reason))
    }

    /// What keeps the link from getting keys, whatever the protocol does.
    pub fn obstacle(&self) -> Option<Failure> {
        let held = |by: &str| Failure::new(FailureKind::Zeroized, format!("zeroized at {by}"));
        if self.stored.zeroized {
            return Some(held(&self.options.name));
        }
        let peer_holds = || self.peer_zeroized.then(|| held(&self.options.peer));
        self.unreachable().or_else(peer_holds)
    }

    pub fn obstructed(&self) -> Option<Condition> {
        self.obstacle().map(|failure| match failure.kind {
            FailureKind::Zeroized => Condition::new(State::Blocked, failure.reason),
            _ => Condition::new(State::Down, failure.reason),
        })
    }
}
