//! The traffic key that an end sends with: moving to it, and watching it wear out.

use std::time::{Duration, Instant};

use qtrunk_engine::{Direction, KeyState, Number};

use crate::derive::{Context, Derived, Proof, derive};
use crate::end::{End, Ready, Step};
use crate::host::Host;
use crate::limits::{BYTE_CHECK, CELLS_PER_KEY, KEY_CHECK};
use crate::message::{Source, Wear};

pub(crate) struct Sending {
    /// The leader's proof, which names the pair of keys.
    pub generation: Proof,
    pub cipher: String,
    protects: bool,
    pub key_id: Option<String>,
    /// When the key that it was derived from first served.
    pub since: Instant,
    /// The age at which the engine stops by itself.
    pub max_age: Duration,
    meter: Option<Meter>,
}

/// Counts the bytes under one key, while the link has a byte limit.
struct Meter {
    start: u64,
    started_at: Instant,
    read_at: Instant,
}

impl<H: Host> End<H> {
    /// Gives nothing if this end lacks the QKD key.
    pub fn derive(&self, ready: &Ready, source: &Source, counter: u64) -> Option<Derived> {
        let key = match source {
            Source::Fresh(id) => Some(self.stock.find(id)?),
            Source::Current(id) => {
                let current = self.stock.current.as_ref();
                Some(&current.filter(|current| current.key.id == *id)?.key)
            }
            Source::ExporterOnly => None,
        };
        let (name, peer) = (&self.options.name, &self.options.peer);
        let leads = self.options.leads;
        let (leader, follower) = if leads { (name, peer) } else { (peer, name) };
        let context = Context {
            link: &ready.link.id,
            leader,
            follower,
            cipher: &ready.link.settings.cipher,
            key_bytes: ready.key_bytes,
            qkd: key.map(|key| (key.id.as_str(), key.bytes.as_slice())),
            counter,
        };
        Some(derive(&self.session.as_ref()?.exporter, &context))
    }

    /// Moves the sender to keys that the peer has confirmed and installed. Gives how long it took.
    pub fn switch(
        &mut self,
        ready: &Ready,
        source: &Source,
        keys: &Derived,
        number: Number,
    ) -> Step<Duration> {
        let settings = &ready.link.settings;
        let start = self.host.now();
        match source {
            Source::Fresh(id) => self.stock.consume(id, start),
            Source::Current(_) => {}
            Source::ExporterOnly => self.stock.current = None,
        }
        let since = match source {
            Source::ExporterOnly => Some(start),
            _ => self.stock.current.as_ref().map(|current| current.since),
        };
        let max_age = settings.max_key_age();
        let Some(since) = since.filter(|&since| start < since + max_age) else {
            self.stop()?;
            return Ok(Duration::ZERO);
        };

        let share = match self.options.leads {
            true => &keys.leader,
            false => &keys.follower,
        };
        let life = since + max_age - start;
        self.send_with(number, &settings.cipher, &share.key, life)?;
        self.host.switched(&ready.link, source.key_id(), life);
        self.sending = Some(Sending {
            generation: keys.leader.proof,
            cipher: settings.cipher.clone(),
            protects: ready.protects,
            key_id: source.key_id().map(Into::into),
            since,
            max_age,
            meter: None,
        });
        self.switches += 1;
        self.loader.note_use(&settings.cipher);
        self.wear = None;
        self.checked_at = self.host.now();
        Ok(self.checked_at - start)
    }

    /// When the key in use becomes too old.
    pub fn expiry(&self) -> Option<Instant> {
        let sending = self.sending.as_ref()?;
        Some(sending.since + sending.max_age.min(self.settings()?.max_key_age()))
    }

    /// Erases the transmit key. The receive keys stay, for the peer may be about to use one.
    pub fn stop(&mut self) -> Step {
        self.sending = None;
        self.wear = Some(Wear::Stopped);
        if let Some(number) = self.table.sending {
            self.host.engine().erase(Direction::Transmit, number)?;
            self.table.moved_to(None, self.host.now());
        }
        Ok(())
    }

    /// Stops sending without QKD or without protection, unless the stored link is set to.
    pub fn insist_on_settings(&mut self) -> Step {
        let Some(sending) = &self.sending else {
            return Ok(());
        };
        let allowed = self.settings().is_some_and(|settings| {
            (sending.key_id.is_some() || settings.continue_without_qkd)
                && (sending.protects || sending.cipher == settings.cipher)
        });
        if !allowed {
            self.stop()?;
        }
        Ok(())
    }

    pub fn watch_key(&mut self) -> Step {
        self.expire_receive_keys()?;
        if let (Some(current), Some(settings)) = (&self.stock.current, self.settings())
            && self.due(current.since + settings.max_key_age())
        {
            self.stock.current = None;
        }
        if self.expiry().is_some_and(|expiry| self.due(expiry)) {
            self.stop()?;
        }
        if self.table.sending.is_none() && self.sending.is_none() {
            return Ok(());
        }
        if self.due(self.checked_at + KEY_CHECK) {
            self.check_engine()?;
            self.wake_at(self.checked_at + KEY_CHECK);
        }
        self.watch_bytes()
    }

    fn check_engine(&mut self) -> Step {
        self.checked_at = self.host.now();
        let keys = self.table.look(self.host.engine(), self.checked_at)?;
        if keys.sending.is_none() {
            return self.stop();
        }
        if self.sending.is_some() && !keys.receive.contains(&KeyState::Live) {
            self.wear = Some(Wear::Stopped);
        } else if keys.cells_sent >= CELLS_PER_KEY {
            self.wear = self.wear.max(Some(Wear::PacketNumbers));
        }
        Ok(())
    }

    fn watch_bytes(&mut self) -> Step {
        let limit = self.settings().map_or(0, |settings| settings.rekey_bytes);
        let Some(sending) = self.sending.as_mut().filter(|_| limit > 0) else {
            return Ok(());
        };
        if self.wear.is_some() {
            return Ok(());
        }
        let now = self.host.now();
        if let Some(Meter { read_at, .. }) = sending.meter
            && now < read_at
        {
            self.wake_at(read_at);
            return Ok(());
        }

        let total = self.host.engine().line_counters()?.sent_bytes;
        let meter = sending.meter.get_or_insert(Meter {
            start: total,
            started_at: now,
            read_at: now,
        });
        let sent = total.saturating_sub(meter.start);
        if sent >= limit {
            self.wear = Some(Wear::Bytes);
            return Ok(());
        }
        // Look again half way to where the rate so far would reach the limit.
        let ahead = ((limit - sent) as f64 / sent as f64 / 2.0).min(4.0);
        let pause = (now - meter.started_at).mul_f64(ahead);
        let read_at = now + pause.clamp(BYTE_CHECK[0], BYTE_CHECK[1]);
        meter.read_at = read_at;
        self.wake_at(read_at);
        Ok(())
    }
}
