//! Writes batches to a log's files, and keeps those within their limit.

use std::collections::VecDeque;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::signature::EcdsaKeyPair;
use qtrunk_tls::{Credentials, Fingerprint};
use serde_json::json;

use crate::folder::{LogFolder, SEGMENT_BYTES};
use crate::format::{
    FORMAT, Head, HeadLine, Header, LogId, Signer, SignerEntry, entry_body, now, to_line,
};
use crate::merkle::{Frontier, leaf_hash};
use crate::segment::{Segment, Signatures};

pub const DEFAULT_MAX_BYTES: u64 = 1 << 30;
pub const LEAST_MAX_BYTES: u64 = 1 << 20;
/// More than a header, a signer with a long chain of certificates, and a head take.
const FIRST_BATCH_BYTES: u64 = 32 << 10;

pub struct Store {
    folder: LogFolder,
    /// Holds the lock against other writers.
    handle: File,
    max_bytes: u64,
    credentials: Credentials,
    key: Option<Key>,
    log: LogId,
    first: u64,
    tree: Frontier,
    /// The serial and size of each file, the oldest first.
    files: VecDeque<(u64, u64)>,
    /// The last of them, unless a new one has to begin.
    open: Option<File>,
}

struct Key {
    signer: Signer,
    pair: EcdsaKeyPair,
    credentials: Fingerprint,
    announced: bool,
}

/// Lines that are not yet on the disk, and the tree with them.
struct Batch {
    text: String,
    tree: Frontier,
}

impl Batch {
    fn push(&mut self, line: &str) {
        self.tree.push(leaf_hash(line.as_bytes()));
        self.text.extend([line, "\n"]);
    }
}

