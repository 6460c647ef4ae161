//! The loop of a line's thread.

use std::io;
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use qtrunk_protocol::{Endpoint, Status};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::watch;

use super::host::LineHost;
use super::peer::{Peer, explain};
use super::timer::Timer;
use super::{Event, KmeCounters, Snapshot};
use crate::config::{EngineConfig, LineConfig};
use crate::engine::lock;
use crate::memory;

pub(super) struct Runner {
    endpoint: Endpoint<LineHost>,
    config: Arc<LineConfig>,
    kme: KmeCounters,
    published: Arc<Mutex<Arc<Snapshot>>>,
    changed: watch::Sender<()>,
    watchdog: SyncSender<()>,
    /// The latest line of the log about the link's state.
    logged: String,
}

impl Runner {
    pub fn new(
        mut endpoint: Endpoint<LineHost>,
        config: Arc<LineConfig>,
        changed: watch::Sender<()>,
        watchdog: SyncSender<()>,
    ) -> Self {
        let (status, kme) = (endpoint.status(), KmeCounters::default());
        endpoint.host_mut().trail.follow(None, &status);
        let snapshot = Snapshot {
            status,
            kme,
            changed_at: None,
        };
        Self {
            endpoint,
            config,
            kme,
            published: Arc::new(Mutex::new(Arc::new(snapshot))),
            changed,
            watchdog,
            logged: String::new(),
        }
    }

    pub fn published(&self) -> Arc<Mutex<Arc<Snapshot>>> {
        self.published.clone()
    }

    pub async fn run(mut self, mut inbox: UnboundedReceiver<Event>, mut timer: Timer) {
        loop {
            let wake = self.advance();
            memory::wipe_stack();
            if let Some(wake) = wake {
                timer.ring_by(wake);
            }
            tokio::select! {
                biased;
                event = inbox.recv() => match event {
                    None | Some(Event::Stop) => break,
                    Some(event) => self.handle(event),
                },
                filled = self.peer().fill() => {
                    let received = filled.and_then(|()| self.receive());
                    self.survive(received);
                }
                () = timer.rung() => {
                    let alive = self.peer().check();
                    self.survive(alive);
                }
            }
        }
        // A board goes on sending without us.
        let host = self.endpoint.host_mut();
        if matches!(self.config.engine, EngineConfig::Cpu(_)) && host.engine.zeroize().is_ok() {
            host.trail.stopped_sending();
        }
    }

    fn peer(&mut self) -> &mut Peer {
        &mut self.endpoint.host_mut().peer
    }

    #[inline(never)] // See `advance`.
    fn handle(&mut self, event: Event) {
        match event {
            Event::Command(command, ticket) => self.endpoint.command(command, ticket),
            Event::Fetched(keys, time) => {
                self.kme.requests += 1;
                self.kme.failures += u64::from(keys.is_err());
                self.kme.time += time;
                self.endpoint.fetched(keys);
            }
            Event::Loaded(result) => self.endpoint.loaded(result),
            Event::Opened(Ok(opened)) => self.peer().opened(Some(opened)),
            Event::Opened(Err(reason)) => {
                self.peer().opened(None);
                if self.peer().is_connected() {
                    let log = &mut self.endpoint.host_mut().log;
                    log.say(format_args!("cannot renew the peer channel: {reason}"));
                } else {
                    self.endpoint.disconnected(&reason);
                }
            }
            Event::Renew => self.peer().renew(),
            Event::Stop => {}
        }
    }

    #[inline(never)] // See `advance`.
    fn receive(&mut self) -> io::Result<()> {
        while let Some(message) = self.peer().take()? {
            self.endpoint.receive(message);
        }
        Ok(())
    }

    fn survive(&mut self, channel: io::Result<()>) {
        if let Err(error) = channel {
            self.peer().close();
            self.endpoint.disconnected(&explain(&error));
        }
    }

    /// Not inlined, so that what it leaves on the stack lies below `run`, which wipes that.
    #[inline(never)]
    fn advance(&mut self) -> Option<Instant> {
        if self.peer().is_outlived() {
            self.survive(Err(io::Error::other("the channel could not be renewed")));
        }
        let mut wake = self.endpoint.advance();
        if self.peer().has_next()
            && (!self.peer().is_connected() || self.endpoint.ready_to_renew())
            && let Some(exporter) = self.peer().take_over()
        {
            self.endpoint.connected(exporter);
            let received = self.receive();
            self.survive(received);
            wake = self.endpoint.advance();
        }
        let wake = wake.into_iter().chain(self.peer().advance()).min();
        // The peer hears first, so that a caller who asks it next finds it up to date.
        self.peer().push();
        self.publish();
        wake
    }

    fn publish(&mut self) {
        let (status, kme) = (self.endpoint.status(), self.kme);
        let earlier = lock(&self.published).clone();
        let has_changed = status.keys.cipher_changes != earlier.status.keys.cipher_changes;
        let changed_at = has_changed.then(SystemTime::now).or(earlier.changed_at);
        let snapshot = Arc::new(Snapshot {
            status,
            kme,
            changed_at,
        });
        *lock(&self.published) = snapshot.clone();
        let host = self.endpoint.host_mut();
        for (ticket, result) in host.answers.drain(..) {
            host.trail.answered(ticket.change, &result);
            let _ = ticket.caller.send(result.map(|()| snapshot.clone()));
        }
        if snapshot.differs_beyond_keys(&earlier) {
            // An engine that is out of reach may still be sending.
            if snapshot.status.cipher.is_none()
                && host.trail.is_keyed()
                && host.engine.keys().is_ok_and(|keys| keys.sending.is_none())
            {
                host.trail.stopped_sending();
            }
            host.trail.follow(Some(&earlier.status), &snapshot.status);
            self.changed.send_replace(());
            if snapshot.status.condition != earlier.status.condition {
                let _ = self.watchdog.try_send(());
            }
            let text = describe(&snapshot.status);
            if text != self.logged {
                self.endpoint.host_mut().log.say(&text);
                self.logged = text;
            }
        }
    }
}

impl Snapshot {
    /// Whether more has happened than rotations.
    pub fn differs_beyond_keys(&self, other: &Self) -> bool {
        fn essence(status: &Status) -> impl PartialEq {
            (
                (&status.link, &status.condition, status.peer_connected),
                (&status.cipher, &status.changing_to, status.without_qkd()),
                (status.zeroized, status.peer_zeroized),
            )
        }
        essence(&self.status) != essence(&other.status)
    }
}

fn describe(status: &Status) -> String {
    let (state, reason) = (status.condition.state, &status.condition.reason);
    match (&status.link, &status.cipher) {
        (None, _) if status.peer_connected => "no link; the peer is connected".into(),
        (None, _) => format!("no link; {reason}"),
        (Some(link), Some(cipher)) if reason.is_empty() => {
            format!("link {} is {state} with {cipher}", link.id)
        }
        (Some(link), _) => format!("link {} is {state}: {reason}", link.id),
    }
}
