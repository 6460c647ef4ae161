//! The bridge's Verilator model, through the C functions of fpga/companions/common/bridge.cpp.

use std::ffi::c_void;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// Cycles without progress after which the model counts as stuck.
const PATIENCE: u64 = 1 << 16;

/// The stream that faces each neighbour.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host = 0,
    Disk = 1,
}

#[repr(C)]
#[derive(Default)]
struct Packet {
    bytes: u64,
    user: u64,
    cycle: u64,
}

type Bridge = *mut c_void;

pub struct Model {
    bridge: Bridge,
    write: unsafe extern "C" fn(Bridge, u64, u64, *const u8, u64) -> bool,
    poll: unsafe extern "C" fn(Bridge, u64, u64, u64, u64) -> bool,
    send: unsafe extern "C" fn(Bridge, u64, *const u8, u64, u64),
    wait: unsafe extern "C" fn(Bridge, u64, u64, *mut Packet) -> i64,
    take: unsafe extern "C" fn(Bridge, u64, *mut u8),
    _library: Library,
}

// SAFETY: the model keeps no state in its thread, and every call takes `&mut self`.
unsafe impl Send for Model {}

impl Model {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library is built from bridge.cpp, whose functions have these types.
        unsafe {
            let library = Library::new(path).with_context(|| path.display().to_string())?;
            let bridge = library.get::<unsafe extern "C" fn() -> Bridge>(b"qt_new")?();
            library.get::<unsafe extern "C" fn(Bridge)>(b"qt_reset")?(bridge);
            Ok(Self {
                bridge,
                write: *library.get(b"qt_write")?,
                poll: *library.get(b"qt_poll")?,
                send: *library.get(b"qt_send")?,
                wait: *library.get(b"qt_await")?,
                take: *library.get(b"qt_take")?,
                _library: library,
            })
        }
    }

    /// Writes each word in turn to one register.
    pub fn write(&mut self, address: u64, words: &[u8]) -> Result<()> {
        let count = words.len() as u64 / 4;
        // SAFETY: it reads `count` words.
        let answered = unsafe { (self.write)(self.bridge, address, 0, words.as_ptr(), count) };
        ensure!(answered, "the bridge's registers do not answer");
        Ok(())
    }

    /// Whether the masked register comes to be `wanted`.
    pub fn poll(&mut self, address: u64, mask: u64, wanted: u64) -> bool {
        // SAFETY: the bridge lives as long as `self`.
        unsafe { (self.poll)(self.bridge, address, mask, wanted, PATIENCE) }
    }

    pub fn send(&mut self, from: Side, frame: &[u8]) {
        // SAFETY: it copies the frame's bytes.
        unsafe {
            (self.send)(
                self.bridge,
                from as u64,
                frame.as_ptr(),
                frame.len() as u64,
                0,
            )
        }
    }

    /// Clocks until a frame has left, and gives the side that it reached. None if it is broken, or
    /// if none comes.
    pub fn receive(&mut self, frame: &mut Vec<u8>) -> Option<Side> {
        let mut packet = Packet::default();
        // SAFETY: `packet` has the layout that it fills in.
        let stream = unsafe { (self.wait)(self.bridge, 0b11, PATIENCE, &mut packet) };
        let stream = u64::try_from(stream).ok()?;
        frame.resize(packet.bytes as usize, 0);
        // SAFETY: `frame` has room for the packet that was just described.
        unsafe { (self.take)(self.bridge, stream, frame.as_mut_ptr()) };
        (packet.user == 0).then_some([Side::Host, Side::Disk][stream as usize])
    }
}
