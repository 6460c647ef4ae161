//! Takes entries without waiting for the disk. A thread of its own signs and writes them.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use qtrunk_tls::Credentials;
use serde::Serialize;
use serde_json::{Value, json};

use crate::format::{entry_body, now};
use crate::store::Store;

/// The least time between two batches, unless somebody waits for one.
const PAUSE: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// Entries that wait for the disk.
const QUEUE_BYTES: usize = 16 << 20;
/// Keys leave the rest of the queue to changes and alarms.
const KEY_QUEUE_BYTES: usize = 12 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Health {
    /// Signed and on the disk, since the log began.
    pub entries: u64,
    /// Those that found the queue full, since this process began.
    pub lost: u64,
    /// On the disk now.
    pub bytes: u64,
    /// Why entries cannot be written at present.
    pub error: Option<String>,
}

/// Dropping it writes what waits, if the disk takes it.
pub struct Log {
    shared: Arc<Shared>,
    writer: Option<thread::JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    work: Condvar,
    progress: Condvar,
}

#[derive(Default)]
struct Queue {
    bodies: Vec<String>,
    /// With those that the writer has taken, but not yet written.
    bytes: usize,
    /// How many entries were lost since the log last said so, and from when.
    gap: Option<(u64, String)>,
    /// Counts the calls of `flush`, and those that the writer has served.
    asked: u64,
    served: u64,
    closed: bool,
    health: Health,
}

impl Queue {
    fn push(&mut self, body: String) {
        self.bytes += body.len();
        self.bodies.push(body);
    }

    fn close_gap(&mut self) {
        if let Some((entries, since)) = self.gap.take() {
            self.push(entry_body(
                "lost",
                json!({"entries": entries, "since": since}),
            ));
        }
    }
}

impl Log {
    /// `say` hears when writing starts to fail, and when it works again.
    pub fn open(
        folder: &Path,
        credentials: Credentials,
        max_bytes: u64,
        say: impl Fn(&str) + Send + 'static,
    ) -> Result<Self> {
        let opened = Store::open(folder, credentials, max_bytes);
        let (store, finding) = opened.with_context(|| folder.display().to_string())?;
        let shared = Arc::new(Shared::default());
        let mut queue = shared.lock();
        (queue.health.entries, queue.health.bytes) = (store.entries(), store.bytes());
        if let Some(finding) = finding {
            say(&format!("found at its start: {{{finding}"));
            queue.push(finding);
        }
        drop(queue);
        let (theirs, thread) = (shared.clone(), thread::Builder::new().name("audit".into()));
        let writer = Some(thread.spawn(move || theirs.write(store, say))?);
        Ok(Self { shared, writer })
    }

    /// `fields` is an object. Those named `n`, `time` and `kind` are the log's own.
    pub fn append(&self, kind: &str, fields: Value) {
        let body = entry_body(kind, fields);
        let mut queue = self.shared.lock();
        let was_empty = queue.bodies.is_empty();
        if queue.bytes < KEY_QUEUE_BYTES {
            queue.close_gap();
        } else if kind == "key" || queue.bytes >= QUEUE_BYTES {
            queue.gap.get_or_insert_with(|| (0, now())).0 += 1;
            queue.health.lost += 1;
            return;
        }
        queue.push(body);
        drop(queue);
        if was_empty {
            self.shared.work.notify_one();
        }
    }

    pub fn health(&self) -> Health {
        self.shared.lock().health.clone()
    }

    /// Waits until all entries so far are signed and on the disk. If they are not, there is an error.
    pub fn flush(&self, patience: Duration) -> Health {
        let mut queue = self.shared.lock();
        queue.asked += 1;
        let ticket = queue.asked;
        self.shared.work.notify_one();
        let waits = |queue: &mut Queue| queue.served < ticket;
        let waited = (self.shared.progress).wait_timeout_while(queue, patience, waits);
        let (queue, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        let mut health = queue.health.clone();
        if outcome.timed_out() {
            health.error.get_or_insert("the disk is slow".into());
        }
        health
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.work.notify_one();
        let _ = self.writer.take().map(thread::JoinHandle::join);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self, mut store: Store, say: impl Fn(&str)) {
        let is_urgent = |queue: &Queue| queue.closed || queue.served < queue.asked;
        let mut bodies = Vec::new();
        loop {
            let idle = |queue: &mut Queue| queue.bytes == 0 && !is_urgent(queue);
            let queue = self.work.wait_while(self.lock(), idle);
            let mut queue = queue.unwrap_or_else(PoisonError::into_inner);
            bodies.append(&mut queue.bodies);
            let (asked, closed) = (queue.asked, queue.closed);
            drop(queue);

            let (mut count, mut error) = (0, None);
            while count < bodies.len() && error.is_none() {
                match store.write(&bodies[count..]) {
                    Ok(written) => count += written,
                    Err(cause) => error = Some(format!("{cause:#}")),
                }
            }
            let written: usize = bodies.drain(..count).map(|body| body.len()).sum();

            let mut queue = self.lock();
            queue.bytes -= written;
            (queue.health.entries, queue.health.bytes) = (store.entries(), store.bytes());
            let earlier = std::mem::replace(&mut queue.health.error, error.clone());
            let has_turned = earlier.is_some() != error.is_some();
            if has_turned {
                let (raised, reason) = (error.is_some(), error.as_deref().unwrap_or_default());
                let alarm = json!({"alarm": "audit_failing", "raised": raised, "reason": reason});
                queue.push(entry_body("alarm", alarm));
            }
            if error.is_none() {
                queue.close_gap();
            }
            queue.served = asked;
            let is_done = closed && (queue.bytes == 0 || error.is_some());
            drop(queue);
            self.progress.notify_all();
            let pause = if error.is_some() { RETRY_PAUSE } else { PAUSE };
            match error {
                Some(error) if has_turned => say(&format!("entries wait in memory: {error}")),
                None if has_turned => say("entries reach the disk again"),
                _ => {}
            }
            if is_done {
                return;
            }
            drop((self.work).wait_timeout_while(self.lock(), pause, |queue| !is_urgent(queue)));
        }
    }
}
