//! When to offer new traffic keys, from what, and what the follower's answer does.

use std::sync::Arc;
use std::time::{Duration, Instant};

use qtrunk_engine::{Direction, Number};

use super::Leader;
use crate::derive::Derived;
use crate::end::{End, Halt, Ready, Step};
use crate::host::Host;
use crate::limits::{CATCH_UP, DISTRUST, STARVED_INTERVAL, WINDOW};
use crate::message::{Accept, Offer, Rejection, Source, Wear, WireNumber};
use crate::{Failure, FailureKind, Message, Settings};

const MISMATCH: &str = "the two key managers gave different keys under one ID";

pub(super) struct Offered<T> {
    counter: u64,
    ready: Arc<Ready>,
    source: Source,
    changes_cipher: bool,
    /// Where this end receives.
    number: Number,
    keys: Derived,
    started_at: Instant,
    ticket: Option<T>,
}

impl<T> Leader<T> {
    pub(super) fn rekey<H: Host<Ticket = T>>(&mut self, end: &mut End<H>) -> Step {
        // A load may replace a module that holds no key, and a commit needs a quiet moment.
        let yields = self.change.as_ref();
        let yields = yields.is_some_and(|change| !self.in_step || change.is_prepared());
        let Some(ready) = end.ready.clone().filter(|_| self.agreed && !yields) else {
            return Ok(());
        };
        while self.offers.len() < WINDOW
            && !self.renewing
            && let Some(source) = self.next_source(end, &ready.link.settings)
            && self.offer(end, &ready, source, false)?
        {}
        Ok(())
    }

    /// What the next keys are to come from, if they are due.
    fn next_source<H: Host<Ticket = T>>(
        &mut self,
        end: &mut End<H>,
        settings: &Settings,
    ) -> Option<Source> {
        let idle = self.offers.is_empty();
        let wear = self.wear(end).filter(|_| idle);
        let out_of_numbers = wear == Some(Wear::PacketNumbers);
        let current = current(end, settings);
        let stale = idle && (!self.in_step || self.outdated) || out_of_numbers && current.is_none();
        let by_bytes = wear == Some(Wear::Bytes);
        let overdue = idle && self.starved.is_some();
        let scheduled = self.rotated_at.map_or(overdue, |(slot, began)| {
            (by_bytes || overdue || end.due(slot + settings.period()))
                && end.due(began + settings.min_rekey_interval())
        });

        if stale || scheduled || !self.rotations.is_empty() {
            match self.fresh(end) {
                Ok(Some(fresh)) => return Some(fresh),
                Err(why) if idle => {
                    self.fail_rotations(end, &no_key(&why));
                    if stale || scheduled {
                        self.starved = Some(why);
                    }
                }
                _ => {}
            }
        }
        if !idle {
            return None;
        }

        let with_qkd = end.sending.as_ref().is_some_and(|s| s.key_id.is_some());
        let expiry = end.expiry().filter(|_| with_qkd);
        if settings.continue_without_qkd && expiry.is_some_and(|at| end.due(at - margin(settings)))
        {
            let why = "the key managers have not answered";
            self.starved.get_or_insert_with(|| why.into());
            return Some(current.unwrap_or(Source::ExporterOnly));
        }
        if self.starved.is_none() {
            return current.filter(|_| out_of_numbers);
        }
        let interval = settings.period().max(STARVED_INTERVAL);
        let interval = interval.min(settings.max_key_age() / 2);
        let due = stale || wear.is_some() || end.due(self.switched_at + interval);
        // A QKD key that the peer lost in a restart still serves better than none.
        let fallback = settings.continue_without_qkd && (!with_qkd || stale && !self.peer_sends);
        let fallback = fallback || settings.continue_without_qkd && out_of_numbers;
        let source = current.or(fallback.then_some(Source::ExporterOnly));
        source.filter(|_| due)
    }

    /// The next QKD key that no offer names; nothing while one may be on its way; or why not.
    fn fresh<H: Host>(&mut self, end: &mut End<H>) -> Result<Option<Source>, String> {
        if self.distrusts(end) {
            return Err(MISMATCH.into());
        }
        match (
            end.stock.ids().nth(self.keys_on_offer()),
            &self.supply.trouble,
        ) {
            (Some(id), _) => Ok(Some(Source::Fresh(id.into()))),
            (None, None) => Ok(None),
            (None, Some(trouble)) => Err(trouble.clone()),
        }
    }

    /// They are the first in the stock.
    fn keys_on_offer(&self) -> usize {
        let is_fresh = |offer: &&Offered<T>| matches!(offer.source, Source::Fresh(_));
        self.offers.iter().filter(is_fresh).count()
    }

    /// Like [`Self::fresh`], for a change of cipher, which needs no new QKD key.
    pub(super) fn source_for_change<H: Host>(
        &mut self,
        end: &mut End<H>,
        settings: &Settings,
    ) -> Result<Option<Source>, Failure> {
        if let Some(current) = current(end, settings) {
            return Ok(Some(current));
        }
        self.fresh(end).or_else(|why| {
            if !settings.continue_without_qkd {
                return Err(no_key(&why));
            }
            self.starved = Some(why);
            Ok(Some(Source::ExporterOnly))
        })
    }