impl Store {
    /// Needs no room on the disk. Also gives an entry for what it found amiss.
    pub fn open(
        path: &Path,
        credentials: Credentials,
        max_bytes: u64,
    ) -> Result<(Self, Option<String>)> {
        ensure!(max_bytes >= LEAST_MAX_BYTES, "its limit is below 1 MiB");
        fs::create_dir_all(path)?;
        File::open(path.join(".."))?.sync_all()?;
        let handle = File::open(path)?;
        match handle.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another program is writing to it"),
            locked => locked?,
        }
        let folder = LogFolder(path.into());
        let mut files = VecDeque::new();
        for serial in folder.serials()? {
            files.push_back((serial, fs::metadata(folder.path(serial))?.len()));
        }
        let mut log = LogId([0; 16]);
        aws_lc_rs::rand::fill(&mut log.0)?;
        let mut store = Self {
            folder,
            handle,
            max_bytes,
            credentials,
            key: None,
            log,
            first: 0,
            tree: Frontier::default(),
            files,
            open: None,
        };
        let finding = store.recover()?;
        Ok((store, finding))
    }

    /// Goes on from the last head. What follows it is not signed now, for anyone may have written
    /// it. A damaged file stays as evidence, and a new log begins after it.
    fn recover(&mut self) -> Result<Option<String>> {
        let (mut unsigned_bytes, mut is_newest) = (0, true);
        while let Some((serial, size)) = self.files.back_mut() {
            let (name, path) = (LogFolder::name(*serial), self.folder.path(*serial));
            let damaged = |reason| {
                let reason = format!("{name}: {reason}");
                let alarm = json!({"alarm": "audit_damaged", "raised": true, "reason": reason});
                Ok(Some(entry_body("alarm", alarm)))
            };
            let bytes = match self.folder.read(*serial) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    return damaged(error.to_string());
                }
                bytes => bytes.context(name.clone())?,
            };
            let segment = Segment::read(&bytes, Signatures::Last).context(name.clone())?;
            if let Some(fault) = segment.fault {
                return damaged(fault);
            }
            let Some(signed) = segment.signed else {
                // A crash leaves one such file at most, and no entry in it but the signer.
                if !std::mem::take(&mut is_newest) || *size > FIRST_BATCH_BYTES {
                    return damaged("it has no head".into());
                }
                unsigned_bytes += *size;
                fs::remove_file(path)?;
                self.files.pop_back();
                continue;
            };
            unsigned_bytes += (bytes.len() - signed.bytes) as u64;
            *size = signed.bytes as u64;
            let file = File::options().write(true).open(path).context(name)?;
            file.set_len(*size)?;
            (self.log, self.first, self.tree) = (signed.log, signed.head.first, signed.tree);
            self.open = Some(file);
            break;
        }
        let recovered = || entry_body("recovered", json!({"unsigned_bytes": unsigned_bytes}));
        Ok((unsigned_bytes > 0).then(recovered))
    }

    pub fn entries(&self) -> u64 {
        self.tree.size()
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|(_, size)| size).sum()
    }

    /// Signs as many entries as fit the open file, and says how many. A failure changes nothing.
    pub fn write(&mut self, bodies: &[String]) -> Result<usize> {
        let version = self.credentials.version();
        if (self.key.as_ref()).is_none_or(|key| key.credentials != version) {
            let (signer, pair) = Signer::generate(self.log, &self.credentials)?;
            self.key = Some(Key {
                signer,
                pair,
                credentials: version,
                announced: false,
            });
        }
        if self.open.is_none() || self.room() == 0 || !self.is_still_there() {
            self.begin_file()?;
        }
        let mut batch = self.batch(String::new());
        let mut count = 0;
        for body in bodies {
            batch.push(&format!("{{\"n\":{},{body}", batch.tree.size()));
            count += 1;
            if batch.text.len() as u64 >= self.room() {
                break;
            }
        }
        self.commit(batch, self.first)?;
        Ok(count)
    }

    fn segment_bytes(&self) -> u64 {
        SEGMENT_BYTES.min(self.max_bytes / 16)
    }

    fn room(&self) -> u64 {
        let used = self.files.back().map_or(0, |&(_, size)| size);
        self.segment_bytes().saturating_sub(used)
    }

    /// Entries must not go on into a file that was removed, replaced or cut under the writer.
    fn is_still_there(&self) -> bool {
        let same = |(file, &(serial, size)): (&File, _)| {
            let (ours, named) = (
                file.metadata().ok()?,
                self.folder.path(serial).metadata().ok()?,
            );
            Some(ours.ino() == named.ino() && ours.len() >= size)
        };
        (self.open.as_ref().zip(self.files.back())).and_then(same) == Some(true)
    }

    fn key(&mut self) -> &mut Key {
        self.key.as_mut().expect("write makes it first")
    }

    fn batch(&mut self, text: String) -> Batch {
        let tree = self.tree.clone();
        let (n, mut batch) = (tree.size(), Batch { text, tree });
        if !self.key().announced {
            let (signer, time) = (self.key().signer.clone(), now());
            batch.push(&to_line(&SignerEntry { n, signer, time }));
        }
        batch
    }

    /// Old files go only once a head says so, which tells their going from a theft.
    fn begin_file(&mut self) -> Result<()> {
        // The new file may run over by a batch's last entry, and the next begins before any goes.
        let (mut kept, mut dropped) = (self.bytes(), 0);
        while kept + 2 * self.segment_bytes() > self.max_bytes {
            kept -= self.files[dropped].1;
            dropped += 1;
        }
        let oldest = self.files.get(dropped).map(|&(n, _)| self.folder.header(n));
        let first = match oldest {
            _ if dropped == 0 => self.first,
            Some(Some(header)) if header.log == self.log => header.size.max(self.first),
            Some(_) => self.first,
            None => self.tree.size(),
        };

        let serial = self.files.back().map_or(1, |&(serial, _)| serial + 1);
        let path = self.folder.path(serial);
        self.open = Some(File::create(&path)?);
        self.files.push_back((serial, 0));
        let header = to_line(&Header {
            format: FORMAT,
            log: self.log,
            size: self.tree.size(),
            peaks: self.tree.peaks().into(),
        });
        self.key().announced = false;
        let batch = self.batch(header + "\n");
        let begun = self.handle.sync_all().map_err(Into::into);
        if let Err(error) = begun.and_then(|()| self.commit(batch, first)) {
            self.open = None;
            self.files.pop_back();
            let _ = fs::remove_file(path);
            return Err(error);
        }
        for (serial, _) in self.files.drain(..dropped) {
            let _ = fs::remove_file(self.folder.path(serial));
        }
        Ok(())
    }

    fn commit(&mut self, batch: Batch, first: u64) -> Result<()> {
        let head = Head::sign(self.log, first, &batch.tree, &self.key().pair)?;
        let head = to_line(&HeadLine { head }) + "\n";
        let open = self.open.as_ref().zip(self.files.back_mut());
        let (file, (_, size)) = open.expect("a file has begun");
        let mut end = *size;
        for text in [batch.text, head] {
            let written = file.write_all_at(text.as_bytes(), end);
            if let Err(error) = written.and_then(|()| file.sync_data()) {
                let _ = file.set_len(*size);
                return Err(error.into());
            }
            end += text.len() as u64;
        }
        *size = end;
        (self.first, self.tree) = (first, batch.tree);
        self.key().announced = true;
        Ok(())
    }
}
