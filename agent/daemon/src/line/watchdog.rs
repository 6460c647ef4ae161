//! A thread that watches a line's counts for alarms, and does its link-loss forwarding. It is apart
//! from the key protocol, which must not wait while a board's counters are read.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use qtrunk_engine::{Carrier, Engine, Upsets};
use qtrunk_protocol::{State, Status};

use super::Snapshot;
use crate::audit::Audit;
use crate::config::LineConfig;
use crate::engine::lock;
use crate::log;

const INTERVAL: Duration = Duration::from_secs(1);
/// An alarm for a count ends after this many looks without growth.
const QUIET_LOOKS: u32 = 10;
/// An idle line carries at least two cells a second.
const SILENT_LOOKS: u32 = 3;
/// How long a link that still sends may be down, as while an agent restarts, and keep its carrier.
const RIDE_THROUGH: Duration = Duration::from_secs(3);

/// The alarms that a growing count raises, with what it counts.
const COUNTED: [(&str, &str); 6] = [
    ("failed_tags", "cells with a wrong tag"),
    ("replays", "cells that were repeated or late"),
    ("key_mismatch", "keys that the two ends derived differently"),
    ("upset_corrected", "corrected upsets in the key table"),
    ("upset_uncorrectable", "upsets that erased all keys"),
    ("illegal_state", "illegal states that erased all keys"),
];

#[derive(Clone, Default)]
pub struct Vitals {
    pub upsets: Upsets,
    /// Whether each is raised.
    pub alarms: Vec<(&'static str, bool)>,
}

pub(super) struct Watchdog {
    config: Arc<LineConfig>,
    engine: Arc<dyn Engine>,
    audit: Audit,
    snapshot: Arc<Mutex<Arc<Snapshot>>>,
    vitals: Arc<Mutex<Vitals>>,
    /// For each of `COUNTED`, and the looks that its alarm has left.
    counts: [(u64, u32); COUNTED.len()],
    /// Accepted cells, and the looks since they grew.
    heard: (u64, u32),
    down_since: Option<Instant>,
}

impl Watchdog {
    pub fn new(
        config: Arc<LineConfig>,
        engine: Arc<dyn Engine>,
        audit: Audit,
        snapshot: Arc<Mutex<Arc<Snapshot>>>,
    ) -> Self {
        let names = COUNTED.map(|(name, _)| name).into_iter();
        let names = names.chain(["line_silent", "carrier_dropped", "carrier_stuck"]);
        let vitals = Vitals {
            alarms: names.map(|name| (name, false)).collect(),
            ..Vitals::default()
        };
        Self {
            config,
            engine,
            audit,
            snapshot,
            vitals: Arc::new(Mutex::new(vitals)),
            counts: Default::default(),
            heard: (0, 0),
            down_since: None,
        }
    }

    pub fn vitals(&self) -> Arc<Mutex<Vitals>> {
        self.vitals.clone()
    }

    /// `changed` tells of each change of the link's state, and closes when the line ends.
    pub fn run(mut self, changed: &Receiver<()>) {
        let mut look_at = Instant::now();
        loop {
            let snapshot = lock(&self.snapshot).clone();
            if Instant::now() >= look_at {
                self.look(&snapshot.status);
                look_at = Instant::now() + INTERVAL;
            }
            self.forward_loss(&snapshot.status);
            let pause = look_at.saturating_duration_since(Instant::now());
            if changed.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
                return;
            }
        }
    }

    /// An engine that does not answer shows in the link's state.
    fn look(&mut self, status: &Status) {
        let (Ok(line), Ok(upsets)) = (self.engine.line_counters(), self.engine.upsets()) else {
            return;
        };
        lock(&self.vitals).upsets = upsets;
        let counts = [
            line.cells_dropped_bad_tag,
            line.cells_dropped_replay,
            status.keys.failed_confirmations,
            upsets.corrected,
            upsets.uncorrectable,
            upsets.illegal_states,
        ];
        for (index, (count, (name, what))) in counts.into_iter().zip(COUNTED).enumerate() {
            let (before, left) = self.counts[index];
            // A count that fell is that of a board that has started again.
            let left = match count != before && count > 0 {
                true => QUIET_LOOKS,
                false => left.saturating_sub(1),
            };
            self.counts[index] = (count, left);
            self.set(status, name, left > 0, &format!("{what}: {count} in all"));
        }

        let accepted = line.accepted_cells;
        let is_silent = accepted == self.heard.0 && sends_both_ways(status);
        self.heard = (accepted, if is_silent { self.heard.1 + 1 } else { 0 });
        let reason = if is_silent {
            "no cell comes from the peer"
        } else {
            ""
        };
        self.set(status, "line_silent", self.heard.1 >= SILENT_LOOKS, reason);
    }

    /// Repeats itself at each look, for a board may have started again.
    fn forward_loss(&mut self, status: &Status) {
        let is_down = status.link.is_some() && status.condition.state == State::Down;
        self.down_since = is_down.then(|| self.down_since.unwrap_or_else(Instant::now));
        let is_brief = (self.down_since).is_some_and(|since| since.elapsed() < RIDE_THROUGH);
        let (carrier, reason) = if !self.config.link_loss_forwarding {
            (Carrier::Always, "")
        } else if self.heard.1 >= SILENT_LOOKS {
            (Carrier::Dropped, "the line is silent")
        } else if sends_both_ways(status) {
            (Carrier::WhileSending, "")
        } else if is_brief && self.engine.keys().is_ok_and(|keys| keys.sending.is_some()) {
            return;
        } else {
            (Carrier::Dropped, &status.condition.reason[..])
        };
        match self.engine.set_carrier(carrier) {
            Ok(()) => {
                self.set(status, "carrier_stuck", false, "");
                let is_dropped = carrier == Carrier::Dropped;
                self.set(status, "carrier_dropped", is_dropped, reason);
            }
            Err(error) if self.config.link_loss_forwarding => {
                self.set(status, "carrier_stuck", true, &error.to_string());
            }
            Err(_) => {}
        }
    }

    fn set(&self, status: &Status, name: &'static str, raised: bool, reason: &str) {
        let mut vitals = lock(&self.vitals);
        let Some(alarm) = (vitals.alarms.iter_mut()).find(|alarm| **alarm == (name, !raised))
        else {
            return;
        };
        alarm.1 = raised;
        drop(vitals);
        let link = status.link.as_ref().map(|link| link.id.as_str());
        self.audit.alarm(link, name, raised, reason);
        let line = &self.config.name;
        match raised {
            true => log::say(format_args!("line {line}: ALARM {name}: {reason}")),
            false => log::say(format_args!("line {line}: alarm {name} is over")),
        }
    }
}

fn sends_both_ways(status: &Status) -> bool {
    status.link.is_some() && matches!(status.condition.state, State::Secured | State::Starved)
}
