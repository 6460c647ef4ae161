//! Opening TAP devices and Ethernet interfaces.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::mem;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;

use libc::{c_int, c_short, c_uint, c_ulong};
use socket2::{Domain, Socket, Type};

use crate::sys::{about, check, set_option};

/// An `ifreq` that names an interface.
#[derive(Clone, Copy)]
struct Request(libc::ifreq);

impl Request {
    fn new(name: &str) -> io::Result<Self> {
        // The kernel reads `%` as a pattern and cuts a name at `:`, and so would pick another.
        let allowed = |byte: u8| byte.is_ascii_graphic() && !b"/:%".contains(&byte);
        if !(1..libc::IFNAMSIZ).contains(&name.len()) || !name.bytes().all(allowed) {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "a name has 1 to 15 ASCII characters, and no space, `/`, `:` or `%`",
            ));
        }
        // SAFETY: all zeros is a valid ifreq.
        let mut request: libc::ifreq = unsafe { mem::zeroed() };
        for (to, byte) in request.ifr_name.iter_mut().zip(name.bytes()) {
            *to = byte as _;
        }
        Ok(Self(request))
    }

    fn with_flags(mut self, flags: c_int) -> Self {
        self.0.ifr_ifru.ifru_flags = flags as c_short;
        self
    }

    fn call(mut self, target: &impl AsFd, command: c_ulong) -> io::Result<Self> {
        // SAFETY: every command used in this file takes one ifreq and follows no pointer in it.
        check(unsafe { libc::ioctl(target.as_fd().as_raw_fd(), command as _, &mut self.0) })?;
        Ok(self)
    }

    fn set_up(self, socket: &Socket, up: bool) -> io::Result<()> {
        let flags = self.call(socket, libc::SIOCGIFFLAGS)?.short();
        if (flags & libc::IFF_UP != 0) != up {
            self.with_flags(flags ^ libc::IFF_UP)
                .call(socket, libc::SIOCSIFFLAGS)
                .map_err(needs("CAP_NET_ADMIN to set it up or down"))?;
        }
        Ok(())
    }

    /// An answer that is an index or an MTU.
    fn int(self) -> c_int {
        // SAFETY: the union is initialised, and any bits are a valid integer.
        unsafe { self.0.ifr_ifru.ifru_ifindex }
    }

    /// An answer that is flags or a hardware type.
    fn short(self) -> c_int {
        // SAFETY: as above.
        unsafe { self.0.ifr_ifru.ifru_flags }.into()
    }
}

/// For `map_err`: names the capability that a refused call lacked.
fn needs(capability: &'static str) -> impl Fn(io::Error) -> io::Error {
    move |error| match error.kind() {
        ErrorKind::PermissionDenied => about(format_args!("needs {capability}"))(error),
        _ => error,
    }
}

/// A TAP device whose frames come and go behind a virtio-net header.
pub(crate) struct Tap {
    pub file: File,
    /// Whether the kernel takes merged UDP frames, which Linux does from 6.2.
    pub merges_udp: bool,
    name: String,
}

impl Tap {
    pub fn open(name: &str, offloads: bool) -> io::Result<Self> {
        const TCP: c_uint =
            libc::TUN_F_CSUM | libc::TUN_F_TSO4 | libc::TUN_F_TSO6 | libc::TUN_F_TSO_ECN;
        const UDP: c_uint = libc::TUN_F_USO4 | libc::TUN_F_USO6;
        const PATH: &str = "/dev/net/tun";

        let request = Request::new(name)?;
        let file = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NONBLOCK)
            .open(PATH)
            .map_err(about(PATH))?;
        request
            .with_flags(libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_VNET_HDR)
            .call(&file, libc::TUNSETIFF as _)
            .map_err(|error| match error.raw_os_error() {
                Some(libc::EINVAL) => io::Error::other("exists, and is no single-queue TAP device"),
                Some(libc::EBUSY) => io::Error::other("is in use"),
                _ => needs("CAP_NET_ADMIN")(error),
            })?;

