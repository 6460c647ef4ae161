//! Streams the frames of a capture file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use pcap_file::DataLink;
use pcap_file::pcap::PcapReader;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionOption::IfFcsLen;
use pcap_file::pcapng::{Block, PcapNgReader};
use qtrunk_engine::line::{FCS_BYTES, FRAME_BYTES};

use super::source::Source;

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
const PCAPNG_MAGIC: [u8; 4] = [0x0A, 0x0D, 0x0D, 0x0A];
/// Skipped frames past this many are counted without a line each.
const NAMED_SKIPS: u64 = 10;

type Stream = Box<dyn BufRead + Send>;

struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1.fetch_add(bytes as u64, Relaxed);
        Ok(bytes)
    }
}

struct Packet {
    data: Vec<u8>,
    original_bytes: usize,
    link: DataLink,
    has_fcs: bool,
}

enum Reader {
    Pcap(PcapReader<Stream>),
    PcapNg(PcapNgReader<Stream>),
}

impl Reader {
    fn open(path: &Path, position: Arc<AtomicU64>) -> Result<Self> {
        let mut stream: Stream = Box::new(BufReader::new(Counted(File::open(path)?, position)));
        if stream.fill_buf()?.starts_with(&GZIP_MAGIC) {
            stream = Box::new(BufReader::new(MultiGzDecoder::new(stream)));
        }
        let reader = match stream.fill_buf()?.starts_with(&PCAPNG_MAGIC) {
            true => PcapNgReader::new(stream).ok().map(Self::PcapNg),
            false => PcapReader::new(stream).ok().map(Self::Pcap),
        };
        reader.context("it is not a pcap or pcapng capture")
    }

    fn next(&mut self) -> Result<Option<Packet>> {
        match self {
            Self::Pcap(reader) => {
                let link = reader.header().datalink;
                Ok(reader.next_raw_packet().transpose()?.map(|packet| Packet {
                    original_bytes: packet.orig_len as usize,
                    data: packet.data.into_owned(),
                    link,
                    has_fcs: false,
                }))
            }
            Self::PcapNg(reader) => loop {
                let Some((block, _)) = reader.next_block().transpose()? else {
                    return Ok(None);
                };
                let (interface, original, data) = match block {
                    Block::EnhancedPacket(it) => (it.interface_id, it.original_len, it.data),
                    Block::Packet(it) => (it.interface_id.into(), it.original_len, it.data),
                    Block::SimplePacket(it) => (0, it.original_len, it.data),
                    _ => continue,
                };
                let mut data = data.into_owned();
                data.truncate(original as usize);
                let interface = reader.interfaces().get(interface as usize);
                let interface = interface.context("it names an interface that is not described")?;
                return Ok(Some(Packet {
                    data,
                    original_bytes: original as usize,
                    link: interface.linktype,
                    has_fcs: interface
                        .options
                        .iter()
                        .any(|option| matches!(option, IfFcsLen(1..))),
                }));
            },
        }
    }
}

/// The frames of a capture that the line can carry. The others are skipped, with their reasons.
pub struct Capture {
    name: String,
    reader: Reader,
    packets: u64,
    pub skipped: Arc<AtomicU64>,
    file_bytes: u64,
    file_position: Arc<AtomicU64>,
    frame_bytes_given: u64,
    /// Known for a file that is small enough to read twice.
    frame_bytes: Option<u64>,
}

impl Capture {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file_position = Arc::default();
        let reader = Reader::open(path, Arc::clone(&file_position)).context(name.clone())?;
        // The reader buffers megabytes, so its place in a small file says little.
        let file = path.metadata()?;
        let mut frame_bytes = None;
        if file.is_file() && file.len() < 256 << 20 {
            let mut again = Reader::open(path, Arc::default())?;
            let packets = std::iter::from_fn(|| again.next().ok().flatten());
            frame_bytes = Some(packets.map(|packet| packet.data.len() as u64).sum());
        }
        Ok(Self {
            name,
            reader,
            packets: 0,
            skipped: Arc::default(),
            file_bytes: file.len(),
            file_position,
            frame_bytes_given: 0,
            frame_bytes,
        })
    }

    fn next_packet(&mut self) -> Result<Option<Packet>> {
        self.packets += 1;
        let packet = self.reader.next().map_err(|error| {
            let mut causes = error
                .chain()
                .filter_map(|cause| cause.downcast_ref::<io::Error>());
            match causes.any(|cause| cause.kind() == ErrorKind::UnexpectedEof) {
                true => anyhow!("the file is cut short in frame {}", self.packets),
                false => error.context(format!("frame {} is damaged", self.packets)),
            }
        })?;
        if let Some(Packet { link, .. }) = packet
            && link != DataLink::ETHERNET
        {
            bail!(
                "its link type is {} ({link:?}), not Ethernet",
                u32::from(link)
            );
        }
        Ok(packet)
    }
}

fn frame_of(mut packet: Packet) -> Result<Vec<u8>> {
    ensure!(
        packet.data.len() >= packet.original_bytes,
        "the capture's snap length cut it from {} to {} bytes",
        packet.original_bytes,
        packet.data.len()
    );
    if packet.has_fcs {
        packet
            .data
            .truncate(packet.data.len().saturating_sub(FCS_BYTES));
    }
    let (bytes, least, most) = (packet.data.len(), *FRAME_BYTES.start(), *FRAME_BYTES.end());
    ensure!(
        bytes >= least,
        "its {bytes} bytes are under the minimum of {least}"
    );
    ensure!(
        bytes <= most,
        "its {bytes} bytes are over the limit of {most} (capture with segmentation offload off)"
    );
    Ok(packet.data)
}

impl Source for Capture {
    fn next_frame(&mut self) -> Result<Option<Vec<u8>>> {
        while let Some(packet) = self.next_packet().with_context(|| self.name.clone())? {
            self.frame_bytes_given += packet.data.len() as u64;
            match frame_of(packet) {
                Ok(frame) => return Ok(Some(frame)),
                Err(reason) => match self.skipped.fetch_add(1, Relaxed) {
                    ..NAMED_SKIPS => {
                        eprintln!("{}: skipping frame {}: {reason}", self.name, self.packets);
                    }
                    NAMED_SKIPS => {
                        eprintln!("{}: further skipped frames are only counted", self.name)
                    }
                    _ => {}
                },
            }
        }
        Ok(None)
    }

    fn progress(&self) -> f64 {
        let (done, all) = match self.frame_bytes {
            Some(all) => (self.frame_bytes_given, all),
            None => (self.file_position.load(Relaxed), self.file_bytes),
        };
        (done as f64 / all.max(1) as f64).min(1.0)
    }
}
