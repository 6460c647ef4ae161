//! The line: cells as Ethernet frames, or as UDP datagrams.

use std::io::{self, ErrorKind};
use std::iter;
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};

use qtrunk_engine::line::{CELL_LIMIT_BYTES, FCS_BYTES};
use socket2::{Domain, Socket, Type};

use crate::batch::{self, Inbox, Overflows};
use crate::config::LineConfig;
use crate::device::Interface;
use crate::sys::{about, option, set_buffers, set_option};

const ETHERNET_HEADER_BYTES: usize = 14;
const RECEIVE_BUFFER_BYTES: i32 = 8 << 20;
/// Less than a device's usual queue, so that a slow line pushes back instead of dropping cells.
const SEND_BUFFER_BYTES: i32 = 512 << 10;
/// What the kernel cuts into datagrams in one go.
const TRAIN_BYTES: usize = 65_000;
const TRAIN_CELLS: usize = 64;

enum Medium {
    Ethernet(Interface),
    Udp { ipv6: bool },
}

pub struct LineSender {
    socket: Socket,
    medium: Medium,
    /// Whether equal cells go to the kernel as one message, until it refuses one.
    trains: bool,
}

pub struct LineReceiver {
    socket: Socket,
    inbox: Inbox,
    overflows: Overflows,
}

/// The two halves share one socket, and may be used from different threads.
pub fn open_line(config: &LineConfig) -> io::Result<(LineSender, LineReceiver)> {
    let (socket, medium, slot_bytes) = match config {
        LineConfig::Ethernet { interface: name } => {
            let interface = open_ethernet(name).map_err(about(format!("interface {name:?}")))?;
            // Even without FCS, a longer frame that is cut to this is too long for a cell.
            let slot_bytes = *CELL_LIMIT_BYTES.end();
            let socket = interface.socket.try_clone()?;
            (socket, Medium::Ethernet(interface), slot_bytes)
        }
        LineConfig::Udp { bind, peer } => {
            let ipv6 = bind.is_ipv6();
            (open_udp(*bind, peer)?, Medium::Udp { ipv6 }, 1 << 16)
        }
    };
    set_buffers(&socket, RECEIVE_BUFFER_BYTES, SEND_BUFFER_BYTES)?;
    let receiver = LineReceiver {
        socket: socket.try_clone()?,
        inbox: Inbox::new(slot_bytes),
        overflows: Overflows::default(),
    };
    let sender = LineSender {
        socket,
        trains: matches!(medium, Medium::Udp { .. }),
        medium,
    };
    Ok((sender, receiver))
}

fn open_ethernet(name: &str) -> io::Result<Interface> {
    let interface = Interface::open(name, libc::ETH_P_MACSEC as u16, |_| Ok(()))?;
    let least = CELL_LIMIT_BYTES.start() - ETHERNET_HEADER_BYTES - FCS_BYTES;
    match interface.mtu()? {
        mtu if mtu < least => Err(io::Error::other(format!(
            "its MTU is {mtu}, and cells need at least {least}"
        ))),
        _ => Ok(interface),
    }
}

fn open_udp(bind: SocketAddr, peer: &str) -> io::Result<Socket> {
    let about_peer = about(format!("peer {peer:?}"));
    let address = peer
        .to_socket_addrs()
        .map_err(&about_peer)?
        .find(|address| address.is_ipv6() == bind.is_ipv6())
        .ok_or_else(|| io::Error::other("has no address of the same IP version as `bind`"))
        .map_err(&about_peer)?;
    let socket = Socket::new(Domain::for_address(bind), Type::DGRAM.nonblocking(), None)?;
    set_option(&socket, libc::SOL_UDP, libc::UDP_GRO, 1)?;
    socket
        .bind(&bind.into())
        .map_err(about(format!("bind {bind}")))?;
    socket.connect(&address.into()).map_err(&about_peer)?;
    Ok(socket)
}

