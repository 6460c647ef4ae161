//! The shell's compiled model and its pins (qt_sim_board.sv, shell.cpp).

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr::NonNull;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use qtrunk_engine::line::CLIENT_PORTS;

type Instance = *mut c_void;
type FindPin = unsafe extern "C" fn(Instance, *const c_char, *mut usize) -> *mut u8;

/// A port of the model. Verilator keeps each in little-endian integers that are rounded up.
pub struct Pin<T>(NonNull<T>);

impl<T: Copy> Pin<T> {
    #[inline]
    pub fn get(&self) -> T {
        // SAFETY: a pin lives in a `Model`, which checked its size and keeps the instance alive.
        unsafe { self.0.read() }
    }

    #[inline]
    pub fn set(&self, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.0.write(value) }
    }
}

impl<T: Copy, const N: usize> Pin<[T; N]> {
    #[inline]
    pub fn at(&self, index: usize) -> Pin<T> {
        assert!(index < N);
        // SAFETY: the element is inside the array.
        Pin(unsafe { self.0.cast().add(index) })
    }
}

/// A port per slot whose layout only the RTL knows.
#[derive(Clone, Copy)]
pub struct SlotPins {
    first: NonNull<u8>,
    pub bytes: usize,
}

impl SlotPins {
    pub fn of(self, slot: usize) -> *mut u8 {
        self.first.as_ptr().wrapping_add(slot * self.bytes)
    }
}

struct Finder(Instance, FindPin);

impl Finder {
    fn any(&self, name: &str) -> Result<(NonNull<u8>, usize)> {
        let mut bytes = 0;
        // SAFETY: the signature is that of shell.cpp, and the arguments outlive the call.
        let place = unsafe { self.1(self.0, CString::new(name)?.as_ptr(), &mut bytes) };
        let place = NonNull::new(place).with_context(|| format!("it has no pin {name}"))?;
        Ok((place, bytes))
    }

    fn pin<T>(&self, name: &str) -> Result<Pin<T>> {
        let (place, bytes) = self.any(name)?;
        ensure!(bytes == size_of::<T>(), "its pin {name} has {bytes} bytes");
        Ok(Pin(place.cast()))
    }

    fn slots(&self, name: &str) -> Result<SlotPins> {
        let (first, bytes) = self.any(name)?;
        let bytes = bytes / super::SLOTS;
        Ok(SlotPins { first, bytes })
    }
}

macro_rules! pins {
    ($($name:ident: $kind:ty,)*) => {
        pub struct Pins {
            $(pub $name: Pin<$kind>,)*
            pub slot_request: SlotPins,
            pub slot_response: SlotPins,
        }

        impl Pins {
            fn find(finder: &Finder) -> Result<Self> {
                Ok(Self {
                    $($name: finder.pin(stringify!($name))?,)*
                    slot_request: finder.slots("slot_request")?,
                    slot_response: finder.slots("slot_response")?,
                })
            }
        }
    };
}

pins! {
    clk: bool, client_clk: bool, rst: bool, tick: bool,
    write_valid: bool, read_valid: bool, address: u8, write_data: u32,
    write_ready: bool, read_ready: bool, write_done: bool, read_done: bool, read_data: u32,
    client_rx_valid: [bool; CLIENT_PORTS], client_rx_last: [bool; CLIENT_PORTS],
    client_rx_keep: [u8; CLIENT_PORTS], client_rx_data: [[u8; 8]; CLIENT_PORTS],
    client_tx_valid: [bool; CLIENT_PORTS], client_tx_ready: [bool; CLIENT_PORTS],
    client_tx_last: [bool; CLIENT_PORTS], client_tx_error: [bool; CLIENT_PORTS],
    client_tx_keep: [u8; CLIENT_PORTS], client_tx_data: [[u8; 8]; CLIENT_PORTS],
    line_rx_valid: bool, line_rx_last: bool, line_rx_keep: u64, line_rx_data: [u8; 64],
    line_tx_valid: bool, line_tx_ready: bool, line_tx_error: bool,
    line_tx_last: bool, line_tx_keep: u64, line_tx_data: [u8; 64],
    client_carrier: bool, slot_needs_clock: u8,
    config_start: bool, config_valid: bool, config_finish: bool, config_slot: u8, config_data: u32,
    config_done: bool, config_error: bool,
    generating: bool, levels: [u16; 5],
}

pub struct Model {
    pub pins: Pins,
    instance: Instance,
    eval: unsafe extern "C" fn(Instance),
    delete: unsafe extern "C" fn(Instance),
    _library: Library,
}

// SAFETY: the instance has a Verilator context of its own, and is used through `&mut` alone.
unsafe impl Send for Model {}

impl Model {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library is this project's build of shell.cpp, with these signatures.
        let load = || unsafe {
            let library = Library::new(path)?;
            let instance = library.get::<unsafe extern "C" fn() -> Instance>("qt_shell_new")?();
            anyhow::Ok(Self {
                pins: Pins::find(&Finder(instance, *library.get("qt_shell_pin")?))?,
                instance,
                eval: *library.get("qt_shell_eval")?,
                delete: *library.get("qt_shell_delete")?,
                _library: library,
            })
        };
        load().with_context(|| format!("cannot use {} (run `make setup`)", path.display()))
    }

    pub fn eval(&mut self) {
        // SAFETY: the instance is alive.
        unsafe { (self.eval)(self.instance) }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        // SAFETY: the instance is alive, and its library is unloaded only after this.
        unsafe { (self.delete)(self.instance) }
    }
}
