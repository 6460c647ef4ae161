//! A card's registers, mapped into memory.

use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::ptr;

use qtrunk_engine::{Error, Result};

use crate::bus::Window;

const BYTES: usize = 0x2000;
const XILINX: &str = "0x10ee";

/// The file for a PCI address as lspci shows it, with or without its domain. Others stay as given.
pub fn window_path(device: &Path) -> PathBuf {
    let name = device.to_string_lossy().to_ascii_lowercase();
    let domain = match &name.replace(|c: char| c.is_ascii_hexdigit(), "h")[..] {
        "hh:hh.h" => "0000:",
        "hhhh:hh:hh.h" | "hhhhh:hh:hh.h" => "",
        _ => return device.into(),
    };
    format!("/sys/bus/pci/devices/{domain}{name}/resource0").into()
}

fn fault(path: &Path, reason: impl Display) -> Error {
    Error::Fault(format!("no card at {}: {reason}", path.display()))
}

/// Both a sysfs resource and XDMA's `user` device map BAR 0 from offset 0, uncached.
pub struct Mapped {
    path: PathBuf,
    file: File,
    words: *mut u32,
}

// SAFETY: the mapping belongs to this value alone, and is used through `&mut`.
unsafe impl Send for Mapped {}

impl Mapped {
    pub fn open(device: &Path) -> Result<Self> {
        let path = window_path(device);
        // Even a read can upset another maker's device, and an address is easily mistyped.
        if let Ok(vendor) = fs::read_to_string(path.with_file_name("vendor"))
            && vendor.trim() != XILINX
        {
            let reason = format!("the device's vendor is {}, not {XILINX}", vendor.trim());
            return Err(fault(&path, reason));
        }
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_SYNC);
        let file = options.open(&path).map_err(|error| fault(&path, error))?;
        let metadata = file.metadata().map_err(|error| fault(&path, error))?;
        if metadata.is_file() && metadata.len() < BYTES as u64 {
            let reason = format!("it has {} bytes, too few for the registers", metadata.len());
            return Err(fault(&path, reason));
        }
        let (access, descriptor) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: this makes a new mapping, where the kernel chooses.
        let words = unsafe {
            libc::mmap(
                ptr::null_mut(),
                BYTES,
                access,
                libc::MAP_SHARED,
                descriptor,
                0,
            )
        };
        if words == libc::MAP_FAILED {
            let error = io::Error::last_os_error();
            let hint = match error.raw_os_error() {
                Some(libc::EPERM) => "; kernel lockdown forbids this, so use /dev/xdma0_user",
                _ => "",
            };
            return Err(fault(&path, format!("it cannot be mapped: {error}{hint}")));
        }
        let words = words.cast();
        Ok(Self { path, file, words })
    }

    /// Two drivers would mix up each other's keys and images.
    pub fn claim(&self) -> Result<()> {
        self.file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => {
                let path = self.path.display();
                Error::Fault(format!("an agent or a self-test is already using {path}"))
            }
            TryLockError::Error(error) => fault(&self.path, error),
        })
    }

    fn word(&self, address: u32) -> io::Result<*mut u32> {
        let address = address as usize;
        if address >= BYTES || !address.is_multiple_of(4) {
            return Err(ErrorKind::InvalidInput.into());
        }
        Ok(self.words.wrapping_byte_add(address))
    }
}

impl Window for Mapped {
    fn read(&mut self, address: u32) -> io::Result<u32> {
        let word = self.word(address)?;
        // SAFETY: the word is aligned, and within the mapping.
        Ok(u32::from_le(unsafe { word.read_volatile() }))
    }

    fn write(&mut self, address: u32, value: u32) -> io::Result<()> {
        let word = self.word(address)?;
        // SAFETY: as for a read.
        unsafe { word.write_volatile(value.to_le()) };
        Ok(())
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any more.
        unsafe { libc::munmap(self.words.cast(), BYTES) };
    }
}
