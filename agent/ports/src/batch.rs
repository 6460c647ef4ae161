//! Many messages per system call.

use std::io;
use std::mem;
use std::os::fd::AsRawFd;
use std::ptr;

use libc::{c_int, c_uint, cmsghdr, iovec, mmsghdr};
use socket2::Socket;

use crate::sys::{check, option};

const RECEIVE_MESSAGES: usize = 16;
pub(crate) const SEND_MESSAGES: usize = 32;

/// Room for one control message, as each socket here asks for one kind at most.
#[derive(Clone, Copy)]
#[repr(C)]
struct Control {
    header: cmsghdr,
    data: [u8; 24],
}

/// What the kernel needs to find `N` messages.
struct Descriptors<const N: usize> {
    headers: [mmsghdr; N],
    vectors: [iovec; N],
    controls: [Control; N],
}

impl<const N: usize> Descriptors<N> {
    fn new() -> Self {
        // SAFETY: these are C structures, for which all zeros is valid.
        unsafe { mem::zeroed() }
    }

    /// Points each header at its vector and control message, for a call that follows at once.
    fn link(&mut self) -> *mut mmsghdr {
        let parts = self.vectors.iter_mut().zip(&mut self.controls);
        for (header, (vector, control)) in self.headers.iter_mut().zip(parts) {
            header.msg_hdr.msg_iov = vector;
            header.msg_hdr.msg_iovlen = 1;
            header.msg_hdr.msg_control = ptr::from_mut(control).cast();
        }
        self.headers.as_mut_ptr()
    }
}

pub(crate) struct Message<'a> {
    /// Fills its slot if the message was cut.
    pub data: &'a mut [u8],
    pub control: Option<&'a [u8; 24]>,
}

/// Buffers to receive into.
pub(crate) struct Inbox {
    bytes: Vec<u8>,
    slot_bytes: usize,
}

impl Inbox {
    pub fn new(slot_bytes: usize) -> Self {
        Self {
            bytes: vec![0; RECEIVE_MESSAGES * slot_bytes],
            slot_bytes,
        }
    }

    pub fn first_slot(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.slot_bytes]
    }

    /// Takes one batch, and returns whether more may wait.
    pub fn receive(&mut self, socket: &Socket, mut each: impl FnMut(Message)) -> io::Result<bool> {
        let mut batch = Descriptors::<RECEIVE_MESSAGES>::new();
        for (at, slot) in self.bytes.chunks_mut(self.slot_bytes).enumerate() {
            batch.vectors[at].iov_base = slot.as_mut_ptr().cast();
            batch.vectors[at].iov_len = slot.len();
            batch.headers[at].msg_hdr.msg_controllen = size_of::<Control>() as _;
        }
        let (headers, room) = (batch.link(), RECEIVE_MESSAGES as c_uint);
        // SAFETY: each header points to a slot and a control buffer of the sizes that it states.
        let got = unsafe { libc::recvmmsg(socket.as_raw_fd(), headers, room, 0, ptr::null_mut()) };
        let count = match check(got) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            result => result? as usize,
        };
        let slots = self.bytes.chunks_mut(self.slot_bytes);
        for (at, slot) in slots.take(count).enumerate() {
            let header = &batch.headers[at];
            each(Message {
                data: &mut slot[..header.msg_len as usize],
                control: (header.msg_hdr.msg_controllen > 0).then_some(&batch.controls[at].data),
            });
        }
        Ok(count == RECEIVE_MESSAGES)
    }
}

/// Sends the first messages, and returns how many. An error is the first message's own. Where a
/// message comes with a size, it leaves as UDP datagrams of that size.
pub(crate) fn send<'a>(
    socket: &Socket,
    messages: impl Iterator<Item = (&'a [u8], Option<u16>)>,
) -> io::Result<usize> {
    let mut batch = Descriptors::<SEND_MESSAGES>::new();
    let mut count = 0;
    for (data, datagram_bytes) in messages.take(SEND_MESSAGES) {
        batch.vectors[count].iov_base = data.as_ptr().cast_mut().cast();
        batch.vectors[count].iov_len = data.len();
        if let Some(bytes) = datagram_bytes {
            let control = &mut batch.controls[count];
            control.header.cmsg_len = (size_of::<cmsghdr>() + 2) as _;
            control.header.cmsg_level = libc::SOL_UDP;
            control.header.cmsg_type = libc::UDP_SEGMENT;
            control.data[..2].copy_from_slice(&bytes.to_ne_bytes());
            batch.headers[count].msg_hdr.msg_controllen = control.header.cmsg_len;
        }
        count += 1;
    }
    // SAFETY: the first `count` headers point to data that outlives the call, which only reads it.
    let sent = unsafe { libc::sendmmsg(socket.as_raw_fd(), batch.link(), count as c_uint, 0) };
    Ok(check(sent)? as usize)
}

/// How many messages found a socket's receive queue full.
#[derive(Default)]
pub(crate) struct Overflows {
    pub total: u64,
    last_reading: u32,
}

impl Overflows {
    /// Must be called before the kernel's 32-bit count can wrap twice.
    pub fn update(&mut self, socket: &Socket) {
        const SO_MEMINFO: c_int = 55;
        if let Ok([.., drops]) = option::<9>(socket, libc::SOL_SOCKET, SO_MEMINFO) {
            self.total += u64::from(drops.wrapping_sub(self.last_reading));
            self.last_reading = drops;
        }
    }
}
