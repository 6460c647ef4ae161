//! An UltraScale partition takes a module only after the clearing bitstream of the one that it holds.
//!
//! That module may have left the library, and the agent that loaded it may be gone. So the card
//! keeps the digest of the bitstream that is due, and the host keeps a copy under that name. The
//! digest also makes the copy as trustworthy as the signed image that it came from.

use std::fs::{self, File, Permissions};
use std::io::{self, Read as _, Write as _};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_engine::Result;
use tempfile::NamedTempFile;

use crate::bus::Access::{Read, Write};
use crate::device::Device;
use crate::registers::{clearing, landed};
use crate::slots::SLOTS;

const MAGIC: &[u8] = b"qtpr";
const FORMAT: u32 = 1;
const MAX_CLEARING_BYTES: u64 = 16 << 20;

type Digest = [[u8; 4]; 4];
/// Why a load cannot begin, though the card is well.
type Refusal = String;

/// What programming the whole FPGA leaves in a slot.
const BLANK: Digest = [[0; 4]; 4];

fn digest_of(bitstream: &[u8]) -> Digest {
    let sum = digest(&SHA256, bitstream);
    std::array::from_fn(|word| sum.as_ref().as_chunks().0[word])
}

/// One slot's part of an image (docs/board.md).
struct Bitstreams<'a> {
    partial: &'a [u8],
    clearing: &'a [u8],
    blank_clearing: &'a [u8],
}

fn take_number(rest: &mut &[u8]) -> Option<u32> {
    let number = rest.split_off(..4)?;
    Some(u32::from_le_bytes(number.try_into().ok()?))
}

fn take_bitstream<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let bytes = take_number(rest).filter(|bytes| *bytes > 0 && bytes % 4 == 0)?;
    rest.split_off(..bytes as usize)
}

impl<'a> Bitstreams<'a> {
    fn of(image: &'a [u8], slot: usize) -> std::result::Result<Self, Refusal> {
        let malformed = "its image is not a set of partial bitstreams";
        let mut rest = image.strip_prefix(MAGIC).ok_or(malformed)?;
        let format = take_number(&mut rest).ok_or(malformed)?;
        if format != FORMAT {
            return Err(format!(
                "its image has format {format}, but this release reads format {FORMAT}"
            ));
        }
        let all: Option<Vec<_>> = (0..3 * SLOTS).map(|_| take_bitstream(&mut rest)).collect();
        let all = all.filter(|_| rest.is_empty()).ok_or(malformed)?;
        let [partial, clearing, blank_clearing] = all.as_chunks().0[slot];
        Ok(Self {
            partial,
            clearing,
            blank_clearing,
        })
    }
}

pub struct Clearings {
    folder: PathBuf,
}

impl Clearings {
    pub fn new(folder: &Path) -> Self {
        let folder = folder.into();
        Self { folder }
    }

    /// What the configuration port must take to put `image` into `slot`. The card is told which
    /// clearing bitstream will be due if that lands.
    pub fn stream(
        &self,
        device: &Device,
        slot: usize,
        image: &[u8],
    ) -> Result<std::result::Result<Vec<u8>, Refusal>> {
        let words = |side: u32| clearing::AT.as_chunks::<4>().0[2 * slot + side as usize];
        let [sides] = device.exchange(&[Read(landed::AT)])?;
        let side = landed::SIDES.get(sides) >> slot & 1;
        let due = device.exchange(&words(side).map(Read))?;
        let (stream, next) = match self.assemble(image, slot, due.map(u32::to_le_bytes)) {
            Ok(assembled) => assembled,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let writes = words(side ^ 1).into_iter().zip(next);
        let writes = writes.map(|(address, word)| Write(address, u32::from_le_bytes(word)));
        device.perform(&writes.collect::<Vec<_>>())?;
        Ok(Ok(stream))
    }

    fn assemble(
        &self,
        image: &[u8],
        slot: usize,
        due: Digest,
    ) -> std::result::Result<(Vec<u8>, Digest), Refusal> {
        let new = Bitstreams::of(image, slot)?;
        let next = digest_of(new.clearing);
        if self.fetch(next).is_err() {
            self.keep(next, new.clearing).map_err(|error| {
                let folder = self.folder.display();
                format!("its clearing bitstream cannot be kept in {folder}: {error}")
            })?;
        }
        let mut stream = match due {
            BLANK => new.blank_clearing.to_vec(),
            _ => self.fetch(due).map_err(|error| {
                format!(
                    "slot {slot} must first be cleared with {}: {error}; restore that file, or \
                     program the card again",
                    self.path(due).display()
                )
            })?,
        };
        stream.extend(new.partial);
        Ok((stream, next))
    }

    fn path(&self, digest: Digest) -> PathBuf {
        let name = hex::encode(digest.as_flattened());
        self.folder.join(format!("clearing-{name}.bin"))
    }

    fn fetch(&self, digest: Digest) -> io::Result<Vec<u8>> {
        let mut bitstream = Vec::new();
        let file = File::open(self.path(digest))?;
        file.take(MAX_CLEARING_BYTES).read_to_end(&mut bitstream)?;
        match digest_of(&bitstream) == digest {
            true => Ok(bitstream),
            false => Err(io::Error::other("it was altered")),
        }
    }

    fn keep(&self, digest: Digest, bitstream: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        draft.write_all(bitstream)?;
        // It is no secret, and an agent must be able to read what root's self-test left.
        let readable = Permissions::from_mode(0o644);
        draft.as_file().set_permissions(readable)?;
        draft.as_file().sync_all()?;
        draft.persist(self.path(digest))?;
        File::open(&self.folder)?.sync_all()
    }
}
