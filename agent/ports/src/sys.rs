//! The system calls that neither `std` nor `socket2` wraps.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::ptr;
use std::time::Duration;

use libc::c_int;
use socket2::Socket;

pub(crate) fn check(result: c_int) -> io::Result<c_int> {
    match result {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(result),
    }
}

/// For `map_err`: says what the error is about.
pub(crate) fn about(subject: impl Display) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{subject}: {error}"))
}

pub(crate) fn set_option<T>(socket: &Socket, level: c_int, name: c_int, to: T) -> io::Result<()> {
    let (value, size) = ((&raw const to).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the kernel reads `size` bytes of `to`.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value, size) }).map(drop)
}

pub(crate) fn option<const N: usize>(
    socket: &Socket,
    level: c_int,
    name: c_int,
) -> io::Result<[u32; N]> {
    let mut words = [0; N];
    let (value, mut size) = ((&raw mut words).cast(), (4 * N) as libc::socklen_t);
    // SAFETY: the kernel writes at most `size` bytes of `words`.
    check(unsafe { libc::getsockopt(socket.as_raw_fd(), level, name, value, &mut size) })?;
    Ok(words)
}

/// Sizes a socket's queues. Without CAP_NET_ADMIN, `net.core.rmem_max` and `wmem_max` cap them.
pub(crate) fn set_buffers(socket: &Socket, receive: c_int, send: c_int) -> io::Result<()> {
    for (forced, capped, bytes) in [
        (libc::SO_RCVBUFFORCE, libc::SO_RCVBUF, receive),
        (libc::SO_SNDBUFFORCE, libc::SO_SNDBUF, send),
    ] {
        set_option(socket, libc::SOL_SOCKET, forced, bytes)
            .or_else(|_| set_option(socket, libc::SOL_SOCKET, capped, bytes))?;
    }
    Ok(())
}

/// Sleeps until a descriptor is ready, a signal comes or the time is up, and fills in `revents`.
pub fn wait(descriptors: &mut [libc::pollfd], timeout: Duration) -> io::Result<()> {
    let timeout = libc::timespec {
        tv_sec: timeout.as_secs() as _,
        tv_nsec: timeout.subsec_nanos().into(),
    };
    let (first, count) = (descriptors.as_mut_ptr(), descriptors.len() as libc::nfds_t);
    // SAFETY: `first` points to `count` entries.
    match check(unsafe { libc::ppoll(first, count, &timeout, ptr::null()) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}

/// A descriptor that another thread can make readable, to end a [`wait`].
pub struct Waker(File);

impl Waker {
    pub fn new() -> io::Result<Self> {
        // SAFETY: eventfd takes no pointer.
        let descriptor =
            check(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })?;
        // SAFETY: the descriptor is new, and has no other owner.
        Ok(Self(unsafe { File::from_raw_fd(descriptor) }))
    }

    pub fn wake(&self) {
        // Fails only when the count is full, and so readable already.
        let _ = (&self.0).write(&1u64.to_ne_bytes());
    }

    pub fn clear(&self) {
        // Fails only when it is clear already.
        let _ = (&self.0).read(&mut [0; 8]);
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
