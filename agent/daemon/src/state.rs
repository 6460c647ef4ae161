//! What the agent keeps across restarts: a file for each line, replaced whole or not at all.
//!
//! Every change is on the disk before it is answered. Replacing the file takes longer than all the
//! rest of a change of cipher, so new settings go to a note beside it, which is written in place,
//! and into the file a moment later.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_protocol::{Link, Stored};
use serde::{Deserialize, Serialize};

use crate::config::LineConfig;
use crate::engine::lock;
use crate::log;

const FORMAT: u64 = 1;
const WRITE_DELAY: Duration = Duration::from_millis(100);
/// More than any record takes.
const SLOT_BYTES: usize = 4096;
/// A note has two slots, so that a torn write leaves the record before it whole.
const BLANK_NOTE: [u8; 2 * SLOT_BYTES] = [b' '; 2 * SLOT_BYTES];

/// Holds the folder against other agents.
pub struct StateDir {
    lines: PathBuf,
    _lock: File,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    format: u64,
    /// Of the file and the note, the one with the higher serial counts.
    serial: u64,
    peer: String,
    /// The configuration file's link at the last start, which shows when it has been edited.
    declared: Option<Link>,
    link: Option<Link>,
    zeroized: bool,
}

pub struct LineState {
    record: Record,
    leads: bool,
    files: Arc<Files>,
    write_later: mpsc::SyncSender<()>,
}

struct Files {
    path: PathBuf,
    /// The serial in the file.
    written: Mutex<u64>,
    note: Mutex<Note>,
}

/// It keeps its size, so a full disk does not stop it.
struct Note {
    file: File,
    /// The latest record and its slot, until that is in the file.
    held: Option<(Record, usize)>,
}

impl StateDir {
    pub fn open(path: &Path) -> Result<Self> {
        let lines = path.join("lines");
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&lines)?;
        // Any of them may be new. One that cannot be read was not made here.
        for folder in path.canonicalize()?.ancestors() {
            let _ = sync_folder(folder);
        }
        let lock = File::open(path)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { lines, _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another agent is using it"),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub fn line(&self, line: &LineConfig) -> Result<LineState> {
        let path = self.lines.join(format!("{}.json", line.name));
        let shown = path.display().to_string();
        LineState::open(path, line).context(shown)
    }
}

impl LineState {
    fn open(path: PathBuf, line: &LineConfig) -> Result<Self> {
        let found = read(&path)?;
        let note_path = path.with_extension("note");
        let is_newer =
            |(noted, _): &(Record, _)| found.as_ref().is_some_and(|old| old.serial < noted.serial);
        let noted = read_note(&note_path).filter(is_newer);
        let earlier = noted.clone().map(|(record, _)| record).or(found.clone());
        let mut record = earlier.clone().unwrap_or_default();
        record.follow(line);

        let mut options = File::options();
        let file = options.write(true).create(true).truncate(false);
        let mut note = Note {
            file: file.open(note_path)?,
            held: noted,
        };
        let written = match found.as_ref() == Some(&record) {
            true => sync_folder(path.parent().unwrap_or(&path)),
            false => write(&path, &record),
        };
        let written = match written {
            Ok(()) => {
                note.clear()?;
                record.serial
            }
            // On a full disk, the note goes on standing in for the file.
            Err(_) if note.held.is_some() && earlier.as_ref() == Some(&record) => 0,
            Err(error) => return Err(error.into()),
        };
        note.file.sync_all()?;
        let files = Arc::new(Files {
            path,
            written: Mutex::new(written),
            note: Mutex::new(note),
        });
        let (write_later, wanted) = mpsc::sync_channel(1);
        let shared = files.clone();
        thread::Builder::new().spawn(move || shared.write_notes(&wanted))?;
        Ok(Self {
            record,
            leads: line.leads(),
            files,
            write_later,
        })
    }

    pub fn stored(&self) -> Stored {
        Stored {
            link: self.record.link.clone(),
            zeroized: self.record.zeroized,
        }
    }

    pub fn store(&mut self, stored: &Stored) -> io::Result<()> {
        self.record.serial += 1;
        let record = Record {
            link: stored.link.clone(),
            zeroized: stored.zeroized,
            ..self.record.clone()
        };
        let id = |record: &Record| record.link.as_ref().map(|link| link.id.clone());
        let only_settings = id(&record) == id(&self.record) && !record.zeroized;
        if only_settings && !self.record.zeroized {
            // A follower gets no key before the leader has told it the settings again.
            lock(&self.files.note).put(&record, self.leads)?;
            let _ = self.write_later.try_send(());
        } else if record.zeroized && record.link == self.record.link {
            // The hold is in force even if this fails. Either copy makes it last.
            let noted = lock(&self.files.note).put(&record, true);
            self.record.zeroized = true;
            if let Err(error) = self.files.write(&record) {
                noted.map_err(|_| error)?;
            }
        } else {
            self.files.write(&record)?;
        }
        self.record = record;
        Ok(())
    }
}