        // A persistent device keeps the header size and offloads of its last user.
        let header_bytes = crate::offload::HEADER_BYTES as c_int;
        // SAFETY: this command reads one int.
        check(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETVNETHDRSZ, &header_bytes) })?;
        let offer = |features: c_uint| {
            // SAFETY: this command takes its argument by value.
            check(unsafe {
                libc::ioctl(file.as_raw_fd(), libc::TUNSETOFFLOAD, features as c_ulong)
            })
        };
        let merges_udp = offloads && offer(TCP | UDP).is_ok();
        if !merges_udp {
            offer(if offloads { TCP } else { 0 })?;
        }

        let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
        request.set_up(&socket, true)?;
        Ok(Self {
            file,
            merges_udp,
            name: name.to_owned(),
        })
    }

    pub fn set_carrier(&self, up: bool) -> io::Result<()> {
        let up = c_int::from(up);
        // SAFETY: this command reads one int.
        check(unsafe { libc::ioctl(self.file.as_raw_fd(), libc::TUNSETCARRIER, &up) }).map(drop)
    }

    /// Frames that found the device's queue full, unless it has left this network namespace.
    pub fn overflows(&self) -> Option<u64> {
        const TRANSMIT_DROP_COLUMN: usize = 11;
        let table = fs::read_to_string("/proc/thread-self/net/dev").ok()?;
        let mut rows = table.lines().filter_map(|row| row.split_once(':'));
        let (_, counts) = rows.find(|(name, _)| name.trim() == self.name)?;
        let mut counts = counts.split_whitespace();
        counts.nth(TRANSMIT_DROP_COLUMN)?.parse().ok()
    }
}

/// A packet socket on an Ethernet interface, which takes frames for any address.
pub(crate) struct Interface {
    pub socket: Socket,
    name: String,
    ether_type: u16,
    index: c_int,
}

impl Interface {
    /// `prepare` sets options before the first frame can arrive.
    pub fn open(
        name: &str,
        ether_type: u16,
        prepare: impl FnOnce(&Socket) -> io::Result<()>,
    ) -> io::Result<Self> {
        let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None)
            .map_err(needs("CAP_NET_RAW"))?;
        set_option(&socket, libc::SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1)?;
        prepare(&socket)?;
        let mut interface = Self {
            socket,
            name: name.to_owned(),
            ether_type,
            index: 0,
        };
        interface.attach()?;
        Ok(interface)
    }

    /// Binds to the interface that has the name now, which is a new one after a driver reload.
    pub fn attach(&mut self) -> io::Result<()> {
        let index = self.ask(libc::SIOCGIFINDEX)?.int();
        if index == self.index {
            return Ok(());
        }
        if self.ask(libc::SIOCGIFHWADDR)?.short() != libc::ARPHRD_ETHER.into() {
            return Err(io::Error::other("is not an Ethernet interface"));
        }
        let address = libc::sockaddr_ll {
            sll_family: libc::AF_PACKET as u16,
            sll_protocol: self.ether_type.to_be(),
            sll_ifindex: index,
            sll_hatype: 0,
            sll_pkttype: 0,
            sll_halen: 0,
            sll_addr: [0; 8],
        };
        let size = size_of_val(&address) as libc::socklen_t;
        // SAFETY: the kernel reads `size` bytes of `address`.
        check(unsafe { libc::bind(self.socket.as_raw_fd(), (&raw const address).cast(), size) })?;
        let promiscuous = libc::packet_mreq {
            mr_ifindex: index,
            mr_type: libc::PACKET_MR_PROMISC as u16,
            mr_alen: 0,
            mr_address: [0; 8],
        };
        let join = libc::PACKET_ADD_MEMBERSHIP;
        set_option(&self.socket, libc::SOL_PACKET, join, promiscuous)?;
        self.index = index;
        Ok(())
    }

    /// An interface that is down gives no carrier to the other end of its cable.
    pub fn set_carrier(&self, up: bool) -> io::Result<()> {
        Request::new(&self.name)?.set_up(&self.socket, up)
    }

    pub fn mtu(&self) -> io::Result<usize> {
        Ok(self.ask(libc::SIOCGIFMTU)?.int() as usize)
    }

    fn ask(&self, command: c_ulong) -> io::Result<Request> {
        Request::new(&self.name)?.call(&self.socket, command)
    }
}
