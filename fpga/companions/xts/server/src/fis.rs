//! The SATA frames that pass between the host and the disk.

pub const SECTOR_BYTES: usize = 512;
pub const MAX_DATA_BYTES: usize = 8192;

pub const FROM_HOST: u8 = 0x27;
pub const STATUS: u8 = 0x34;
pub const ACTIVATE: u8 = 0x39;
pub const DATA: u8 = 0x46;

pub const READ_DMA_EXT: u8 = 0x25;
pub const WRITE_DMA_EXT: u8 = 0x35;
pub const FLUSH_CACHE_EXT: u8 = 0xea;

pub const STATUS_ERROR: u8 = 0x01;
const STATUS_READY: u8 = 0x40;
const ERROR_ABORTED: u8 = 0x04;

pub struct Command {
    pub code: u8,
    pub sector: u64,
    pub count: u16,
}

impl Command {
    pub fn encode(&self) -> [u8; 20] {
        const IS_COMMAND: u8 = 0x80;
        const LINEAR: u8 = 0x40;
        let address = self.sector.to_le_bytes();
        let mut frame = [0; 20];
        frame[..3].copy_from_slice(&[FROM_HOST, IS_COMMAND, self.code]);
        frame[4..7].copy_from_slice(&address[..3]);
        frame[7] = LINEAR;
        frame[8..11].copy_from_slice(&address[3..6]);
        frame[12..14].copy_from_slice(&self.count.to_le_bytes());
        frame
    }

    pub fn decode(frame: &[u8]) -> Self {
        let address = [
            frame[4], frame[5], frame[6], frame[8], frame[9], frame[10], 0, 0,
        ];
        Self {
            code: frame[2],
            sector: u64::from_le_bytes(address),
            count: u16::from_le_bytes([frame[12], frame[13]]),
        }
    }
}

pub fn status(good: bool) -> [u8; 20] {
    const INTERRUPT: u8 = 0x40;
    let (flag, error) = if good {
        (0, 0)
    } else {
        (STATUS_ERROR, ERROR_ABORTED)
    };
    let mut frame = [0; 20];
    frame[..4].copy_from_slice(&[STATUS, INTERRUPT, STATUS_READY | flag, error]);
    frame
}

pub fn data(payload: &[u8]) -> Vec<u8> {
    [&[DATA, 0, 0, 0], payload].concat()
}