impl Record {
    /// Takes in what has changed in the configuration file. A hold stays.
    fn follow(&mut self, line: &LineConfig) {
        self.format = FORMAT;
        if self.peer != line.peer {
            self.peer = line.peer.clone();
            (self.declared, self.link) = (None, None);
        }
        if self.declared != line.link {
            let removed = std::mem::replace(&mut self.declared, line.link.clone());
            let was_declared = |link: &mut Link| removed.is_some_and(|old| old.id == link.id);
            self.link.take_if(was_declared);
            self.link = line.link.clone().or(self.link.take());
        }
    }
}

impl Note {
    fn put(&mut self, record: &Record, wait_for_disk: bool) -> io::Result<()> {
        let text = serde_json::to_string(record)?;
        let mut line = format!("{} {text}", checksum(&text)).into_bytes();
        line.resize(SLOT_BYTES, b' ');
        let slot = self.held.as_ref().map_or(0, |(_, slot)| 1 - slot);
        let at = (slot * SLOT_BYTES) as u64;
        let mut written = self.file.write_all_at(&line, at);
        if wait_for_disk {
            written = written.and_then(|()| self.file.sync_data());
        }
        match written {
            Ok(()) => self.held = Some((record.clone(), slot)),
            // A change that was refused must not come into force at the next start.
            Err(_) if !record.zeroized => drop(self.file.write_all_at(&[b' '; SLOT_BYTES], at)),
            Err(_) => {}
        }
        written
    }

    fn clear(&mut self) -> io::Result<()> {
        self.held = None;
        self.file.write_all_at(&BLANK_NOTE, 0)
    }
}

impl Files {
    fn write(&self, record: &Record) -> io::Result<()> {
        let mut written = lock(&self.written);
        if *written < record.serial {
            write(&self.path, record)?;
            *written = record.serial;
        }
        let mut note = lock(&self.note);
        if (note.held.as_ref()).is_some_and(|(noted, _)| noted.serial <= *written) {
            // Left there, it would only be in the way of a file restored from a backup.
            let _ = note.clear();
        }
        Ok(())
    }

    fn write_notes(&self, wanted: &mpsc::Receiver<()>) {
        while wanted.recv().is_ok() {
            thread::sleep(WRITE_DELAY);
            let noted = lock(&self.note).held.clone();
            if let Some(Err(error)) = noted.map(|(record, _)| self.write(&record)) {
                log::say(format_args!("{}: {error}", self.path.display()));
            }
        }
    }
}

/// A damaged file stops the agent: starting without it could lift a hold.
fn read(path: &Path) -> Result<Option<Record>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes?,
    };
    let damaged = "is damaged; restore it, or remove it to forget the line's link and hold";
    let value: serde_json::Value = serde_json::from_slice(&bytes).context(damaged)?;
    let format = value["format"].as_u64().context(damaged)?;
    ensure!(
        format <= FORMAT,
        "has format {format}, which needs a newer qtrunk-agent; this one reads {FORMAT}"
    );
    let record: Record = serde_json::from_slice(&bytes).context(damaged)?;
    let checked = record.link.iter().try_for_each(Link::check);
    checked.context(damaged)?;
    Ok(Some(record))
}

/// The later of the note's records, and its slot. One that a loss of power tore is as good as none.
fn read_note(path: &Path) -> Option<(Record, usize)> {
    let read_slot = |(slot, bytes): (usize, &[u8])| {
        let (sum, text) = str::from_utf8(bytes).ok()?.trim_end().split_once(' ')?;
        let record: Record = serde_json::from_str(text).ok()?;
        (sum == checksum(text)).then_some((record, slot))
    };
    let note = fs::read(path).ok()?;
    let records = note.chunks(SLOT_BYTES).enumerate().filter_map(read_slot);
    records.max_by_key(|(record, _)| record.serial)
}

fn checksum(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

fn write(path: &Path, record: &Record) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec_pretty(record)?)?;
    file.sync_data()?;
    fs::rename(draft, path)?;
    sync_folder(path.parent().unwrap_or(path))
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
