//! A SATA disk whose sectors are a file. It sees nothing but what leaves the bridge.

use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::fis::{self, Command, MAX_DATA_BYTES, SECTOR_BYTES};
use crate::model::{Model, Side};

pub struct Disk {
    image: File,
    pub bytes: u64,
    /// Why the last command failed.
    pub error: Option<io::Error>,
    /// The kernel reports lost writes once, but no later flush may claim them as stored.
    lost_writes: bool,
    offset: u64,
    wanted: usize,
    buffer: Vec<u8>,
}

impl Disk {
    pub fn open(path: &Path, read_only: bool) -> Result<Self> {
        let mut image = File::options().read(true).write(!read_only).open(path)?;
        ensure!(!image.metadata()?.is_dir(), "this is a folder");
        match if read_only {
            image.try_lock_shared()
        } else {
            image.try_lock()
        } {
            Err(TryLockError::WouldBlock) => bail!("another program is using this image"),
            other => other?,
        }
        let bytes = image.seek(SeekFrom::End(0))?;
        ensure!(
            bytes > 0,
            "the image is empty; give it a size, as with `truncate -s 1G`"
        );
        ensure!(
            bytes % SECTOR_BYTES as u64 == 0,
            "the image's {bytes} bytes are not whole sectors of {SECTOR_BYTES}"
        );
        let (error, buffer) = (None, Vec::new());
        Ok(Self {
            image,
            bytes,
            error,
            lost_writes: false,
            offset: 0,
            wanted: 0,
            buffer,
        })
    }

    pub fn answer(&mut self, frame: &[u8], model: &mut Model) {
        match self.work(frame, model) {
            Ok(false) => model.send(Side::Disk, &[fis::ACTIVATE, 0, 0, 0]),
            outcome => {
                model.send(Side::Disk, &fis::status(outcome.is_ok()));
                self.error = outcome.err();
            }
        }
    }

    /// Whether the command is complete. If not, it needs more data.
    fn work(&mut self, frame: &[u8], model: &mut Model) -> io::Result<bool> {
        if frame[0] == fis::DATA {
            self.buffer.extend_from_slice(&frame[4..]);
            let complete = self.buffer.len() == self.wanted;
            if complete {
                self.image.write_all_at(&self.buffer, self.offset)?;
            }
            return Ok(complete);
        }

        let command = Command::decode(frame);
        self.offset = command.sector * SECTOR_BYTES as u64;
        self.wanted = usize::from(command.count) * SECTOR_BYTES;
        self.buffer.clear();
        match command.code {
            fis::WRITE_DMA_EXT => return Ok(false),
            fis::READ_DMA_EXT => {
                self.buffer.resize(self.wanted, 0);
                self.image.read_exact_at(&mut self.buffer, self.offset)?;
                for payload in self.buffer.chunks(MAX_DATA_BYTES) {
                    model.send(Side::Disk, &fis::data(payload));
                }
            }
            fis::FLUSH_CACHE_EXT if self.lost_writes => {
                return Err(io::Error::other("an earlier flush failed"));
            }
            fis::FLUSH_CACHE_EXT => self
                .image
                .sync_data()
                .inspect_err(|_| self.lost_writes = true)?,
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
        Ok(true)
    }
}
