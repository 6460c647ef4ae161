//! The engine as the agent sees it.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use qtrunk_engine::line::{CLIENT_PORTS, Settings};
use qtrunk_engine::{
    Carrier, Ciphers, Counters, Direction, Engine, Error, KeyStatus, LoadTimes, Manifest, Number,
    Result,
};
use qtrunk_ports::{Client, LineConfig, Waker, open_line};

use crate::codec::{Key, Sender, ciphers};
use crate::config::Config;
use crate::shared::{Outbound, Shared, lock};
use crate::worker::{Settle, Worker};

pub struct CpuEngine {
    shared: Arc<Shared>,
    started: Instant,
    /// A packet socket picks the card's queue by processor, so a new key's first cell could
    /// overtake the worker's last ones if another thread sent it.
    only_worker_sends: bool,
    /// Taken only on drop.
    worker: Option<(mpsc::Sender<Settle>, JoinHandle<io::Result<()>>)>,
}

impl CpuEngine {
    /// Opens the ports and starts moving frames, which takes a key. Cells stay within the line's
    /// MTU as well as the limit in `settings`.
    pub fn start(config: &Config, settings: Settings) -> Result<Self> {
        let fault =
            |subject: &'static str| move |error| Error::Fault(format!("{subject}: {error}"));
        config.check().map_err(Error::Fault)?;
        ciphers().iter().try_for_each(Key::self_test)?;
        let (line_sender, line_receiver) = open_line(&config.line).map_err(fault("line"))?;
        let clients = config.clients.iter();
        let clients = clients
            .map(|client| Ok((client.port, Client::open(client)?)))
            .collect::<io::Result<_>>()
            .map_err(fault("clients"))?;
        let shared = Arc::new(Shared {
            sender: Mutex::new(Sender::new(settings)),
            line: Mutex::new(Outbound::new(line_sender)),
            receive_keys: Mutex::default(),
            counters: Mutex::new(Counters {
                ports: vec![Default::default(); CLIENT_PORTS],
                ..Counters::default()
            }),
            line_full: false.into(),
            carrier: Mutex::default(),
            waker: Waker::new().map_err(fault("eventfd"))?,
        });
        let (requests, inbox) = mpsc::channel();
        let traffic = config.traffic;
        let worker = Worker::new(shared.clone(), inbox, line_receiver, clients, traffic);
        let thread = thread::Builder::new().name("qtrunk-cpu".into());
        let thread = thread.spawn(|| worker.run()).map_err(fault("thread"))?;
        Ok(Self {
            shared,
            started: Instant::now(),
            only_worker_sends: matches!(config.line, LineConfig::Ethernet { .. }),
            worker: Some((requests, thread)),
        })
    }

    fn running(&self) -> Result<&mpsc::Sender<Settle>> {
        match &self.worker {
            Some((requests, thread)) if !thread.is_finished() => Ok(requests),
            _ => Err(stopped()),
        }
    }

    /// Sends the cells that a key operation sealed, or leaves them to the worker.
    fn transmit(&self) {
        if self.only_worker_sends || !self.shared.transmit() {
            self.shared.waker.wake();
        }
    }

    /// Returns once the cells that have reached this machine are delivered, and the carrier is set.
    fn settle(&self) -> Result<()> {
        let (done, answer) = mpsc::channel();
        self.running()?.send(done).map_err(|_| stopped())?;
        self.shared.waker.wake();
        answer.recv().map_err(|_| stopped())
    }
}

fn stopped() -> Error {
    Error::Fault("the thread that moves frames has stopped".into())
}

impl Engine for CpuEngine {
    fn ciphers(&self) -> Ciphers {
        Ciphers::BuiltIn(ciphers().to_vec())
    }

    fn load(&self, manifest: &Manifest, _image: &[u8]) -> Result<LoadTimes> {
        Err(Error::Load {
            module: manifest.name.clone(),
            reason: "the cpu engine has only its built-in ciphers".into(),
        })
    }

    fn install(
        &self,
        direction: Direction,
        number: Number,
        cipher: &str,
        key: &[u8],
    ) -> Result<()> {
        self.running()?;
        let key = Key::new(cipher, key)?;
        match direction {
            Direction::Transmit => lock(&self.shared.sender).install(number, key),
            Direction::Receive => lock(&self.shared.receive_keys).install(number, key),
        }
    }

    fn send_with(&self, number: Number, lifetime: Duration) -> Result<()> {
        self.running()?;
        lock(&self.shared.sender).send_with(number, Instant::now().checked_add(lifetime))?;
        self.transmit();
        Ok(())
    }

    fn erase(&self, direction: Direction, number: Number) -> Result<()> {
        match direction {
            Direction::Transmit => {
                lock(&self.shared.sender).erase(number);
                self.transmit();
                Ok(())
            }
            Direction::Receive => {
                // The peer's word that it has left a key can overtake cells in the socket's queue.
                let held = lock(&self.shared.receive_keys).holds(number);
                let settled = if held { self.settle() } else { Ok(()) };
                lock(&self.shared.receive_keys).erase(number);
                settled
            }
        }
    }

    fn keys(&self) -> Result<KeyStatus> {
        self.running()?;
        let mut status = KeyStatus::default();
        lock(&self.shared.receive_keys).report(&mut status);
        let mut sender = lock(&self.shared.sender);
        sender.expire(Instant::now());
        sender.report(&mut status);
        Ok(status)
    }

    fn counters(&self) -> Result<Counters> {
        self.running()?;
        Ok(Counters {
            elapsed: self.started.elapsed(),
            ..lock(&self.shared.counters).clone()
        })
    }

    fn set_carrier(&self, carrier: Carrier) -> Result<()> {
        if mem::replace(&mut lock(&self.shared.carrier).0, carrier) != carrier {
            self.settle()?;
        }
        let fault = lock(&self.shared.carrier).1.clone();
        fault.map_or(Ok(()), |fault| Err(Error::Carrier(fault)))
    }

    /// Unlike `erase`, waits for nothing.
    fn zeroize(&self) -> Result<()> {
        for number in Number::ALL {
            lock(&self.shared.sender).erase(number);
            lock(&self.shared.receive_keys).erase(number);
        }
        Ok(())
    }
}

impl Drop for CpuEngine {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.worker.take() {
            drop(requests);
            self.shared.waker.wake();
            let _ = thread.join();
        }
    }
}