impl LineSender {
    /// Sends cells that lie back to back in `bytes`. Returns how many are gone, which is fewer
    /// than all when the socket is full. A line that is down loses cells, as a cut fibre does.
    pub fn send(&mut self, mut bytes: &[u8], lengths: &[u16]) -> usize {
        let mut gone = 0;
        let mut retried = false;
        while gone < lengths.len() {
            let mut rest = messages(bytes, &lengths[gone..], self.trains);
            let parts = rest.clone().map(|(data, cells)| {
                let datagram_bytes = (cells.len() > 1).then_some(cells[0]);
                (data, datagram_bytes)
            });
            let count = match batch::send(&self.socket, parts) {
                Ok(count) => count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                // Each of these reports, once, an ICMP error that an earlier cell caused.
                Err(_) if !retried => {
                    retried = true;
                    continue;
                }
                // The path's MTU has shrunk, or the device cannot compute checksums.
                Err(error)
                    if self.trains
                        && matches!(
                            error.raw_os_error(),
                            Some(libc::EMSGSIZE | libc::EINVAL | libc::EIO)
                        ) =>
                {
                    self.trains = false;
                    continue;
                }
                Err(_) => 1,
            };
            retried = false;
            for (data, cells) in rest.by_ref().take(count) {
                bytes = &bytes[data.len()..];
                gone += cells.len();
            }
        }
        gone
    }

    /// Follows changes of interface and route, and returns the largest cell, with FCS, that the
    /// line now carries whole. Call it a few times a second.
    pub fn maintain(&mut self) -> io::Result<usize> {
        let without_fcs = match &mut self.medium {
            Medium::Ethernet(interface) => {
                interface.attach()?;
                interface.mtu()? + ETHERNET_HEADER_BYTES
            }
            Medium::Udp { ipv6 } => {
                self.trains = true;
                let (level, name, headers) = match ipv6 {
                    true => (libc::SOL_IPV6, libc::IPV6_MTU, 40 + 8),
                    false => (libc::SOL_IP, libc::IP_MTU, 20 + 8),
                };
                let [mtu] = option(&self.socket, level, name)?;
                (mtu as usize).saturating_sub(headers)
            }
        };
        Ok(without_fcs + FCS_BYTES)
    }
}

/// Groups cells into messages. A train is cells of one length, and at most one shorter at its end.
fn messages<'a>(
    mut bytes: &'a [u8],
    mut lengths: &'a [u16],
    trains: bool,
) -> impl Iterator<Item = (&'a [u8], &'a [u16])> + Clone {
    iter::from_fn(move || {
        let first = *lengths.first()?;
        let room = match trains {
            true => (TRAIN_BYTES / usize::from(first)).min(TRAIN_CELLS),
            false => 1,
        };
        let candidates = &lengths[..room.min(lengths.len())];
        let equal = candidates.iter().take_while(|&&next| next == first).count();
        let count = equal + usize::from(candidates.get(equal).is_some_and(|&next| next < first));
        let cells = lengths.split_off(..count)?;
        let data = bytes.split_off(..cells.iter().map(|&cell| usize::from(cell)).sum())?;
        Some((data, cells))
    })
}

impl LineReceiver {
    /// Passes on one batch of what the line brought, unchecked, and returns whether more may wait.
    pub fn receive(&mut self, mut each: impl FnMut(&mut [u8])) -> bool {
        let result = self.inbox.receive(&self.socket, |message| {
            let datagram_bytes = message.control.and_then(|data| data.first_chunk());
            match datagram_bytes.map(|bytes| u32::from_ne_bytes(*bytes)) {
                Some(bytes @ 1..) => message.data.chunks_mut(bytes as usize).for_each(&mut each),
                _ => each(message.data),
            }
        });
        // An error only reports, once, that the peer or the interface is away.
        result.unwrap_or(true)
    }

    /// How many messages found the socket's queue full. A train of cells counts as one.
    pub fn overflows(&mut self) -> u64 {
        self.overflows.update(&self.socket);
        self.overflows.total
    }
}

impl AsFd for LineReceiver {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
