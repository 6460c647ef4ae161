//! Writes frames to a pcap file, stamped in nanoseconds of simulated time.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapTsResolution, PcapWriter};

use crate::board::mac::Frame;
use crate::board::time::nanoseconds;

pub struct Recording {
    name: String,
    writer: PcapWriter<BufWriter<File>>,
}

impl Recording {
    pub fn create(path: &Path) -> Result<Self> {
        let name = format!("cannot write {}", path.display());
        let header = PcapHeader {
            ts_resolution: PcapTsResolution::NanoSecond,
            ..PcapHeader::default()
        };
        let file = File::create(path).context(name.clone())?;
        let writer = PcapWriter::with_header(BufWriter::new(file), header)?;
        Ok(Self { name, writer })
    }

    pub fn write(&mut self, frame: &Frame) -> Result<()> {
        let stamp = Duration::from_nanos(nanoseconds(frame.start));
        let packet = PcapPacket::new(stamp, frame.data.len() as u32, &frame.data[..])?;
        self.writer
            .write_packet(&packet)
            .with_context(|| self.name.clone())?;
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().context(self.name)
    }
}
