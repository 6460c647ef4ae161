//! The real world, as the key protocol sees it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qtrunk_engine::{Ciphers, Engine};
use qtrunk_protocol::{CipherInfo, Failure, FailureKind, Host, Link, Message, Preparation, Stored};
use tokio::sync::mpsc::UnboundedSender;

use super::peer::Peer;
use super::trail::Trail;
use super::{Event, Ticket, kme};
use crate::log::Throttled;
use crate::modules::Modules;
use crate::state::LineState;

pub(super) struct LineHost {
    pub engine: Arc<dyn Engine>,
    pub modules: Arc<Modules>,
    pub state: LineState,
    pub peer: Peer,
    pub kme: UnboundedSender<kme::Request>,
    pub events: UnboundedSender<Event>,
    /// They go out with the status that follows from them.
    pub answers: Vec<(Ticket, Result<(), Failure>)>,
    pub trail: Trail,
    pub log: Throttled,
}

impl Host for LineHost {
    type Ticket = Ticket;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn engine(&self) -> &dyn Engine {
        &*self.engine
    }

    fn cipher(&self, name: &str) -> Result<CipherInfo, Failure> {
        // A board that has not been reached: say why.
        if self.engine.ciphers() == Ciphers::BuiltIn(Vec::new()) {
            let reached = self.engine.keys();
            reached.map_err(|error| Failure::new(FailureKind::Engine, error.to_string()))?;
        }
        self.modules.describe(&self.engine.ciphers(), name)
    }

    fn store(&mut self, stored: &Stored) -> Result<(), String> {
        // The peer need not wait for our disk, least of all to hear of a zeroize.
        self.peer.push();
        self.state.store(stored).map_err(|error| {
            let reason = error.to_string();
            self.log
                .say(format_args!("cannot store its state: {reason}"));
            let link = stored.link.as_ref().map(|link| link.id.as_str());
            self.trail
                .audit
                .alarm(link, "state_not_stored", true, &reason);
            reason
        })
    }

    fn send(&mut self, message: Message) {
        self.peer.send(message);
    }

    fn disconnect(&mut self) {
        self.peer.close();
    }

    fn draw(&mut self, count: usize) {
        let _ = self.kme.send(kme::Request::Draw(count));
    }

    fn collect(&mut self, ids: Vec<String>) {
        let _ = self.kme.send(kme::Request::Collect(ids));
    }

    fn forget_keys(&mut self) {
        let _ = self.kme.send(kme::Request::Forget);
    }

    fn load(&mut self, cipher: &str) {
        let events = self.events.clone();
        let Ciphers::Modules(target) = self.engine.ciphers() else {
            let _ = events.send(Event::Loaded(Ok(Preparation::default())));
            return;
        };
        let (engine, modules) = (self.engine.clone(), self.modules.clone());
        let cipher = cipher.to_owned();
        tokio::task::spawn_blocking(move || {
            let _ = events.send(Event::Loaded(modules.load(&*engine, &target, &cipher)));
        });
    }

    fn switched(&mut self, link: &Link, key_id: Option<&str>, life: Duration) {
        self.trail.switched(link, key_id, life);
    }

    fn answer(&mut self, ticket: Ticket, result: Result<(), Failure>) {
        self.answers.push((ticket, result));
    }
}
