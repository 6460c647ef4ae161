//! What the agent keeps across restarts: a file for each line, replaced whole or not at all.
//!
//! Waiting for the disk would take longer than all the rest of a change of cipher. So new settings
//! go to a note beside the file, which outlives a killed agent, and into the file a moment later.
//! A new link, a deletion and a hold are on the disk before they are answered.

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
/// More than any record takes. The note is written in place, so a full disk does not stop it.
const NOTE_BYTES: usize = 4096;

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
    files: Arc<Files>,
    write_later: mpsc::SyncSender<()>,
}

struct Files {
    path: PathBuf,
    /// The serial in the file.
    written: Mutex<u64>,
    /// With what it holds, until that is in the file.
    note: Mutex<(File, Option<Record>)>,
}

impl StateDir {
    pub fn open(path: &Path) -> Result<Self> {
        let lines = path.join("lines");
        let mut folders = DirBuilder::new();
        folders.recursive(true).mode(0o700).create(&lines)?;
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
        let mut record = found.clone().unwrap_or_default();
        if let Some(noted) = read_note(&note_path)
            && found.as_ref().is_some_and(|old| old.serial < noted.serial)
        {
            record = noted;
        }
        record.follow(line);

        let mut options = File::options();
        let note = options.write(true).create(true).truncate(false);
        let note = note.open(note_path)?;
        if found.as_ref() != Some(&record) {
            write(&path, &record)?;
        }
        note.write_all_at(&[b' '; NOTE_BYTES], 0)?;
        let files = Arc::new(Files {
            path,
            written: Mutex::new(record.serial),
            note: Mutex::new((note, None)),
        });
        let (write_later, wanted) = mpsc::sync_channel(1);
        let shared = files.clone();
        thread::Builder::new().spawn(move || shared.write_notes(&wanted))?;
        Ok(Self {
            record,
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
            self.files.note(&record)?;
            let _ = self.write_later.try_send(());
        } else if record.zeroized && record.link == self.record.link {
            // The hold is in force even if this fails, so it should last as well as it can.
            let noted = self.files.note(&record);
            self.record.zeroized = true;
            self.files.write(&record).and(noted)?;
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

impl Files {
    fn note(&self, record: &Record) -> io::Result<()> {
        let text = serde_json::to_string(record)?;
        let line = format!("{} {text}", checksum(&text));
        let mut note = lock(&self.note);
        let padded = format!("{line:NOTE_BYTES$}");
        note.0.write_all_at(&padded.as_bytes()[..NOTE_BYTES], 0)?;
        note.1 = Some(record.clone());
        Ok(())
    }

    fn write(&self, record: &Record) -> io::Result<()> {
        let mut written = lock(&self.written);
        if *written < record.serial {
            write(&self.path, record)?;
            *written = record.serial;
        }
        let (file, noted) = &mut *lock(&self.note);
        if noted.take_if(|noted| noted.serial <= *written).is_some() {
            // Left there, it would only be in the way of a file restored from a backup.
            let _ = file.write_all_at(&[b' '; NOTE_BYTES], 0);
        }
        Ok(())
    }

    fn write_notes(&self, wanted: &mpsc::Receiver<()>) {
        while wanted.recv().is_ok() {
            thread::sleep(WRITE_DELAY);
            let noted = lock(&self.note).1.clone();
            if let Some(Err(error)) = noted.map(|record| self.write(&record)) {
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

/// A note that a loss of power tore is as good as none.
fn read_note(path: &Path) -> Option<Record> {
    let note = fs::read_to_string(path).ok()?;
    let (sum, text) = note.trim_end().split_once(' ')?;
    serde_json::from_str(text)
        .ok()
        .filter(|_| sum == checksum(text))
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
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
