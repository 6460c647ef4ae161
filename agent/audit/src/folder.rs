//! A log's files, which are numbered in the order of their making.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use crate::format::{Header, from_line};

/// A file is closed once it has this size, or a sixteenth of the log's limit.
pub const SEGMENT_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct LogFolder(pub PathBuf);

impl LogFolder {
    /// Takes a log's own folder, or a state folder that holds one.
    pub fn find(path: &Path) -> Self {
        let inner = path.join("audit");
        Self(if inner.is_dir() { inner } else { path.into() })
    }

    pub(crate) fn name(serial: u64) -> String {
        format!("{serial:010}.jsonl")
    }

    pub(crate) fn path(&self, serial: u64) -> PathBuf {
        self.0.join(Self::name(serial))
    }

    pub(crate) fn serials(&self) -> io::Result<Vec<u64>> {
        let mut serials = Vec::new();
        for file in fs::read_dir(&self.0)? {
            let name = file?.file_name();
            let digits = name.to_str().and_then(|name| name.strip_suffix(".jsonl"));
            let serial = digits.and_then(|digits| digits.parse::<u32>().ok());
            serials.extend(serial.map(u64::from).filter(|&n| name == *Self::name(n)));
        }
        serials.sort_unstable();
        Ok(serials)
    }

    pub(crate) fn read(&self, serial: u64) -> io::Result<Vec<u8>> {
        let file = File::open(self.path(serial))?;
        let size = file.metadata()?.len();
        if size > 2 * SEGMENT_BYTES {
            let cause = "it is larger than any file of a log";
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(size).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn header(&self, serial: u64) -> Option<Header> {
        let mut line = Vec::new();
        let mut file = BufReader::new(File::open(self.path(serial)).ok()?.take(8192));
        file.read_until(b'\n', &mut line).ok()?;
        from_line(line.trim_ascii_end())
    }
}
