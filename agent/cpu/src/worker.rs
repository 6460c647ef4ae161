//! The thread that moves frames.
//!
//! One thread serves both directions. A host often answers a frame within the system call that
//! delivers it, and the answer then leaves without another thread having to wake.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};

use libc::{POLLIN, POLLOUT, pollfd};
use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_engine::{LineCounters, PortCounters};
use qtrunk_ports::{Client, LineReceiver, wait};

use crate::codec::Rejection;
use crate::inbound::Inbound;
use crate::ports::{Port, Ports};
use crate::shared::{Shared, lock};
use crate::traffic::{Checker, Generator};

/// How often an idle line gets an empty cell, and the devices are looked after.
const TICK: Duration = Duration::from_millis(100);
/// Sealed cells go to the line at this size, while they are still in the processor's cache.
const TRANSMIT_BYTES: usize = 56 * 1024;
/// More than the line's socket can hold.
const SETTLE_BATCHES: usize = 2048;

/// More than this thread ever uses.
const STACK_BYTES: usize = 64 * 1024;

// Places in the poll set.
const LINE: usize = 0;
const WAKER: usize = 1;
const FIRST_CLIENT: usize = 2;

/// Asks the worker to deliver what the line has brought so far, and to say when it has.
pub type Settle = mpsc::Sender<()>;

pub struct Worker {
    shared: Arc<Shared>,
    /// The worker ends when this closes.
    requests: mpsc::Receiver<Settle>,
    inbound: Inbound,
    ports: Ports,
    generator: Option<Generator>,
    descriptors: Vec<pollfd>,
    /// The port that is served first, so that a full line is shared fairly.
    turn: usize,
    next_tick: Instant,
    cells_at_tick: u64,
}

impl Worker {
    pub fn new(
        shared: Arc<Shared>,
        requests: mpsc::Receiver<Settle>,
        line: LineReceiver,
        clients: Vec<(u8, Client)>,
        traffic: u32,
    ) -> Self {
        let now = Instant::now();
        let mut ports = Ports::default();
        for (port, client) in clients {
            ports.all[usize::from(port)].client = Some(client);
        }
        let vacant = (0..).zip(&ports.all).filter(|(_, p)| p.client.is_none());
        let generator = Generator::new(vacant.map(|(port, _)| port).collect(), traffic, now);
        ports.checker = generator.is_some().then(Checker::default);
        Self {
            shared,
            requests,
            inbound: Inbound::new(line),
            ports,
            generator,
            descriptors: Vec::new(),
            turn: 0,
            next_tick: now,
            cells_at_tick: 0,
        }
    }

    pub fn run(mut self) -> io::Result<()> {
        let mut more = false;
        loop {
            self.wait(more)?;
            let now = Instant::now();
            if self.descriptors[WAKER].revents != 0 && !self.serve_requests(now) {
                self.set_carrier(false);
                return Ok(());
            }
            if now >= self.next_tick {
                self.tick(now);
            }
            self.serve_line(now);
            more = self.serve_clients(Instant::now());
            self.publish();
        }
    }

    fn wait(&mut self, more: bool) -> io::Result<()> {
        let entry = |source: &dyn AsFd, events| pollfd {
            fd: source.as_fd().as_raw_fd(),
            events,
            revents: 0,
        };
        let full = self.shared.is_line_full();
        let line_events = if full { POLLIN | POLLOUT } else { POLLIN };
        self.descriptors.clear();
        self.descriptors.push(entry(&self.inbound, line_events));
        self.descriptors.push(entry(&self.shared.waker, POLLIN));
        for port in &self.ports.all {
            // While the line is full, frames wait in their own port's queue.
            self.descriptors.push(match &port.client {
                Some(client) if !full && !port.resting => entry(client, POLLIN),
                _ => pollfd {
                    fd: -1,
                    events: 0,
                    revents: 0,
                },
            });
        }
        let generator = self.generator.as_ref().filter(|_| !full);
        let deadlines = [self.inbound.deadline(), generator.map(Generator::deadline)];
        let deadline = deadlines
            .into_iter()
            .flatten()
            .fold(self.next_tick, Ord::min);
        let timeout = match more && !full {
            true => Duration::ZERO,
            false => deadline.saturating_duration_since(Instant::now()),
        };
        wait(&mut self.descriptors, timeout)
    }

