//! Keeps a channel to the peer: makes it, notices its death, and renews it in time.

use std::future::pending;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use qtrunk_protocol::Message;
use qtrunk_protocol::derive::Exporter;
use rustls::ClientConfig;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::JoinSet;

use super::Event;
use crate::channel::{self, Channel, Opened};
use crate::config::{LineConfig, Reach};
use crate::doctor::{self, Attendant};
use crate::frame::Frame;
use crate::listener::Listener;

/// Each channel brings a new key exchange, a new exporter, and a new look at the certificates.
const RENEW_AFTER: Duration = Duration::from_secs(180);
/// How long a channel may outlive its renewal being due, which waits for a change of cipher.
const GRACE: Duration = Duration::from_secs(60);
/// The same after a change of TLS files, which may have revoked the peer.
const RELOAD_GRACE: Duration = Duration::from_secs(5);
/// It is by sending that an end learns of a cut path, or of a peer that has restarted.
const KEEPALIVE: Duration = Duration::from_millis(500);
/// For a peer that hangs while its host still answers.
const SILENCE: Duration = Duration::from_secs(12);
const REDIAL: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(500)];

pub(super) struct Peer {
    channel: Option<Box<Channel>>,
    /// One that is to take over.
    next: Option<Opened>,
    /// The one that it took over from. The peer must not see it close before it has moved too.
    previous: Option<Box<Channel>>,
    opened_at: Instant,
    renew_at: Instant,
    ends_at: Instant,
    dialer: Option<Dialer>,
}

struct Dialer {
    address: Arc<str>,
    tls: Arc<ClientConfig>,
    events: UnboundedSender<Event>,
    dialing: bool,
    not_before: Instant,
    pause: Duration,
}

impl Dialer {
    fn back_off(&mut self) {
        self.not_before = Instant::now() + self.pause;
        self.pause = (self.pause * 2).min(REDIAL[1]);
    }

    fn dial(&mut self) {
        self.dialing = true;
        let (address, tls, events) = (self.address.clone(), self.tls.clone(), self.events.clone());
        tokio::spawn(async move {
            let opened = channel::dial(&address, tls).await;
            let opened = opened.map_err(|error| format!("{address}: {}", explain(&error)));
            let _ = events.send(Event::Opened(opened));
        });
    }
}

impl Peer {
    pub fn start(
        line: &LineConfig,
        attendant: Attendant,
        events: &UnboundedSender<Event>,
    ) -> Result<Self> {
        let now = Instant::now();
        let dialer = match &line.reach {
            Reach::Connect(address) => Some(Dialer {
                address: address.as_str().into(),
                tls: channel::client_config(&line.credentials, &line.peer),
                events: events.clone(),
                dialing: false,
                not_before: now,
                pause: REDIAL[0],
            }),
            Reach::Listen(address) => {
                let mut tls = channel::server_config(&line.credentials);
                tls.alpn_protocols.push(doctor::ALPN.into());
                let listener = Listener::bind(*address, tls, std::slice::from_ref(&line.peer));
                let listener = listener.with_context(|| format!("listen: {address}"))?;
                tokio::spawn(listen(listener, attendant, events.clone()));
                None
            }
        };
        Ok(Self {
            channel: None,
            next: None,
            previous: None,
            opened_at: now,
            renew_at: now,
            ends_at: now,
            dialer,
        })
    }

    pub fn is_connected(&self) -> bool {
        self.channel.is_some()
    }

    pub fn has_next(&self) -> bool {
        self.next.is_some()
    }

    pub fn opened(&mut self, opened: Option<Opened>) {
        if let Some(dialer) = &mut self.dialer {
            dialer.dialing = false;
            if opened.is_none() {
                dialer.back_off();
            }
        }
        self.next = opened;
    }

