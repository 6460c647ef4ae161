//! A SATA host, which reaches the disk only through the bridge.

use std::io;

use crate::disk::Disk;
use crate::fis::{self, Command, MAX_DATA_BYTES, SECTOR_BYTES};
use crate::model::{Model, Side};

pub struct Host {
    pub model: Model,
    pub disk: Disk,
}

/// The sectors that hold some bytes.
struct Span {
    first: u64,
    count: u16,
    /// Where those bytes begin in them.
    skipped: usize,
}

impl Span {
    fn bytes(&self) -> usize {
        usize::from(self.count) * SECTOR_BYTES
    }
}

impl Host {
    pub fn read(&mut self, offset: u64, data: &mut [u8]) -> io::Result<()> {
        let span = self.span(offset, data.len(), libc::EINVAL)?;
        data.copy_from_slice(&self.fetch(span.first, span.count)?[span.skipped..][..data.len()]);
        Ok(())
    }

    pub fn write(&mut self, offset: u64, data: &[u8]) -> io::Result<()> {
        let span = self.span(offset, data.len(), libc::ENOSPC)?;
        let mut sectors = vec![0; span.bytes()];
        if span.skipped != 0 {
            sectors[..SECTOR_BYTES].copy_from_slice(&self.fetch(span.first, 1)?);
        }
        if span.skipped + data.len() != span.bytes() {
            let last = self.fetch(span.first + u64::from(span.count) - 1, 1)?;
            sectors[span.bytes() - SECTOR_BYTES..].copy_from_slice(&last);
        }
        sectors[span.skipped..][..data.len()].copy_from_slice(data);
        self.run(fis::WRITE_DMA_EXT, span.first, span.count, &sectors)
            .map(drop)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.run(fis::FLUSH_CACHE_EXT, 0, 0, &[]).map(drop)
    }

    fn span(&self, offset: u64, bytes: usize, refusal: i32) -> io::Result<Span> {
        let skipped = (offset % SECTOR_BYTES as u64) as usize;
        let inside = offset.saturating_add(bytes as u64) <= self.disk.bytes;
        match u16::try_from((skipped + bytes).div_ceil(SECTOR_BYTES)) {
            Ok(count @ 1..) if inside => Ok(Span {
                first: offset / SECTOR_BYTES as u64,
                count,
                skipped,
            }),
            _ => Err(io::Error::from_raw_os_error(refusal)),
        }
    }

    fn fetch(&mut self, sector: u64, count: u16) -> io::Result<Vec<u8>> {
        self.run(fis::READ_DMA_EXT, sector, count, &[])
    }

    /// Carries frames until the command's status is back, and gives the data that came before it.
    fn run(&mut self, code: u8, sector: u64, count: u16, data: &[u8]) -> io::Result<Vec<u8>> {
        self.model.send(
            Side::Host,
            &Command {
                code,
                sector,
                count,
            }
            .encode(),
        );
        let (mut unsent, mut received, mut frame) = (data.chunks(MAX_DATA_BYTES), vec![], vec![]);
        while let Some(side) = self.model.receive(&mut frame) {
            match frame[0] {
                _ if side == Side::Disk => self.disk.answer(&frame, &mut self.model),
                fis::ACTIVATE => self
                    .model
                    .send(Side::Host, &fis::data(unsent.next().unwrap_or(&[]))),
                fis::DATA => received.extend_from_slice(&frame[4..]),
                fis::STATUS if frame[2] & fis::STATUS_ERROR == 0 => return Ok(received),
                _ => break,
            }
        }
        let error = self.disk.error.take();
        let error = error.unwrap_or_else(|| io::Error::other("the bridge aborted the command"));
        eprintln!("qtrunk: command {code:#04x} at sector {sector} failed: {error}");
        Err(error)
    }
}
