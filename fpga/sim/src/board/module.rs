//! A cipher module's compiled model (module.cpp), made from the image that the shell passed on.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;
use libloading::Library;

use super::model::SlotPins;

const MAX_MODEL_BYTES: u64 = 256 << 20;

type Instance = *mut c_void;

/// The C library does not really unload code that has thread-local data, and would take a new file
/// under an old descriptor's name for the old one. So each distinct image is opened once, for good.
static OPENED: Mutex<BTreeMap<Vec<u8>, &'static (Library, File)>> = Mutex::new(BTreeMap::new());

fn open(image: &[u8]) -> Result<&'static Library> {
    let mut opened = OPENED.lock().expect("no holder panics");
    if let Some((library, _)) = opened.get(image) {
        return Ok(library);
    }
    let mut code = Vec::new();
    let mut unpacked = GzDecoder::new(image).take(MAX_MODEL_BYTES);
    unpacked.read_to_end(&mut code)?;
    ensure!(unpacked.limit() > 0, "the model is too large");
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"qtrunk-module".as_ptr(), libc::MFD_CLOEXEC) };
    ensure!(descriptor >= 0, io::Error::last_os_error());
    // SAFETY: the descriptor is new, and has no other owner.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(&code)?;
    // SAFETY: as on a real board, whoever can write the registers decides what runs. The agent
    // checks an image's signature first.
    let library = unsafe { Library::new(format!("/proc/self/fd/{}", file.as_raw_fd()))? };
    let entry = Box::leak(Box::new((library, file)));
    opened.insert(image.to_vec(), entry);
    Ok(&entry.0)
}

pub struct Module {
    instance: Instance,
    clock: unsafe extern "C" fn(Instance, *const u8, *mut u8),
    delete: unsafe extern "C" fn(Instance),
    request: SlotPins,
    response: Vec<u8>,
}

// SAFETY: the instance has a Verilator context of its own, and is used through `&mut` alone.
unsafe impl Send for Module {}

impl Module {
    pub fn new(image: &[u8], request: SlotPins, response: SlotPins) -> Result<Self> {
        let library = open(image)?;
        // SAFETY: these are the names and types of module.cpp.
        unsafe {
            let size = |name| library.get::<*const usize>(name).map(|size| size.read());
            ensure!(
                size("qt_module_request_bytes")? == request.bytes
                    && size("qt_module_response_bytes")? == response.bytes,
                "its ports do not fit the slot"
            );
            Ok(Self {
                clock: *library.get("qt_module_clock")?,
                delete: *library.get("qt_module_delete")?,
                instance: library.get::<unsafe extern "C" fn() -> Instance>("qt_module_new")?(),
                request,
                response: vec![0; response.bytes],
            })
        }
    }

    /// Gives the module an edge. Its response waits, so that the shell's edge sees the one before.
    pub fn clock(&mut self, slot: usize) {
        // SAFETY: `new` checked both sizes, and the board keeps the shell's model alive.
        unsafe {
            (self.clock)(
                self.instance,
                self.request.of(slot),
                self.response.as_mut_ptr(),
            )
        }
    }

    pub fn response(&self) -> &[u8] {
        &self.response
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the instance is alive.
        unsafe { (self.delete)(self.instance) }
    }
}
