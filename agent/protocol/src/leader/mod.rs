//! The end that connects. It holds the settings, draws the QKD keys and decides when to use them.

mod change;
mod rekey;
mod supply;

use std::collections::VecDeque;
use std::time::Instant;

use crate::end::{End, Halt, Step};
use crate::host::Host;
use crate::message::{Hello, Wear};
use crate::{CipherChange, Condition, Failure, Message, QkdKey, State};
use change::{Change, Request};
use rekey::Offered;
use supply::Supply;

pub(crate) struct Leader<T> {
    supply: Supply,

    /// Both ends have the stored link ready.
    agreed: bool,
    /// Why they do not, and when to try again.
    refusal: Option<(Failure, Instant)>,
    /// A request that waits for its turn.
    request: Option<Request<T>>,
    change: Option<Change<T>>,
    serial: u64,
    pub last_change: Option<CipherChange>,

    offers: VecDeque<Offered<T>>,
    counter: u64,
    /// Both ends send with the same pair of keys, of the stored link's cipher.
    in_step: bool,
    /// Those keys have the lifetime of earlier settings.
    outdated: bool,
    peer_sends: bool,
    peer_wear: Option<Wear>,
    /// The latest rotation's place in the schedule, and when it really began.
    rotated_at: Option<(Instant, Instant)>,
    switched_at: Instant,
    /// Why a rotation is overdue.
    starved: Option<String>,
    /// After a key that the ends derived differently, the next one is drawn only then.
    distrust_until: Option<Instant>,

    /// Calls that each want a new QKD key.
    rotations: VecDeque<T>,
    /// Calls that are answered once the link sends, or cannot.
    settling: Vec<T>,
    told: Option<Condition>,
    /// A new channel waits for the offers in flight.
    renewing: bool,
}

impl<T> Leader<T> {
    pub fn new(now: Instant) -> Self {
        Self {
            supply: Supply::default(),
            agreed: false,
            refusal: None,
            request: None,
            change: None,
            serial: 0,
            last_change: None,
            offers: VecDeque::new(),
            counter: 0,
            in_step: false,
            outdated: false,
            peer_sends: false,
            peer_wear: None,
            rotated_at: None,
            switched_at: now,
            starved: None,
            distrust_until: None,
            rotations: VecDeque::new(),
            settling: Vec::new(),
            told: None,
            renewing: false,
        }
    }

    pub fn waiting_calls(&self) -> usize {
        let applying: usize = self.requests().map(|request| request.tickets.len()).sum();
        applying + self.rotations.len() + self.settling.len()
    }

    pub fn extend_hello(&self, hello: &mut Hello) {
        hello.stock.extend(self.supply.unconfirmed());
    }

