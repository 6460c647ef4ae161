//! A client port.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::offset_of;
use std::os::fd::{AsFd, BorrowedFd};

use libc::tpacket_auxdata;
use qtrunk_engine::PortCounters;

use crate::batch::{self, Inbox, Overflows};
use crate::config::{ClientConfig, Device};
use crate::device::{Interface, Tap};
use crate::offload::{self, Merging, Outbox, Tag};
use crate::sys::{about, set_buffers, set_option};

/// More than the largest packet that the kernel hands over whole: 64 KiB of IP behind tags.
const SLOT_BYTES: usize = 66 * 1024;
const SOCKET_BUFFER_BYTES: i32 = 4 << 20;
/// A turn at a TAP device ends after this much, so that other ports get theirs.
const TURN_FRAMES: usize = 128;
const TURN_BYTES: usize = 256 * 1024;

enum Source {
    Tap { tap: Tap, old_overflows: u64 },
    Interface(Interface, Overflows),
}

pub struct Client {
    source: Source,
    inbox: Inbox,
    outbox: Outbox,
    counters: PortCounters,
    /// Whether a frame came since `maintain`. Otherwise no queue can have overflowed.
    received: bool,
}

impl Client {
    pub fn open(config: &ClientConfig) -> io::Result<Self> {
        let source = match &config.device {
            Device::Tap(name) => Tap::open(name, config.offloads).map(|tap| Source::Tap {
                old_overflows: tap.overflows().unwrap_or(0),
                tap,
            }),
            Device::Interface(name) => Interface::open(name, libc::ETH_P_ALL as u16, |socket| {
                set_option(socket, libc::SOL_PACKET, libc::PACKET_VNET_HDR, 1)?;
                set_option(socket, libc::SOL_PACKET, libc::PACKET_AUXDATA, 1)?;
                set_buffers(socket, SOCKET_BUFFER_BYTES, SOCKET_BUFFER_BYTES)
            })
            .map(|interface| Source::Interface(interface, Overflows::default())),
        }
        .map_err(about(&config.device))?;
        let merging = match &source {
            _ if !config.offloads => Merging::Nothing,
            Source::Tap { tap, .. } if tap.merges_udp => Merging::TcpAndUdp,
            _ => Merging::Tcp,
        };
        Ok(Self {
            source,
            inbox: Inbox::new(SLOT_BYTES),
            outbox: Outbox::new(merging),
            counters: PortCounters::default(),
            received: false,
        })
    }

    /// Passes on a bounded number of waiting frames, and returns whether more may wait.
    ///
    /// After an error the descriptor may stay ready for good, as a deleted TAP device's does: leave
    /// it out of the poll until the next [`Self::maintain`].
    pub fn receive(&mut self, mut each: impl FnMut(&[u8])) -> io::Result<bool> {
        self.received = true;
        let counters = &mut self.counters;
        let mut take = |message: &mut [u8], tag: Option<Tag>| {
            if message.len() >= SLOT_BYTES {
                counters.in_dropped_size += 1;
            } else if offload::wire_frames(message, tag, &mut each).is_none() {
                counters.in_dropped_damaged += 1;
            }
        };
        match &self.source {
            Source::Tap { tap, .. } => {
                let slot = self.inbox.first_slot();
                let mut bytes = 0;
                for _ in 0..TURN_FRAMES {
                    let length = match (&tap.file).read(slot) {
                        // The device reports the length before any cut.
                        Ok(length) => length.min(SLOT_BYTES),
                        Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                        Err(error) => return Err(error),
                    };
                    take(&mut slot[..length], None);
                    bytes += length;
                    if bytes >= TURN_BYTES {
                        break;
                    }
                }
                Ok(true)
            }
            Source::Interface(interface, _) => {
                let result = self.inbox.receive(&interface.socket, |message| {
                    take(message.data, message.control.and_then(stripped_tag));
                });
                match result.as_ref().map_err(io::Error::raw_os_error) {
                    // The kernel could not describe one packet's offload, and dropped it.
                    Err(Some(libc::EINVAL)) => counters.in_dropped_damaged += 1,
                    // Reported once. The socket goes on when the interface is up again.
                    Err(Some(libc::ENETDOWN)) => {}
                    _ => return result,
                }
                Ok(true)
            }
        }
    }

    /// Queues a frame, which leaves at the next [`Self::flush`] or sooner.
    pub fn send(&mut self, frame: &[u8]) {
        if self.outbox.merge(frame) {
            return;
        }
        if self.outbox.is_full() {
            self.flush();
        }
        self.outbox.push(frame);
    }

    /// Sends what is queued. What the device refuses is dropped and counted.
    pub fn flush(&mut self) {
        let mut rest = self.outbox.finish();
        while let Some(first) = rest.clone().next() {
            let result = match &self.source {
                Source::Tap { tap, .. } => (&tap.file).write(first.data).map(|_| 1),
                Source::Interface(interface, _) => {
                    batch::send(&interface.socket, rest.clone().map(|m| (m.data, None)))
                }
            };
            match result {
                Ok(count) => rest.by_ref().take(count).for_each(|message| {
                    self.counters.out_frames += message.frames;
                    self.counters.out_bytes += message.frame_bytes;
                }),
                Err(_) => {
                    self.counters.out_dropped_overflow += first.frames;
                    rest.next();
                }
            }
        }
        drop(rest);
        self.outbox.clear();
    }

    /// Reads the kernel's drop counts, and follows an interface that was replaced. Call it a few
    /// times a second.
    pub fn maintain(&mut self) {
        let overflows = match &mut self.source {
            Source::Tap { .. } if !self.received => None,
            Source::Tap { tap, old_overflows } => tap
                .overflows()
                .map(|count| count.saturating_sub(*old_overflows)),
            Source::Interface(interface, overflows) => {
                // While it is missing, frames towards it are counted as dropped.
                let _ = interface.attach();
                overflows.update(&interface.socket);
                Some(overflows.total)
            }
        };
        let counted = &mut self.counters.in_dropped_overflow;
        *counted = overflows.unwrap_or(0).max(*counted);
        self.received = false;
    }

    pub fn set_carrier(&self, up: bool) -> io::Result<()> {
        match &self.source {
            Source::Tap { tap, .. } => tap.set_carrier(up),
            Source::Interface(interface, _) => interface.set_carrier(up),
        }
    }

    pub fn is_tap(&self) -> bool {
        matches!(self.source, Source::Tap { .. })
    }

    /// All of the "out" counts, and the frames dropped before [`Self::receive`] could pass them on.
    pub fn counters(&self) -> PortCounters {
        self.counters
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match &self.source {
            Source::Tap { tap, .. } => tap.file.as_fd(),
            Source::Interface(interface, _) => interface.socket.as_fd(),
        }
    }
}

/// The outer VLAN tag, which the kernel takes out of a frame and reports beside it.
fn stripped_tag(auxiliary: &[u8; 24]) -> Option<Tag> {
    let field = |at: usize| u16::from_ne_bytes([auxiliary[at], auxiliary[at + 1]]).to_be_bytes();
    let status = u32::from_ne_bytes(*auxiliary.first_chunk()?);
    let [a, b] = field(offset_of!(tpacket_auxdata, tp_vlan_tpid));
    let [c, d] = field(offset_of!(tpacket_auxdata, tp_vlan_tci));
    (status & libc::TP_STATUS_VLAN_VALID != 0).then_some([a, b, c, d])
}
