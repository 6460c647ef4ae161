//! Where a client port's frames come from.

use anyhow::Result;
use qtrunk_engine::line::FCS_BYTES;
use rand::rngs::SmallRng;
use rand::{Rng, RngCore, SeedableRng};

use super::options::FrameSize;
use crate::board::mac::wire_bytes;

pub trait Source: Send {
    /// The next frame, without FCS.
    fn next_frame(&mut self) -> Result<Option<Vec<u8>>>;

    /// How much has been given, from 0 to 1.
    fn progress(&self) -> f64;
}

const IMIX: [usize; 12] = [64, 64, 64, 64, 64, 64, 64, 594, 594, 594, 594, 1518];
const RANDOM: std::ops::RangeInclusive<usize> = 64..=1522;

impl FrameSize {
    pub fn mean_wire_bytes(self) -> u64 {
        wire_bytes(
            match self {
                Self::Fixed(bytes) => bytes,
                Self::Imix => IMIX.iter().sum::<usize>() / IMIX.len(),
                Self::Random => (RANDOM.start() + RANDOM.end()) / 2,
            } - FCS_BYTES,
        )
    }
}

/// Frames with local addresses that end in the port, EtherType 0x88B6, a serial number and noise.
pub struct Generator {
    port: u8,
    size: FrameSize,
    frames: u64,
    serial: u64,
    random: SmallRng,
}

impl Generator {
    pub fn new(port: usize, size: FrameSize, frames: u64, seed: u64) -> Self {
        Self {
            port: port as u8,
            size,
            frames,
            serial: 0,
            random: SmallRng::seed_from_u64(seed),
        }
    }
}

impl Source for Generator {
    fn next_frame(&mut self) -> Result<Option<Vec<u8>>> {
        if self.serial == self.frames {
            return Ok(None);
        }
        let bytes = match self.size {
            FrameSize::Fixed(bytes) => bytes,
            FrameSize::Imix => IMIX[self.random.random_range(0..IMIX.len())],
            FrameSize::Random => self.random.random_range(RANDOM),
        };
        let mut frame = vec![0; bytes - FCS_BYTES];
        self.random.fill_bytes(&mut frame);
        let addresses = [
            2, 0x71, 0x74, 0, 0, self.port, 2, 0x71, 0x74, 0, 1, self.port,
        ];
        let head = [
            &addresses[..],
            &[0x88, 0xB6],
            &(self.serial as u32).to_be_bytes(),
        ]
        .concat();
        std::iter::zip(&mut frame, head).for_each(|(place, byte)| *place = byte);
        self.serial += 1;
        Ok(Some(frame))
    }

    fn progress(&self) -> f64 {
        self.serial as f64 / self.frames as f64
    }
}
