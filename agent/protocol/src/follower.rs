//! The end that listens. It collects the keys that the leader drew, and answers its offers.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use crate::end::{End, Halt, Ready, Step};
use crate::host::{Host, Stored};
use crate::limits::{BATCH, WINDOW};
use crate::message::{Accept, Hello, Offer, Rejection, Source, Wear, WireNumber};
use crate::{Condition, Message, QkdKey, State};

pub(crate) struct Follower<T> {
    /// Offers that wait for a receive number.
    offers: VecDeque<Offer>,
    latest_counter: u64,
    change: Option<Change>,
    /// The batch that the leader waits for.
    batch: Option<Batch>,
    collecting: bool,
    reported_wear: Option<Wear>,
    /// The leader no longer has the stored link.
    orphaned: bool,
    /// As the leader sees the link.
    condition: Option<Condition>,
    /// Calls that are answered once the link sends, or cannot.
    pub settling: Vec<T>,
}

struct Change {
    serial: u64,
    cipher: String,
    ready: Option<Arc<Ready>>,
}

struct Batch {
    serial: u64,
    ids: Vec<String>,
    asked: bool,
}

impl<T> Follower<T> {
    pub fn new() -> Self {
        Self {
            offers: VecDeque::new(),
            latest_counter: 0,
            change: None,
            batch: None,
            collecting: false,
            reported_wear: None,
            orphaned: false,
            condition: None,
            settling: Vec::new(),
        }
    }

    pub fn end_session<H: Host>(&mut self, end: &mut End<H>) {
        self.abandon(end);
        self.offers.clear();
        self.latest_counter = 0;
        self.batch = None;
        self.reported_wear = None;
        self.condition.take_if(|_| end.absence.is_some());
    }

    pub fn greet<H: Host>(&mut self, end: &mut End<H>, hello: &Hello) -> Step {
        let ours = end.stored.link.as_ref().map(|link| &link.id);
        if ours.is_some() && ours != hello.link.as_ref().map(|link| &link.id) {
            self.forget(end)?;
        }
        Ok(())
    }

    pub fn receive<H: Host>(&mut self, end: &mut End<H>, message: Message) -> Step {
        match message {
            Message::Collect { serial, ids } if ids.len() <= BATCH => {
                let asked = false;
                self.batch = Some(Batch { serial, ids, asked });
            }
            Message::Prepare {
                serial,
                link,
                standing,
            } => {
                end.prepare(&link, standing);
                self.change = Some(Change {
                    serial,
                    cipher: crate::one_line(&link.settings.cipher),
                    ready: None,
                });
            }
            Message::Commit => self.commit(end)?,
            Message::Abandon => self.abandon(end),
            Message::Delete => self.forget(end)?,
            Message::Offer(offer) => {
                // The counter is what keeps a traffic key from being derived twice.
                if offer.counter <= self.latest_counter || self.offers.len() >= WINDOW {
                    return Err(Halt::Protocol("an offer out of order"));
                }
                self.latest_counter = offer.counter;
                if !end.held() {
                    self.offers.push_back(offer);
                }
                // Later messages may rest on the answer.
                self.answer_offers(end)?;
            }
            Message::Recall(receiving) => {
                end.answer_recall(receiving, self.offers.iter().map(|offer| offer.number.0))?;
            }
            Message::Condition(condition) => {
                self.condition = Some(Condition::new(condition.state, condition.reason));
            }
            _ => return Err(Halt::Protocol("a message that no leader sends")),
        }
        Ok(())
    }

    /// Gives up all work on keys, because they are about to be erased.
    pub fn drop_keys(&mut self) {
        self.offers.clear();
        self.condition = None;
    }

    pub fn collected<H: Host>(&mut self, end: &mut End<H>, result: Result<Vec<QkdKey>, String>) {
        self.collecting = false;
        let error = result.map(|keys| {
            end.stock.fetched += keys.len() as u64;
            end.stock.add(keys);
        });
        if end.held() || end.stored.link.is_none() {
            end.stock.clear();
        }
        if let Some(batch) = self.batch.take_if(|batch| batch.asked) {
            report_batch(end, batch, error.err());
        }
    }

    pub fn advance<H: Host<Ticket = T>>(&mut self, end: &mut End<H>) -> Step {
        self.drop_orphan(end);
        self.collect(end);
        if let Some(outcome) = end.loader.outcome.take()
            && let Some(change) = &mut self.change
        {
            let serial = change.serial;
            let result = outcome.map(|(ready, times)| {
                change.ready = Some(Arc::new(ready));
                times
            });
            end.send(Message::Prepared { serial, result });
        }
        self.answer_offers(end)?;
        if self.change.is_none() {
            end.insist_on_settings()?;
        }
        if end.greeted()
            && let Some(wear) = end.wear
            && self.reported_wear.replace(wear) != Some(wear)
        {
            end.send(Message::Worn(wear));
        }
        if !self.settling.is_empty()
            && (end.stored.link.is_none() || self.condition(end) != Condition::agreeing())
        {
            for ticket in self.settling.drain(..) {
                end.host.answer(ticket, Ok(()));
            }
        }
        Ok(())
    }