    /// Says whether the offer went out, which it cannot without a free number.
    pub(super) fn offer<H: Host>(
        &mut self,
        end: &mut End<H>,
        ready: &Arc<Ready>,
        source: Source,
        changes_cipher: bool,
    ) -> Step<bool> {
        let started_at = end.host.now();
        let Some(number) = end.free_number()? else {
            return Ok(false);
        };
        self.counter += 1;
        let counter = self.counter;
        let keys = end.derive(ready, &source, counter);
        let keys = keys.expect("the source was chosen from the keys at hand");
        end.receive_with(number, &ready.link.settings, &source, &keys.follower.key)?;
        end.send(Message::Offer(Offer {
            counter,
            source: source.clone(),
            changes_cipher,
            number: WireNumber(number),
            proof: keys.leader.proof,
        }));

        let mut ticket = None;
        if matches!(source, Source::Fresh(_)) {
            let period = ready.link.settings.period();
            let on_time = |slot: &Instant| (*slot..*slot + CATCH_UP).contains(&started_at);
            let slot = self.rotated_at.map(|(slot, _)| slot + period);
            self.rotated_at = Some((slot.filter(on_time).unwrap_or(started_at), started_at));
            ticket = self.rotations.pop_front();
        }
        self.offers.push_back(Offered {
            counter,
            ready: ready.clone(),
            source,
            changes_cipher,
            number,
            keys,
            started_at,
            ticket,
        });
        Ok(true)
    }

    /// Answers to offers that were dropped since are ignored, here and in `rejected`.
    pub(super) fn accepted<H: Host<Ticket = T>>(
        &mut self,
        end: &mut End<H>,
        accept: &Accept,
    ) -> Step {
        let Some(offer) = self.offers.front().filter(|o| o.counter == accept.counter) else {
            return Ok(());
        };
        if accept.proof != offer.keys.follower.proof {
            end.failed_confirmations += 1;
            return Err(Halt::Protocol("a wrong proof"));
        }
        let exchange = end.host.now() - offer.started_at;
        let own_switch = end.switch(&offer.ready, &offer.source, &offer.keys, accept.number.0)?;
        let offer = self.offers.pop_front().expect("it was there above");

        self.in_step = end.sending.is_some();
        self.outdated = false;
        self.peer_sends = true;
        self.peer_wear = None;
        self.switched_at = end.host.now();
        if matches!(offer.source, Source::Fresh(_)) {
            self.starved = None;
        }
        if let Some(ticket) = offer.ticket {
            end.host.answer(ticket, Ok(()));
        }
        if offer.changes_cipher {
            let peer_switch = accept.switch_time.min(exchange);
            self.commit(
                end,
                Some((exchange - peer_switch, peer_switch + own_switch)),
            );
        }
        Ok(())
    }

    pub(super) fn rejected<H: Host<Ticket = T>>(
        &mut self,
        end: &mut End<H>,
        counter: u64,
        cause: Rejection,
    ) -> Step {
        let Some(offer) = self.offers.pop_front_if(|offer| offer.counter == counter) else {
            return Ok(());
        };
        if let Some(ticket) = offer.ticket {
            self.rotations.push_front(ticket);
        }
        if cause == Rejection::WrongProof {
            end.failed_confirmations += 1;
            self.distrust_until = Some(end.host.now() + DISTRUST);
        }
        match &offer.source {
            Source::Fresh(id) => end.stock.discard(id),
            Source::Current(_) => end.stock.current = None,
            Source::ExporterOnly => return Err(Halt::Protocol("other keys from the same channel")),
        }
        if matches!(offer.source, Source::Fresh(_)) && cause == Rejection::WrongProof {
            self.starved = Some(MISMATCH.into());
            // The keys that came with it are no better.
            end.stock.truncate(self.keys_on_offer());
            self.supply.clear(end);
            self.supply.shrink();
        }
        Ok(end.host.engine().erase(Direction::Receive, offer.number)?)
    }

    pub(super) fn drop_offers<H: Host<Ticket = T>>(&mut self, end: &mut End<H>, why: &Failure) {
        self.in_step &= self.offers.is_empty();
        for ticket in self.offers.drain(..).filter_map(|offer| offer.ticket) {
            end.host.answer(ticket, Err(why.clone()));
        }
    }
}

/// The QKD key in use, if it has enough life left to derive from.
fn current<H: Host>(end: &End<H>, settings: &Settings) -> Option<Source> {
    let current = end.stock.current.as_ref()?;
    let usable_until = current.since + settings.max_key_age() - margin(settings);
    (end.host.now() < usable_until).then(|| Source::Current(current.key.id.clone()))
}

/// The end of a QKD key's life, which is left for moving off it without a gap.
fn margin(settings: &Settings) -> Duration {
    (settings.max_key_age() / 5).min(Duration::from_secs(10))
}

pub(super) fn no_key(why: &str) -> Failure {
    Failure::new(FailureKind::NoKey, format!("no new QKD key: {why}"))
}
