//! An end's own part in new settings: checking them, and getting their cipher loaded and tested.

use std::time::Instant;

use crate::end::{End, Ready, Step};
use crate::host::{Host, LoadError};
use crate::limits::{RETRY, SLOT_WAIT};
use crate::{Failure, FailureKind, Link, Preparation};

pub(crate) type Prepared = Result<(Ready, Preparation), Failure>;

#[derive(Default)]
pub(crate) struct Loader {
    job: Option<Job>,
    /// The cipher that the host is at work on, perhaps for a job that was given up.
    running: Option<String>,
    /// A load for a change that then failed. Its times count for the change that succeeds.
    unused: Option<(String, Preparation)>,
    pub outcome: Option<Prepared>,
}

struct Job {
    ready: Ready,
    standing: bool,
    started: bool,
    not_before: Instant,
    busy_since: Option<Instant>,
}

impl Loader {
    pub fn note_use(&mut self, cipher: &str) {
        self.unused.take_if(|(loaded, _)| loaded == cipher);
    }

    fn finish(&mut self, result: Result<Preparation, LoadError>) -> Result<Preparation, LoadError> {
        let cipher = self.running.take().unwrap_or_default();
        let times = result?;
        if !times.load.is_zero() {
            self.unused = Some((cipher, times));
            return Ok(times);
        }
        let earlier = self.unused.as_ref().filter(|(loaded, _)| *loaded == cipher);
        Ok(earlier.map_or(times, |&(_, times)| times))
    }

    /// Says whether there was anything to give up.
    pub fn cancel(&mut self) -> bool {
        self.outcome.take().is_some() | self.job.take().is_some()
    }
}

impl<H: Host> End<H> {
    /// Starts on settings, in place of any others. The result appears in [`Loader::outcome`].
    pub fn prepare(&mut self, link: &Link, standing: bool) {
        self.loader.cancel();
        let cipher = &link.settings.cipher;
        let in_use = |ready: &Ready| ready.link.settings.cipher == *cipher;
        // No load replaces a module that holds keys, so there is no need to wait for one to end.
        let intact = !standing || self.sending.as_ref().is_some_and(|s| s.cipher == *cipher);
        match self.admit(link) {
            Err(failure) => self.loader.outcome = Some(Err(failure)),
            Ok(ready) if intact && self.ready.as_deref().is_some_and(in_use) => {
                self.loader.outcome = Some(Ok((ready, Preparation::default())));
            }
            Ok(ready) => {
                self.loader.job = Some(Job {
                    ready,
                    standing,
                    started: false,
                    not_before: self.host.now(),
                    busy_since: None,
                });
            }
        }
    }

    pub fn admit(&self, link: &Link) -> Result<Ready, Failure> {
        link.check()?;
        let info = self.host.cipher(&link.settings.cipher);
        let known = info.as_ref().ok().copied();
        self.options.policy.check(&link.settings, known)?;
        let info = info?;
        Ok(Ready {
            link: link.clone(),
            key_bytes: info.key_bytes,
            protects: info.strength_bits > 0,
        })
    }

    pub fn run_loader(&mut self) {
        let Some(not_before) = self.loader.job.as_ref().map(|job| job.not_before) else {
            return;
        };
        if self.loader.running.is_none()
            && self.due(not_before)
            && let Some(job) = &mut self.loader.job
        {
            job.started = true;
            self.loader.running = Some(job.ready.link.settings.cipher.clone());
            self.host.load(&job.ready.link.settings.cipher);
        }
    }

    pub fn loaded(&mut self, result: Result<Preparation, LoadError>) -> Step {
        let result = self.loader.finish(result);
        let Some(mut job) = self.loader.job.take_if(|job| job.started) else {
            return Ok(());
        };
        let now = self.host.now();
        self.loader.outcome = match result {
            Ok(times) => Some(Ok((job.ready, times))),
            Err(LoadError::Failed(failure)) => Some(Err(failure)),
            Err(LoadError::Busy) if now < *job.busy_since.get_or_insert(now) + SLOT_WAIT => {
                job.started = false;
                job.not_before = now + RETRY[0];
                self.loader.job = Some(job);
                self.recall()?;
                None
            }
            Err(LoadError::Busy) => {
                // Keys that cannot be replaced while they keep the link's own cipher out.
                if job.standing {
                    self.wipe_engine()?;
                }
                let reason = "both cipher slots still hold keys";
                Some(Err(Failure::new(FailureKind::Load, reason)))
            }
        };
        Ok(())
    }
}
