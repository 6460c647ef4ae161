//! The inputs of an end, and what they mean for both roles.

use std::time::Instant;

use crate::derive::Exporter;
use crate::end::{End, Halt, Session, Step};
use crate::follower::Follower;
use crate::host::{Host, LoadError, Stored};
use crate::leader::Leader;
use crate::message::Hello;
use crate::{
    Failure, FailureKind, KeyCounters, Message, Policy, Preparation, QkdKey, Status, one_line,
};

#[derive(Clone, Debug)]
pub struct Options {
    pub name: String,
    pub peer: String,
    pub leads: bool,
    pub policy: Policy,
}

pub(crate) enum Role<T> {
    Leader(Box<Leader<T>>),
    Follower(Box<Follower<T>>),
}

pub struct Endpoint<H: Host> {
    pub(crate) end: End<H>,
    pub(crate) role: Role<H::Ticket>,
}

impl<H: Host> Endpoint<H> {
    /// Keys that the engine already holds go on serving, unless `stored` gives them no right to.
    pub fn new(host: H, options: Options, stored: Stored) -> Self {
        let role = match options.leads {
            true => Role::Leader(Box::new(Leader::new(host.now()))),
            false => Role::Follower(Box::new(Follower::new())),
        };
        let end = End::new(host, options, stored);
        let mut endpoint = Self { end, role };
        endpoint.advance();
        endpoint
    }

    pub fn host(&self) -> &H {
        &self.end.host
    }

    pub fn host_mut(&mut self) -> &mut H {
        &mut self.end.host
    }

    /// Does all that can be done now, and says when there will be more without an input.
    pub fn advance(&mut self) -> Option<Instant> {
        loop {
            self.end.wake = None;
            match self.step() {
                Ok(()) => return self.end.wake,
                halt => self.handle(halt),
            }
        }
    }

    fn step(&mut self) -> Step {
        let end = &mut self.end;
        if end.recover_engine()? {
            end.watch_key()?;
        }
        match &mut self.role {
            Role::Leader(leader) => leader.advance(end)?,
            Role::Follower(follower) => follower.advance(end)?,
        }
        end.run_loader();
        // What was just done may have made a key, or changed its limits.
        let wear = end.wear;
        if end.fault.is_none() {
            end.watch_key()?;
        }
        if end.wear != wear {
            end.wake_at(end.host.now());
        }
        Ok(())
    }

    /// A new channel to the peer, which replaces any other.
    pub fn connected(&mut self, exporter: Exporter) {
        self.end_session();
        let greeted = false;
        self.end.session = Some(Session { exporter, greeted });
        if let Some((fault, _)) = &self.end.fault {
            return self.close(fault.clone());
        }
        let mut hello = self.end.hello();
        if let Role::Leader(leader) = &self.role {
            leader.extend_hello(&mut hello);
        }
        self.end.send(Message::Hello(hello.into()));
    }

    /// The channel was lost, or an attempt at one failed.
    pub fn disconnected(&mut self, reason: &str) {
        self.end.absence = Some(one_line(reason));
        self.end_session();
    }

    /// Holds back new offers, and says whether the channel can be replaced with nothing cut short.
    /// Ask until it can, and then call [`Self::connected`].
    pub fn ready_to_renew(&mut self) -> bool {
        match &mut self.role {
            Role::Leader(leader) => leader.ready_to_renew(),
            Role::Follower(_) => true,
        }
    }

    pub fn receive(&mut self, message: Message) {
        let step = self.dispatch(message);
        self.handle(step);
    }

    /// The answer to [`Host::draw`] or [`Host::collect`].
    pub fn fetched(&mut self, result: Result<Vec<QkdKey>, String>) {
        match &mut self.role {
            Role::Leader(leader) => leader.drawn(&mut self.end, result),
            Role::Follower(follower) => follower.collected(&mut self.end, result),
        }
    }

    /// The answer to [`Host::load`].
    pub fn loaded(&mut self, result: Result<Preparation, LoadError>) {
        let step = self.end.loaded(result);
        self.handle(step);
    }

