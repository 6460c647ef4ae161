//! One NBD connection. The `nbd` crate speaks the protocol, to something that looks like a file.

use std::cell::Cell;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard};

use nbd::server::{Export, handshake, transmission};

use crate::host::Host;

pub fn serve(stream: &UnixStream, host: &Mutex<Host>, export: Export) -> io::Result<()> {
    let write_failed = &Cell::new(false);
    let (reader, writer) = (BufReader::new(stream), BufWriter::new(stream));
    let mut socket = Socket {
        reader,
        writer,
        write_failed,
    };
    handshake(&mut socket, |_| Ok(export))?;
    transmission(
        socket,
        Volume {
            host,
            offset: 0,
            write_failed,
        },
    )
}

struct Socket<'a> {
    reader: BufReader<&'a UnixStream>,
    writer: BufWriter<&'a UnixStream>,
    write_failed: &'a Cell<bool>,
}

impl Read for Socket<'_> {
    /// Fills the buffer, so that how a request's bytes arrive never splits a sector.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // The crate leaves the rest of a failed write unread, and would take it for a request.
        if self.write_failed.get() {
            return Err(io::Error::other("a write failed"));
        }
        self.reader.read_exact(buffer).map(|()| buffer.len())
    }
}

impl Write for Socket<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.writer.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

struct Volume<'a> {
    host: &'a Mutex<Host>,
    offset: u64,
    write_failed: &'a Cell<bool>,
}

impl Volume<'_> {
    fn host(&self) -> MutexGuard<'_, Host> {
        self.host.lock().expect("no command stopped half way")
    }
}

impl Read for Volume<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !buffer.is_empty() {
            self.host().read(self.offset, buffer)?;
            self.offset += buffer.len() as u64;
        }
        Ok(buffer.len())
    }
}

impl Write for Volume<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.host()
            .write(self.offset, buffer)
            .inspect_err(|_| self.write_failed.set(true))?;
        self.offset += buffer.len() as u64;
        Ok(buffer.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.host().flush()
    }
}

impl Seek for Volume<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let SeekFrom::Start(offset) = to else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        self.offset = offset;
        Ok(offset)
    }
}