    pub fn condition<H: Host>(&self, end: &End<H>) -> Condition {
        let sends = end.table.sending.is_some();
        let fits = |condition: &Condition| {
            sends || matches!(condition.state, State::Blocked | State::Down)
        };
        end.obstructed()
            .or_else(|| self.condition.clone().filter(fits))
            .unwrap_or_else(Condition::agreeing)
    }

    pub fn changing_to(&self) -> Option<&str> {
        self.change.as_ref().map(|change| change.cipher.as_str())
    }

    fn collect<H: Host>(&mut self, end: &mut End<H>) {
        let Some(mut batch) = self.batch.take_if(|_| !self.collecting) else {
            return;
        };
        // A batch is announced again when a channel was replaced before its answer.
        let held: HashSet<&str> = end.stock.ids().collect();
        let missing = batch.ids.iter().filter(|id| !held.contains(id.as_str()));
        let missing: Vec<String> = missing.cloned().collect();
        if missing.is_empty() || end.held() {
            return report_batch(end, batch, None);
        }
        end.host.collect(missing);
        self.collecting = true;
        batch.asked = true;
        self.batch = Some(batch);
    }

    fn commit<H: Host>(&mut self, end: &mut End<H>) -> Step {
        let ready = self.change.take().and_then(|change| change.ready);
        let ready = ready.ok_or(Halt::Protocol("a commit of nothing prepared"))?;
        if end.stored.link.as_ref() != Some(&ready.link) {
            let cipher = &ready.link.settings.cipher;
            if end.settings().is_some_and(|s| s.cipher != *cipher) {
                end.cipher_changes += 1;
                end.table.keep_to(cipher, end.host.now());
            }
            // The leader's copy is the one that counts, and it comes again with the next channel.
            let _ = end.force(Stored {
                link: Some(ready.link.clone()),
                zeroized: end.stored.zeroized,
            });
        }
        end.ready = Some(ready);
        self.orphaned = false;
        Ok(())
    }

    fn abandon<H: Host>(&mut self, end: &mut End<H>) {
        self.change = None;
        self.offers.retain(|offer| !offer.changes_cipher);
        end.loader.cancel();
    }

    fn forget<H: Host>(&mut self, end: &mut End<H>) -> Step {
        self.abandon(end);
        self.drop_keys();
        end.ready = None;
        self.orphaned = true;
        self.drop_orphan(end);
        end.wipe()
    }

    /// A hold is this end's own, and its operator must still find the link to lift it.
    fn drop_orphan<H: Host>(&mut self, end: &mut End<H>) {
        if self.orphaned && !end.stored.zeroized {
            self.orphaned = false;
            let _ = end.force(Stored::default());
        }
    }

    fn answer_offers<H: Host>(&mut self, end: &mut End<H>) -> Step {
        while let Some(offer) = self.offers.front() {
            let ready = match offer.changes_cipher {
                true => self.change.as_ref().and_then(|change| change.ready.clone()),
                false => end.ready.clone(),
            };
            let ready = ready.ok_or(Halt::Protocol("an offer for nothing prepared"))?;
            if offer.source == Source::ExporterOnly && !ready.link.settings.continue_without_qkd {
                return Err(Halt::Protocol("an offer without a QKD key"));
            }
            let Some(answer) = answer(end, &ready, offer)? else {
                break;
            };
            if matches!(answer, Message::Accept(_)) {
                self.reported_wear = None;
            }
            end.send(answer);
            self.offers.pop_front();
        }
        Ok(())
    }
}

/// Gives nothing while no receive number is free.
fn answer<H: Host>(end: &mut End<H>, ready: &Ready, offer: &Offer) -> Step<Option<Message>> {
    let counter = offer.counter;
    let reject = |cause| Ok(Some(Message::Reject { counter, cause }));
    let Some(keys) = end.derive(ready, &offer.source, counter) else {
        return reject(Rejection::UnknownKey);
    };
    if keys.leader.proof != offer.proof {
        end.failed_confirmations += 1;
        end.stock.discard(offer.source.key_id().unwrap_or_default());
        return reject(Rejection::WrongProof);
    }
    let Some(number) = end.free_number()? else {
        return Ok(None);
    };
    let settings = &ready.link.settings;
    end.receive_with(number, settings, &offer.source, &keys.leader.key)?;
    Ok(Some(Message::Accept(Accept {
        counter,
        number: WireNumber(number),
        proof: keys.follower.proof,
        switch_time: end.switch(ready, &offer.source, &keys, offer.number.0)?,
    })))
}

fn report_batch<H: Host>(end: &mut End<H>, batch: Batch, error: Option<String>) {
    let Batch {
        serial, mut ids, ..
    } = batch;
    let held: HashSet<&str> = end.stock.ids().collect();
    ids.retain(|id| held.contains(id.as_str()));
    let ids = match error {
        Some(error) if ids.is_empty() => Err(crate::one_line(&error)),
        _ => Ok(ids),
    };
    end.send(Message::Collected { serial, ids });
}