    pub fn status(&self) -> Status {
        let end = &self.end;
        let (condition, changing_to, last_change) = match &self.role {
            Role::Leader(leader) => (
                leader.condition(end),
                leader.changing_to(),
                leader.last_change.clone(),
            ),
            Role::Follower(follower) => (follower.condition(end), follower.changing_to(), None),
        };
        let is_new = |cipher: &&str| end.settings().is_some_and(|s| s.cipher != *cipher);
        let sending = end.sending.as_ref();
        Status {
            link: end.stored.link.clone(),
            condition,
            peer_connected: end.absence.is_none(),
            cipher: sending.map(|sending| sending.cipher.clone()),
            key_id: sending.and_then(|sending| sending.key_id.clone()),
            key_since: sending.map(|sending| sending.since),
            zeroized: end.stored.zeroized,
            peer_zeroized: end.peer_zeroized,
            changing_to: changing_to.filter(is_new).map(Into::into),
            keys: KeyCounters {
                fetched: end.stock.fetched,
                consumed: end.stock.consumed,
                discarded: end.stock.discarded,
                in_stock: end.stock.len(),
                switches: end.switches,
                failed_confirmations: end.failed_confirmations,
                cipher_changes: end.cipher_changes,
            },
            last_change,
        }
    }

    fn dispatch(&mut self, message: Message) -> Step {
        let Some(session) = &mut self.end.session else {
            return Ok(());
        };
        match (std::mem::replace(&mut session.greeted, true), message) {
            (_, Message::Closing(reason)) => {
                self.end.host.disconnect();
                self.disconnected(&reason);
                Ok(())
            }
            (false, Message::Hello(hello)) => self.greet(&hello),
            (false, _) => Err(Halt::Protocol("a message before its greeting")),
            (true, Message::Zeroized(zeroized)) => self.peer_holds(zeroized),
            (true, Message::Needed(needed)) => self.end.take_back(needed),
            (true, message) => match &mut self.role {
                Role::Leader(leader) => leader.receive(&mut self.end, message),
                Role::Follower(follower) => follower.receive(&mut self.end, message),
            },
        }
    }

    fn greet(&mut self, hello: &Hello) -> Step {
        let end = &mut self.end;
        end.absence = None;
        if end.table.latest_receive.is_none() {
            end.table.latest_receive = hello.sending.map(|number| number.0);
        }
        match &mut self.role {
            Role::Leader(leader) => leader.greet(end, hello),
            Role::Follower(follower) => follower.greet(end, hello)?,
        }
        end.stock.keep_only(&hello.stock);
        self.peer_holds(hello.zeroized)
    }

    fn peer_holds(&mut self, zeroized: bool) -> Step {
        self.end.peer_zeroized = zeroized;
        if zeroized { self.erase_keys() } else { Ok(()) }
    }

    /// For a link that one of its ends holds zeroized.
    pub(crate) fn erase_keys(&mut self) -> Step {
        match (&mut self.role, self.end.obstacle()) {
            (Role::Leader(leader), Some(why)) => leader.drop_keys(&mut self.end, &why),
            (Role::Leader(_), None) => {}
            (Role::Follower(follower), _) => follower.drop_keys(),
        }
        self.end.wipe()
    }

    pub(crate) fn handle(&mut self, step: Step) {
        match step {
            Ok(()) => {}
            Err(Halt::Engine(error)) => {
                self.end.lose_engine(error.to_string());
                self.close(error.to_string());
            }
            Err(Halt::Protocol(what)) => {
                let Options { name, peer, .. } = &self.end.options;
                self.close(format!("{peer} sent {name} {what}"));
            }
        }
    }

    pub(crate) fn close(&mut self, reason: String) {
        if self.end.session.is_some() {
            self.end.send(Message::Closing(one_line(&reason)));
            self.end.host.disconnect();
        }
        self.disconnected(&reason);
    }

    fn end_session(&mut self) {
        let end = &mut self.end;
        end.session = None;
        end.table.recalled = None;
        match &mut self.role {
            Role::Leader(leader) => {
                let replaced = || Failure::new(FailureKind::PeerDown, "the channel was replaced");
                let why = end.unreachable().unwrap_or_else(replaced);
                leader.end_session(end, &why);
            }
            Role::Follower(follower) => follower.end_session(end),
        }
    }
}