    /// Returns whether the engine still exists.
    fn serve_requests(&mut self, now: Instant) -> bool {
        self.shared.waker.clear();
        loop {
            let done = match self.requests.try_recv() {
                Ok(done) => done,
                Err(reason) => return reason == TryRecvError::Empty,
            };
            let keys = &self.shared.receive_keys;
            let mut deliver = |port, frame: &[u8]| self.ports.deliver(port, frame);
            for _ in 0..SETTLE_BATCHES {
                if !self.inbound.receive(keys, now, &mut deliver) {
                    break;
                }
            }
            self.inbound.stop_waiting(keys, None, &mut deliver);
            self.follow_carrier();
            let _ = done.send(());
        }
    }

    fn follow_carrier(&mut self) {
        let is_sending = lock(&self.shared.sender).number().is_some();
        self.set_carrier(is_sending);
    }

    fn set_carrier(&mut self, is_sending: bool) {
        let wanted = lock(&self.shared.carrier).0;
        let fault = self.ports.set_carrier(wanted, is_sending).err();
        lock(&self.shared.carrier).1 = fault;
    }

    fn tick(&mut self, now: Instant) {
        self.next_tick = now + TICK;
        self.shared.follow_line();
        self.inbound.maintain();
        for port in &mut self.ports.all {
            port.resting = false;
            port.client.iter_mut().for_each(Client::maintain);
        }
        let sent_cells = lock(&self.shared.line).sent_cells;
        if sent_cells == self.cells_at_tick && !self.shared.is_line_full() {
            let mut sender = lock(&self.shared.sender);
            sender.expire(now);
            sender.close_even_if_empty();
            drop(sender);
            self.shared.transmit();
        }
        self.cells_at_tick = lock(&self.shared.line).sent_cells;
        self.follow_carrier();
        // The ciphers leave parts of their keys on the stack.
        zeroize::zeroize_stack::<STACK_BYTES>();
    }

    fn serve_line(&mut self, now: Instant) {
        let keys = &self.shared.receive_keys;
        let mut deliver = |port, frame: &[u8]| self.ports.deliver(port, frame);
        let ready = self.descriptors[LINE].revents & !POLLOUT != 0;
        // A missing cell may be among those that still wait in the socket.
        if !(ready && self.inbound.receive(keys, now, &mut deliver)) {
            self.inbound.stop_waiting(keys, Some(now), &mut deliver);
        }
        self.ports.flush();
    }

    /// Gives each port a turn, and returns whether more frames may wait.
    fn serve_clients(&mut self, now: Instant) -> bool {
        let shared = &*self.shared;
        lock(&shared.sender).expire(now);
        if let Some(generator) = self.generator.as_mut().filter(|_| !shared.is_line_full()) {
            generator.run(now, |port, frame| {
                let counters = &mut self.ports.all[usize::from(port)].counters;
                pack(shared, port, frame, counters).is_ok()
            });
        }
        let mut more = false;
        for index in (self.turn..CLIENT_PORTS).chain(0..self.turn) {
            let port = &mut self.ports.all[index];
            let ready = self.descriptors[FIRST_CLIENT + index].revents != 0;
            let Some(client) = port.client.as_mut().filter(|_| ready) else {
                continue;
            };
            if shared.is_line_full() {
                more = true;
                break;
            }
            let counters = &mut port.counters;
            let result = client.receive(|frame| match pack(shared, index as u8, frame, counters) {
                Ok(()) => {}
                Err(Rejection::Size) => counters.in_dropped_size += 1,
                Err(Rejection::NoKey) => counters.in_dropped_no_key += 1,
                Err(Rejection::Overflow) => counters.in_dropped_overflow += 1,
            });
            port.resting = result.is_err();
            more |= result.unwrap_or(false);
            self.turn = (index + 1) % CLIENT_PORTS;
        }
        if !more {
            lock(&shared.sender).close();
        }
        shared.transmit();
        more
    }

    fn publish(&self) {
        let line = lock(&self.shared.line);
        let mut published = lock(&self.shared.counters);
        published.line = LineCounters {
            sent_cells: line.sent_cells,
            sent_bytes: line.sent_bytes,
            ..self.inbound.counters
        };
        published.ports.clear();
        published
            .ports
            .extend(self.ports.all.iter().map(Port::all_counters));
        if let Some(checker) = &self.ports.checker {
            published.checker = checker.counters;
        }
    }
}

fn pack(
    shared: &Shared,
    port: u8,
    frame: &[u8],
    counters: &mut PortCounters,
) -> Result<(), Rejection> {
    let mut sender = lock(&shared.sender);
    sender.push(port, frame)?;
    counters.in_frames += 1;
    counters.in_bytes += frame.len() as u64;
    if sender.sealed_bytes() >= TRANSMIT_BYTES && !shared.is_line_full() {
        drop(sender);
        shared.transmit();
    }
    Ok(())
}
