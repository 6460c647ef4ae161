//! The bus to a simulated board in another process: a Unix socket, in place of PCIe.
//!
//! A message is a count, then that many little-endian words. A request has four words for each
//! access. A reply has the values read, then whether the batch ran to its end.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use qtrunk_engine::Error;
use zeroize::Zeroizing;

use crate::bus::{Access, Bus};

const MAX_WORDS: usize = 1 << 16;
const PATIENCE: Duration = Duration::from_secs(60);

fn send(stream: &mut UnixStream, words: &[u32]) -> io::Result<()> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(4 + 4 * words.len()));
    bytes.extend((words.len() as u32).to_le_bytes());
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    stream.write_all(&bytes)
}

fn receive(stream: &mut UnixStream) -> io::Result<Zeroizing<Vec<u32>>> {
    let mut count = [0; 4];
    stream.read_exact(&mut count)?;
    let count = u32::from_le_bytes(count) as usize;
    if count > MAX_WORDS {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut bytes = Zeroizing::new(vec![0; 4 * count]);
    stream.read_exact(&mut bytes)?;
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    Ok(Zeroizing::new(words.collect()))
}

/// The driver's end. It stays closed after a failure, as replies would no longer match requests.
pub struct Client(Option<UnixStream>);

impl Client {
    pub fn connect(path: &Path) -> qtrunk_engine::Result<Self> {
        let absent = |error| Error::Fault(format!("no board at {}: {error}", path.display()));
        let stream = UnixStream::connect(path).map_err(absent)?;
        stream.set_read_timeout(Some(PATIENCE)).map_err(absent)?;
        Ok(Self(Some(stream)))
    }
}

impl Bus for Client {
    fn perform(&mut self, accesses: &[Access]) -> io::Result<Vec<u32>> {
        let mut words = Zeroizing::new(Vec::with_capacity(4 * accesses.len()));
        words.extend(accesses.iter().flat_map(|&access| match access {
            Access::Write(address, value) => [0, address, value, 0],
            Access::Read(address) => [1, address, 0, 0],
            Access::Await {
                address,
                mask,
                value,
            } => [2, address, value, mask],
        }));
        let mut stream = self.0.take().ok_or(ErrorKind::NotConnected)?;
        send(&mut stream, &words)?;
        let reply = receive(&mut stream)?;
        self.0 = Some(stream);
        match reply.split_last() {
            Some((1, values)) => Ok(values.to_vec()),
            _ => Err(ErrorKind::TimedOut.into()),
        }
    }
}

/// The board's end: reads one request, has `perform` carry it out, and replies.
pub fn answer(
    stream: &mut UnixStream,
    perform: impl FnOnce(&[Access]) -> io::Result<Vec<u32>>,
) -> io::Result<()> {
    let words = receive(stream)?;
    let mut accesses = Zeroizing::new(Vec::with_capacity(words.len() / 4));
    for &[kind, address, value, mask] in words.as_chunks().0 {
        accesses.push(match kind {
            0 => Access::Write(address, value),
            1 => Access::Read(address),
            2 => Access::Await {
                address,
                mask,
                value,
            },
            _ => return Err(ErrorKind::InvalidData.into()),
        });
    }
    match perform(&accesses) {
        Ok(values) => send(stream, &[&values[..], &[1]].concat()),
        Err(error) if error.kind() == ErrorKind::TimedOut => send(stream, &[0]),
        Err(error) => Err(error),
    }
}
