//! New settings, at both ends or at neither.
//!
//! Both ends check the settings and load their cipher. For a new cipher, one offer then moves both
//! senders to it. Only after that does the leader store the settings and tell the follower to.
//! Whatever fails before leaves the stored link in force, and the next keys are for that.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Leader;
use super::rekey::no_key;
use crate::end::{End, Ready, Step};
use crate::host::{Host, Stored};
use crate::limits::RETRY;
use crate::{CipherChange, Failure, FailureKind, Link, Message, Preparation};

pub(super) struct Request<T> {
    link: Link,
    /// None where the stored link is only being made ready.
    pub tickets: Vec<T>,
    made_at: Instant,
}

pub(super) struct Change<T> {
    request: Request<T>,
    standing: bool,
    /// Of the `Prepare`, if the peer is there to get one.
    serial: Option<u64>,
    own: Option<(Arc<Ready>, Preparation)>,
    peers: Option<Preparation>,
}

impl<T> Change<T> {
    pub fn involves_peer(&self) -> bool {
        self.serial.is_some()
    }

    pub fn is_prepared(&self) -> bool {
        self.own.is_some() && (self.peers.is_some() || !self.involves_peer())
    }
}

impl<T> Leader<T> {
    pub fn apply<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, link: Link, ticket: T) {
        let under_way = self.change.as_mut().filter(|change| !change.standing);
        let under_way = under_way.map(|change| &mut change.request);
        let (kind, reason) = match (under_way.or(self.request.as_mut()), &end.stored.link) {
            (Some(request), _) if request.link == link => return request.tickets.push(ticket),
            (Some(request), _) => {
                let Link { id, settings } = &request.link;
                let reason = format!("link {id} is being changed, to {}", settings.cipher);
                (FailureKind::Conflict, reason)
            }
            (None, Some(stored)) if stored.id != link.id => {
                let reason = format!("the line already carries link {}", stored.id);
                (FailureKind::LineInUse, reason)
            }
            (None, Some(stored)) if *stored == link && self.refusal.is_none() => {
                return self.settling.push(ticket);
            }
            (None, _) => {
                self.request = Some(Request {
                    link,
                    tickets: vec![ticket],
                    made_at: end.host.now(),
                });
                return;
            }
        };
        end.host.answer(ticket, Err(Failure::new(kind, reason)));
    }

    /// Whether a request for this link is under way.
    pub fn creates(&self, id: &str) -> bool {
        self.requests().any(|request| request.link.id == id)
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = &Request<T>> {
        let under_way = self.change.as_ref().map(|change| &change.request);
        self.request.iter().chain(under_way)
    }

    pub fn changing_to(&self) -> Option<&str> {
        let change = self.change.as_ref()?;
        Some(&change.request.link.settings.cipher)
    }

    /// Says whether there is now something to do.
    pub(super) fn start_change<H: Host<Ticket = T>>(&mut self, end: &mut End<H>) -> bool {
        if self.change.is_some() || self.renewing {
            return false;
        }
        let retry_at = self.refusal.as_ref().map(|&(_, at)| at);
        let request = if self.request.is_some() && self.settled(end) {
            self.request.take()
        } else if !self.agreed && end.greeted() && retry_at.is_none_or(|at| end.due(at)) {
            end.stored.link.clone().map(|link| Request {
                link,
                tickets: Vec::new(),
                made_at: end.host.now(),
            })
        } else {
            None
        };
        let Some(request) = request else {
            return false;
        };

        let link = request.link.clone();
        let standing = request.tickets.is_empty();
        self.change = Some(Change {
            request,
            standing,
            serial: None,
            own: None,
            peers: None,
        });
        let admitted = end.admit(&link).map(drop);
        let refused = admitted.err().or_else(|| out_of_reach(end, &link));
        if let Some(failure) = refused.or_else(|| self.out_of_step(end, &link)) {
            self.fail_change(end, failure);
            return true;
        }
        end.prepare(&link, standing);
        if let Some(change) = self.change.as_mut().filter(|_| end.greeted()) {
            self.serial += 1;
            change.serial = Some(self.serial);
            end.send(Message::Prepare {
                serial: self.serial,
                link,
                standing,
            });
        }
        true
    }

    /// Ends that send without being in step may hold keys in both slots. A load would wait for new
    /// keys to free one, and those would wait for the load.
    fn out_of_step<H: Host>(&self, end: &End<H>, link: &Link) -> Option<Failure> {
        let sends = end.table.sending.is_some() || self.peer_sends;
        let new_cipher = end.settings()?.cipher != link.settings.cipher;
        let stuck = self.agreed && !self.in_step && sends && new_cipher;
        self.starved.as_deref().filter(|_| stuck).map(no_key)
    }

    pub(super) fn peer_prepared<H: Host<Ticket = T>>(
        &mut self,
        end: &mut End<H>,
        serial: u64,
        result: Result<Preparation, Failure>,
    ) {
        let Some(change) = self.change.as_mut().filter(|c| c.serial == Some(serial)) else {
            return;
        };
        match result {
            Ok(times) => change.peers = Some(times),
            Err(failure) => self.fail_change(end, failure.of_peer(&end.options.peer)),
        }
    }

    pub(super) fn advance_change<H: Host<Ticket = T>>(&mut self, end: &mut End<H>) -> Step {
        match (end.loader.outcome.take(), &mut self.change) {
            (Some(Ok((ready, times))), Some(change)) => change.own = Some((ready.into(), times)),
            (Some(Err(failure)), _) => self.fail_change(end, failure),
            _ => {}
        }
        let change = self.change.as_ref().filter(|change| change.is_prepared());
        let Some((ready, _)) = change.and_then(|change| change.own.clone()) else {
            return Ok(());
        };
        if !self.offers.is_empty() {
            return Ok(());
        }

        let settings = &ready.link.settings;
        let new_cipher = end.settings().is_some_and(|s| s.cipher != settings.cipher);
        if new_cipher && (end.table.sending.is_some() || self.peer_sends) {
            match self.source_for_change(end, settings) {
                Ok(Some(source)) => drop(self.offer(end, &ready, source, true)?),
                Ok(None) => {}
                Err(failure) => self.fail_change(end, failure),
            }
        } else {
            self.commit(end, None);
        }
        Ok(())
    }

    /// `keyed` has the times of the key and switch phases, if both ends send with a new cipher.
    pub(super) fn commit<H: Host<Ticket = T>>(
        &mut self,
        end: &mut End<H>,
        keyed: Option<(Duration, Duration)>,
    ) {
        let Some((ready, own_times)) = self.change.as_ref().and_then(|change| change.own.clone())
        else {
            return;
        };
        let keyed_at = end.host.now();
        let before = end.stored.link.clone();
        if before.as_ref() != Some(&ready.link) {
            let link = Some(ready.link.clone());
            let zeroized = end.stored.zeroized;
            if let Err(failure) = end.store(Stored { link, zeroized }) {
                self.in_step &= keyed.is_none();
                return self.fail_change(end, failure);
            }
        }
        let change = self.change.take().expect("it was there above");
        self.agreed = change.involves_peer();
        if self.agreed {
            end.send(Message::Commit);
        }
        self.refusal = None;

        if let Some(Link { settings: old, .. }) = before {
            let new = &ready.link.settings;
            if old.cipher != new.cipher {
                end.cipher_changes += 1;
                end.table.keep_to(&new.cipher, keyed_at);
            }
            if keyed.is_none() {
                self.in_step &= old.cipher == new.cipher;
                self.outdated |= old.max_key_age_s != new.max_key_age_s;
            }
            if let Some((key, switch)) = keyed {
                self.last_change = Some(CipherChange {
                    from: old.cipher,
                    to: new.cipher.clone(),
                    leader: own_times,
                    follower: change.peers.unwrap_or_default(),
                    key,
                    switch,
                    total: keyed_at - change.request.made_at,
                });
            }
        }
        end.ready = Some(ready);
        self.settling.extend(change.request.tickets);
    }

    pub(super) fn fail_change<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, failure: Failure) {
        let Some(change) = self.change.take() else {
            return;
        };
        let was_loading = end.loader.cancel();
        if change.involves_peer() {
            end.send(Message::Abandon);
        }
        // A load may have replaced the link's own module, if that held no key.
        self.agreed &= !change.involves_peer() && change.own.is_none() && !was_loading;
        if end.stored.link.as_ref() == Some(&change.request.link) {
            self.refusal = Some((failure.clone(), end.host.now() + RETRY[1]));
        }
        for ticket in change.request.tickets {
            end.host.answer(ticket, Err(failure.clone()));
        }
    }
}

/// Refuses what cannot be done with the engine or the peer away.
fn out_of_reach<H: Host>(end: &End<H>, link: &Link) -> Option<Failure> {
    let new = &link.settings;
    let peer_may_refuse = end.settings().is_some_and(|old| {
        old.cipher != new.cipher || new.continue_without_qkd && !old.continue_without_qkd
    });
    end.unreachable()
        .filter(|failure| failure.kind == FailureKind::Engine || peer_may_refuse)
}