    pub fn greet<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, hello: &Hello) {
        self.agreed &= hello.ready && end.ready.is_some() && hello.link == end.stored.link;
        self.refusal = None;
        let generation = end.sending.as_ref().map(|sending| sending.generation);
        self.in_step &= generation.is_some() && generation == hello.generation;
        self.peer_sends = hello.sending.is_some();
        self.peer_wear = None;
        // It may have restarted before this end saw the earlier channel fail.
        if !hello.ready {
            self.supply.drop_batch(end);
        }

        // The follower may have accepted a key whose answer was lost.
        if let Some((id, age)) = &hello.current
            && let Some(since) = end.host.now().checked_sub(*age)
        {
            end.stock.consume(id, since);
        }
        let theirs = hello.current.as_ref().map(|(id, _)| id);
        let current = &mut end.stock.current;
        current.take_if(|current| Some(&current.key.id) != theirs);
    }

    pub fn end_session<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, why: &Failure) {
        self.drop_offers(end, why);
        if end.fault.is_some() || self.change.as_ref().is_some_and(Change::involves_peer) {
            self.fail_change(end, why.clone());
        }
        self.supply.end_session(end);
        self.told = None;
        self.renewing = false;
    }

    /// Gives up all work on keys, because they are about to be erased.
    pub fn drop_keys<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, why: &Failure) {
        self.drop_offers(end, why);
        self.fail_change(end, why.clone());
        self.supply.clear(end);
        self.in_step = false;
        self.peer_sends = false;
        self.starved = None;
        self.told = None;
    }

    pub fn delete<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, why: &Failure) {
        self.drop_keys(end, why);
        let requested = self.request.take().into_iter();
        let tickets = requested.flat_map(|request| request.tickets);
        let tickets = tickets.chain(self.rotations.drain(..));
        for ticket in tickets.chain(self.settling.drain(..)) {
            end.host.answer(ticket, Err(why.clone()));
        }
        self.agreed = false;
        self.refusal = None;
        self.last_change = None;
        end.send(Message::Delete);
    }

    pub fn rotate(&mut self, ticket: T) {
        self.supply.try_again();
        self.rotations.push_back(ticket);
    }

    pub fn answer_when_settled(&mut self, ticket: T) {
        self.settling.push(ticket);
    }

    pub fn drawn<H: Host>(&mut self, end: &mut End<H>, result: Result<Vec<QkdKey>, String>) {
        self.supply.drawn(end, result);
    }

    pub fn ready_to_renew(&mut self) -> bool {
        self.renewing = self.change.is_none();
        self.renewing && self.offers.is_empty()
    }

    pub fn receive<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, message: Message) -> Step {
        match message {
            Message::Collected { serial, ids } => self.supply.collected(end, serial, ids),
            Message::Prepared { serial, result } => self.peer_prepared(end, serial, result),
            Message::Accept(accept) => self.accepted(end, &accept)?,
            Message::Reject { counter, cause } => self.rejected(end, counter, cause)?,
            Message::Worn(wear) => {
                self.peer_wear = Some(wear);
                self.peer_sends &= wear != Wear::Stopped;
            }
            Message::Recall(receiving) => end.answer_recall(receiving, std::iter::empty())?,
            _ => return Err(Halt::Protocol("a message that no follower sends")),
        }
        Ok(())
    }

    pub fn advance<H: Host<Ticket = T>>(&mut self, end: &mut End<H>) -> Step {
        loop {
            self.advance_change(end)?;
            end.insist_on_settings()?;
            self.in_step &= end.sending.is_some() && self.wear(end) != Some(Wear::Stopped);
            if end.greeted() && !end.held() && end.stored.link.is_some() {
                self.rekey(end)?;
                if !self.distrusts(end) {
                    self.supply.advance(end);
                }
            }
            if !self.settling.is_empty() && self.settled(end) {
                for ticket in self.settling.drain(..) {
                    end.host.answer(ticket, Ok(()));
                }
            }
            if !self.start_change(end) {
                break;
            }
        }

        let refusal = || self.refusal.as_ref().map(|(failure, _)| failure.clone());
        if let Some(failure) = end.obstacle().or_else(refusal) {
            self.fail_rotations(end, &failure);
        }

        if end.greeted() && !end.held() && end.stored.link.is_some() {
            let condition = self.condition(end);
            if self.told.as_ref() != Some(&condition) {
                self.told = Some(condition.clone());
                end.send(Message::Condition(condition));
            }
        }
        Ok(())
    }

    /// Whether the link sends as it is set to, or it is known why not.
    fn settled<H: Host>(&self, end: &End<H>) -> bool {
        if end.absence.is_some() || end.stored.link.is_none() {
            return true;
        }
        let gave_up = self.starved.is_some() && self.offers.is_empty() && end.stock.len() == 0;
        let keyed = end.held() || self.in_step && !self.outdated || gave_up;
        end.greeted() && (self.refusal.is_some() || self.agreed && keyed)
    }

    pub fn condition<H: Host>(&self, end: &End<H>) -> Condition {
        if let Some(condition) = end.obstructed() {
            return condition;
        }
        let sends = end.table.sending.is_some() && self.peer_sends;
        if let Some((failure, _)) = &self.refusal {
            let state = if sends { State::Down } else { State::Blocked };
            return Condition::new(state, &failure.reason);
        }
        let without_qkd = end.sending.as_ref().is_some_and(|s| s.key_id.is_none());
        match &self.starved {
            Some(why) if sends && without_qkd => {
                let reason = format!("running without QKD, on the TLS exporter alone: {why}");
                Condition::new(State::Starved, reason)
            }
            Some(why) if sends => Condition::new(State::Starved, format!("no new QKD key: {why}")),
            Some(why) => Condition::new(State::Blocked, format!("no usable QKD key: {why}")),
            None if self.in_step => Condition::new(State::Secured, ""),
            None => Condition::agreeing(),
        }
    }

    fn distrusts<H: Host>(&self, end: &mut End<H>) -> bool {
        self.distrust_until.is_some_and(|until| !end.due(until))
    }

    fn wear<H>(&self, end: &End<H>) -> Option<Wear> {
        end.wear.max(self.peer_wear)
    }

    fn fail_rotations<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, failure: &Failure) {
        for ticket in self.rotations.drain(..) {
            end.host.answer(ticket, Err(failure.clone()));
        }
    }
}
