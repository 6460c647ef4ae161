//! Reads one file of a log, as far as it is signed and sound.

use std::ops::Range;

use anyhow::Result;

use crate::format::{
    FORMAT, HEAD_START, Head, HeadLine, Header, LogId, Signer, SignerEntry, from_line, refuse_newer,
};
use crate::merkle::{Frontier, Hash, leaf_hash};

pub struct Segment<'a> {
    /// Absent if no head holds.
    pub signed: Option<Signed<'a>>,
    /// What no crash can have caused.
    pub fault: Option<String>,
}

pub struct Signed<'a> {
    pub log: LogId,
    /// The tree before the file's entries, and with them.
    pub before: Frontier,
    pub tree: Frontier,
    pub entries: Vec<&'a [u8]>,
    /// The last one signed the head.
    pub signers: Vec<SignerEntry>,
    pub head: Head,
    /// Up to the end of that head.
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signatures {
    All,
    /// That is enough to vouch for all entries, and many times faster.
    Last,
}

impl<'a> Segment<'a> {
    /// Fails only for a newer format.
    pub fn read(bytes: &'a [u8], signatures: Signatures) -> Result<Self> {
        let lines = || bytes.split_inclusive(|&byte| byte == b'\n');
        refuse_newer(lines().next().unwrap_or_default())?;
        let mut reader = Reader::default();
        let outcome = lines().try_for_each(|line| reader.take(line, signatures));
        // Entries reach the disk before their head, so a crash leaves no whole head behind a fault.
        let is_head =
            |line: &[u8]| line.ends_with(b"\n") && read_head(line.trim_ascii_end()).is_some();
        let fault = outcome
            .err()
            .filter(|_| lines().skip(reader.lines - 1).any(is_head));
        let fault = fault.map(|cause| format!("line {}: {cause}", reader.lines));
        let signed = reader.finish();
        if signatures == Signatures::Last
            && let Some(signed) = &signed
            && !signed.signer().has_signed(signed.log, &signed.head)
        {
            return Self::read(bytes, Signatures::All);
        }
        Ok(Self { signed, fault })
    }
}

impl Signed<'_> {
    pub fn signer(&self) -> &Signer {
        &self.signers.last().expect("a head needs a signer").signer
    }

    /// The root of the tree at that size, if this file shows it.
    pub fn root_at(&self, size: u64) -> Option<Hash> {
        let count = size.checked_sub(self.before.size())?;
        let mut tree = self.before.clone();
        for entry in self.entries.get(..usize::try_from(count).ok()?)? {
            tree.push(leaf_hash(entry));
        }
        Some(tree.root())
    }
}

#[derive(Default)]
struct Reader<'a> {
    start: Option<(LogId, Frontier)>,
    tree: Frontier,
    entries: Vec<&'a [u8]>,
    signers: Vec<SignerEntry>,
    lines: usize,
    bytes: usize,
    /// The latest head, with the tree and the count of bytes at it.
    signed: Option<(Head, Frontier, usize)>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, line: &'a [u8], signatures: Signatures) -> Result<(), String> {
        self.lines += 1;
        self.bytes += line.len();
        let line = line.strip_suffix(b"\n").ok_or("it is cut short")?;
        if line.ends_with(b"\r") {
            return Err("it ends in CR LF; copy the log without converting it".into());
        }
        let Some((log, before)) = &self.start else {
            let header = from_line::<Header>(line).filter(|header| header.format == FORMAT);
            let start = header.and_then(|h| Some((h.log, Frontier::resume(h.size, h.peaks)?)));
            let start = start.ok_or("the header is damaged")?;
            self.tree = start.1.clone();
            self.start = Some(start);
            return Ok(());
        };
        if !line.starts_with(HEAD_START) {
            return self.take_entry(line);
        }
        let head = read_head(line).ok_or("the head is damaged")?;
        let signed = self.signed.as_ref().map_or(before, |(_, tree, _)| tree);
        let (batch, size) = (signed.size()..self.tree.size(), self.tree.size());
        let signer = &self.signers.last().ok_or("no signer is named")?.signer;
        if head.size > size {
            return Err(format!("{} removed", describe(size..head.size)));
        } else if head.size < size {
            return Err(format!("{} added or moved", describe(head.size..size)));
        } else if head.root != self.tree.root() {
            return Err(match batch.end - batch.start {
                0 => "the head was altered".into(),
                1 => format!("{} altered", describe(batch)),
                _ => format!("one of entries {} to {} was altered", batch.start, size - 1),
            });
        } else if signatures == Signatures::All && !signer.has_signed(*log, &head) {
            return Err(format!("the head of {size} entries has a false signature"));
        }
        self.signed = Some((head, self.tree.clone(), self.bytes));
        Ok(())
    }

    fn take_entry(&mut self, line: &'a [u8]) -> Result<(), String> {
        let expected = self.tree.size();
        let (number, body) = split_entry(line).ok_or("it is neither an entry nor a head")?;
        if number != expected {
            return Err(format!(
                "entry {number} stands in place of entry {expected}, which was removed or moved"
            ));
        }
        if body.starts_with("\"signer\":") {
            let altered = || format!("entry {number} was altered");
            self.signers.push(from_line(line).ok_or_else(altered)?);
        }
        self.tree.push(leaf_hash(line));
        self.entries.push(line);
        Ok(())
    }

    fn finish(mut self) -> Option<Signed<'a>> {
        let ((log, before), (head, tree, bytes)) = (self.start?, self.signed?);
        self.entries
            .truncate((tree.size() - before.size()) as usize);
        self.signers.retain(|entry| entry.n < tree.size());
        Some(Signed {
            log,
            before,
            tree,
            entries: self.entries,
            signers: self.signers,
            head,
            bytes,
        })
    }
}

fn read_head(line: &[u8]) -> Option<Head> {
    from_line(line).map(|HeadLine { head }| head)
}

fn split_entry(line: &[u8]) -> Option<(u64, &str)> {
    let text = str::from_utf8(line).ok()?;
    let (number, body) = text.strip_prefix("{\"n\":")?.split_once(',')?;
    Some((number.parse().ok()?, body))
}

pub fn describe(entries: Range<u64>) -> String {
    match entries.end - entries.start {
        1 => format!("entry {} was", entries.start),
        _ => format!("entries {} to {} were", entries.start, entries.end - 1),
    }
}