    /// Moves to the next channel, if there is one.
    pub fn take_over(&mut self) -> Option<Exporter> {
        let Opened { channel, exporter } = self.next.take()?;
        self.previous = self.channel.replace(channel);
        self.opened_at = Instant::now();
        self.renew_at = self.opened_at + RENEW_AFTER;
        self.ends_at = self.renew_at + GRACE;
        Some(exporter)
    }

    /// For new TLS files at this end.
    pub fn renew(&mut self) {
        self.renew_at = Instant::now();
        self.ends_at = self.ends_at.min(self.renew_at + RELOAD_GRACE);
        if let (Some(channel), None) = (&mut self.channel, &self.dialer) {
            channel.queue(&Frame::Renew);
        }
    }

    pub fn close(&mut self) {
        self.previous = None;
        if let Some(channel) = self.channel.take() {
            tokio::spawn(channel.close());
        }
        if let Some(dialer) = &mut self.dialer {
            if self.opened_at.elapsed() > REDIAL[1] {
                dialer.pause = REDIAL[0];
            }
            dialer.back_off();
        }
    }

    pub fn send(&mut self, message: Message) {
        if let Some(channel) = &mut self.channel {
            channel.queue(&Frame::Message(message));
        }
    }

    pub fn push(&mut self) {
        if let Some(channel) = &mut self.channel {
            channel.push();
        }
    }

    pub async fn fill(&mut self) -> io::Result<()> {
        match &mut self.channel {
            Some(channel) => channel.fill().await,
            None => pending().await,
        }
    }

    pub fn take(&mut self) -> io::Result<Option<Message>> {
        while let Some(channel) = &mut self.channel {
            match channel.take()? {
                Some(Frame::Message(message)) => {
                    self.previous = None;
                    return Ok(Some(message));
                }
                Some(Frame::Renew) => self.renew_at = Instant::now(),
                Some(Frame::Alive) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// Call it only when nothing waits to be read, so that our own delays are not the peer's.
    pub fn check(&self) -> io::Result<()> {
        match &self.channel {
            Some(channel) if channel.heard_at.elapsed() >= SILENCE => {
                let seconds = SILENCE.as_secs();
                Err(io::Error::other(format!("it was silent for {seconds} s")))
            }
            _ => Ok(()),
        }
    }

    pub fn is_outlived(&self) -> bool {
        self.is_connected() && Instant::now() >= self.ends_at
    }

    /// Does what is due, and says when more will be.
    pub fn advance(&mut self) -> Option<Instant> {
        let now = Instant::now();
        let keep = self.channel.as_mut().map(|channel| {
            if now >= channel.spoke_at + KEEPALIVE {
                channel.queue(&Frame::Alive);
            }
            let silent_at = channel.heard_at + SILENCE;
            (channel.spoke_at + KEEPALIVE)
                .min(silent_at)
                .min(self.ends_at)
        });
        let dialer = self.dialer.as_mut();
        let Some(dialer) = dialer.filter(|dialer| !dialer.dialing && self.next.is_none()) else {
            return keep;
        };
        let dial_at = match self.channel {
            Some(_) => dialer.not_before.max(self.renew_at),
            None => dialer.not_before,
        };
        if now < dial_at {
            return Some(keep.map_or(dial_at, |keep| keep.min(dial_at)));
        }
        dialer.dial();
        keep
    }
}

async fn listen(mut listener: Listener, mut attendant: Attendant, events: UnboundedSender<Event>) {
    // A leader makes one channel at a time, so a newer one is the only one that matters.
    let mut latest = JoinSet::new();
    loop {
        let Some(stream) = attendant.take(listener.accept().await.stream) else {
            continue;
        };
        latest.shutdown().await;
        let events = events.clone();
        latest.spawn(async move {
            if let Ok(opened) = channel::welcome(stream).await {
                let _ = events.send(Event::Opened(Ok(opened)));
            }
        });
    }
}

pub fn explain(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof => "it closed the connection".into(),
        _ => qtrunk_tls::explain(error),
    }
}
