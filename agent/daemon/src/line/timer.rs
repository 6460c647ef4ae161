//! A timer as fine as the kernel's.
//!
//! The runtime's own rounds up to the next millisecond. A line that waits for a receive number
//! would then get only three keys in that time, however soon the number is free.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub(super) struct Timer {
    file: AsyncFd<File>,
    set_for: Option<Instant>,
}

impl Timer {
    /// It belongs to the runtime that is current.
    pub fn new() -> io::Result<Self> {
        let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
        // SAFETY: the call takes plain numbers, and a new descriptor has no other owner.
        let file = match unsafe { libc::timerfd_create(libc::CLOCK_MONOTONIC, flags) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        // SAFETY: a `File` keeps its descriptor open and the same.
        let file = unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?;
        Ok(Self {
            file,
            set_for: None,
        })
    }

    /// Makes it ring by then. It may ring sooner, which saves setting it for each message.
    pub fn ring_by(&mut self, time: Instant) {
        if self.set_for.is_some_and(|set_for| set_for <= time) {
            return;
        }
        // A time of zero would stop it.
        let left = time.saturating_duration_since(Instant::now()) + Duration::from_nanos(1);
        // SAFETY: all zeros is a valid itimerspec, which the call only reads.
        let result = unsafe {
            let mut setting: libc::itimerspec = mem::zeroed();
            setting.it_value.tv_sec = left.as_secs() as _;
            setting.it_value.tv_nsec = left.subsec_nanos().into();
            libc::timerfd_settime(self.file.as_raw_fd(), 0, &setting, ptr::null_mut())
        };
        assert_eq!(result, 0, "a valid time can be set");
        self.set_for = Some(time);
    }

    /// Cancelling it loses nothing.
    pub async fn rung(&mut self) {
        loop {
            let mut ready = self.file.readable().await.expect("the runtime is running");
            ready.clear_ready();
            if ready.get_inner().read(&mut [0; 8]).is_ok() {
                self.set_for = None;
                return;
            }
        }
    }
}
