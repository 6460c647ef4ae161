//! Ways to reach the registers.

use std::io;

use zeroize::DefaultIsZeroes;

/// Far longer than the shell takes over anything, and a fraction of a second on any board.
const POLLS: usize = 20_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write(u32, u32),
    /// Gives a value.
    Read(u32),
    /// Reads until the bits under `mask` equal `value`, or fails with [`io::ErrorKind::TimedOut`].
    Await {
        address: u32,
        mask: u32,
        value: u32,
    },
}

impl Default for Access {
    fn default() -> Self {
        Self::Write(0, 0)
    }
}

impl DefaultIsZeroes for Access {}

/// Takes accesses in batches, because a board in another process is slow to reach.
pub trait Bus: Send {
    /// Performs them in order, and returns what the reads gave.
    fn perform(&mut self, accesses: &[Access]) -> io::Result<Vec<u32>>;
}

/// Registers that are close at hand.
pub trait Window {
    fn read(&mut self, address: u32) -> io::Result<u32>;

    fn write(&mut self, address: u32, value: u32) -> io::Result<()>;

    fn perform_each(&mut self, accesses: &[Access]) -> io::Result<Vec<u32>> {
        let mut values = Vec::new();
        for &access in accesses {
            match access {
                Access::Write(address, value) => self.write(address, value)?,
                Access::Read(address) => values.push(self.read(address)?),
                Access::Await {
                    address,
                    mask,
                    value,
                } => {
                    let mut polls = 0..POLLS;
                    while self.read(address)? & mask != value {
                        polls.next().ok_or(io::ErrorKind::TimedOut)?;
                    }
                }
            }
        }
        Ok(values)
    }
}

impl<W: Window + Send> Bus for W {
    fn perform(&mut self, accesses: &[Access]) -> io::Result<Vec<u32>> {
        self.perform_each(accesses)
    }
}
