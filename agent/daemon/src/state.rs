//! What the agent keeps across restarts: a file for each line, replaced whole or not at all.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use qtrunk_protocol::{Link, Stored};
use serde::{Deserialize, Serialize};

use crate::config::LineConfig;

const FORMAT: u64 = 1;

/// Holds the folder against other agents.
pub struct StateDir {
    lines: PathBuf,
    _lock: File,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    format: u64,
    peer: String,
    /// The configuration file's link at the last start, which shows when it has been edited.
    declared: Option<Link>,
    link: Option<Link>,
    zeroized: bool,
}

pub struct LineState {
    path: PathBuf,
    record: Record,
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
        let found = read(&path).context(shown.clone())?;
        let mut record = found.clone();
        record.format = FORMAT;
        if record.peer != line.peer {
            record.peer = line.peer.clone();
            (record.declared, record.link) = (None, None);
        }
        if record.declared != line.link {
            let removed = std::mem::replace(&mut record.declared, line.link.clone());
            let was_declared = |link: &mut Link| removed.is_some_and(|old| old.id == link.id);
            record.link.take_if(was_declared);
            record.link = line.link.clone().or(record.link);
        }
        if record != found {
            write(&path, &record).context(shown)?;
        }
        Ok(LineState { path, record })
    }
}

impl LineState {
    pub fn stored(&self) -> Stored {
        Stored {
            link: self.record.link.clone(),
            zeroized: self.record.zeroized,
        }
    }

    pub fn store(&mut self, stored: &Stored) -> io::Result<()> {
        let record = Record {
            link: stored.link.clone(),
            zeroized: stored.zeroized,
            ..self.record.clone()
        };
        write(&self.path, &record)?;
        self.record = record;
        Ok(())
    }
}

/// A damaged file stops the agent: starting without it could lift a hold.
fn read(path: &Path) -> Result<Record> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Record::default()),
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
    record
        .link
        .iter()
        .try_for_each(Link::check)
        .context(damaged)?;
    Ok(record)
}

fn write(path: &Path, record: &Record) -> io::Result<()> {
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(&serde_json::to_vec_pretty(record)?)?;
    file.sync_data()?;
    fs::rename(draft, path)?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
