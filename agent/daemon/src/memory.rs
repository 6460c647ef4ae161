//! Keeps keys in this process, and no longer than they are needed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use crate::log;

static IS_LOCKED: AtomicBool = AtomicBool::new(false);

/// Zeroes all that is freed: keys also pass through the buffers of the TLS and HTTP libraries.
struct ZeroOnFree;

#[global_allocator]
static ALLOCATOR: ZeroOnFree = ZeroOnFree;

// SAFETY: the system's allocator does the work. The provided `realloc` frees through `dealloc`.
unsafe impl GlobalAlloc for ZeroOnFree {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is ours until it is freed, and has this size.
        unsafe {
            libc::explicit_bzero(block.cast(), layout.size());
            System.dealloc(block, layout);
        }
    }
}

/// Rules out core dumps, and reading this process's memory as its own user.
pub fn keep_private() -> io::Result<()> {
    let none = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the first call only reads a live value, and the second takes plain numbers.
    let failed = unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &none) != 0
            || libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong) != 0
    };
    match failed {
        true => Err(io::Error::last_os_error()),
        false => Ok(()),
    }
}

/// Raises a soft limit to the hard one, and gives that.
pub fn raise_limit(resource: libc::__rlimit_resource_t) -> libc::rlim_t {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: the calls write and read a live value.
    unsafe {
        libc::getrlimit(resource, &mut limit);
        limit.rlim_cur = limit.rlim_max;
        libc::setrlimit(resource, &limit);
    }
    limit.rlim_max
}

/// Locks each page as it is first used, where the process may lock any amount.
pub fn keep_out_of_swap() {
    let most = raise_limit(libc::RLIMIT_MEMLOCK);
    // Under a finite limit, locking could succeed now and make an allocation fail later. At a
    // limit of zero it succeeds only with CAP_IPC_LOCK, which knows no limit.
    let limit = libc::rlimit {
        rlim_cur: if most == libc::RLIM_INFINITY { most } else { 0 },
        rlim_max: most,
    };
    // SAFETY: the first call only reads a live value, and the second takes plain numbers.
    let is_locked = unsafe {
        libc::setrlimit(libc::RLIMIT_MEMLOCK, &limit) == 0
            && libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE | libc::MCL_ONFAULT) == 0
    };
    IS_LOCKED.store(is_locked, Ordering::Relaxed);
    let has_swap =
        || fs::read_to_string("/proc/swaps").is_ok_and(|table| table.lines().count() > 1);
    if !is_locked && has_swap() {
        log::say("keys may reach swap: locking memory needs `ulimit -l unlimited` or CAP_IPC_LOCK");
    }
}

pub fn is_locked() -> bool {
    IS_LOCKED.load(Ordering::Relaxed)
}

/// Zeroes what calls that have returned left below the caller. Keys are derived and expanded there.
pub fn wipe_stack() {
    zeroize::zeroize_stack::<{ 32 * 1024 }>();
}
