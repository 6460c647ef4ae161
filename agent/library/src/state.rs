//! The record of accepted modules. It outlives their files, and so refuses older versions.

use std::path::Path;

use qtrunk_engine::{Manifest, Target};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, files};

const STATE_FILE: &str = "accepted.json";
const STATE_FORMAT: u32 = 1;
const MAX_STATE_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub name: String,
    pub version: u32,
    pub target: Target,
    #[serde(with = "hex")]
    pub manifest_sha256: [u8; 32],
    /// It has loaded and passed its test.
    pub confirmed: bool,
    /// Absent while its files do not verify.
    #[serde(skip)]
    pub manifest: Option<Manifest>,
}

impl Record {
    pub fn folder_name(&self) -> String {
        format!("module-{}", hex::encode(&self.manifest_sha256[..16]))
    }

    pub fn is_rival_of(&self, other: &Self) -> bool {
        self.name == other.name && self.target == other.target
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    format: u32,
    /// In the order of their arrival.
    pub modules: Vec<Record>,
}

impl State {
    /// A damaged file is an error, since starting afresh would let older versions back in.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(STATE_FILE);
        match files::read_if_present(&path, MAX_STATE_BYTES)? {
            Some(json) => files::parse(path.display(), &json, STATE_FORMAT),
            None => Ok(Self {
                format: STATE_FORMAT,
                modules: Vec::new(),
            }),
        }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).expect("the state has only string keys");
        files::write(folder, STATE_FILE, &json)
    }

    /// Versions count across targets, so that a new shell does not bring an old module back.
    pub fn refuse_older(&self, manifest: &Manifest) -> Result<()> {
        let namesakes = self.modules.iter().filter(|old| old.name == manifest.name);
        match namesakes.map(|old| old.version).max() {
            Some(floor) if floor > manifest.version => Err(Error::Older {
                module: manifest.name.clone(),
                version: manifest.version,
                floor,
            }),
            _ => Ok(()),
        }
    }

    /// The last arrival of each module for a target, where it is usable; the latest first.
    pub fn current(&self, target: &Target) -> impl Iterator<Item = (usize, &Manifest)> {
        let records = self.modules.iter().enumerate().rev();
        records.filter_map(move |(index, record)| {
            let later = &self.modules[index + 1..];
            let current = record.target == *target && !later.iter().any(|r| r.is_rival_of(record));
            Some((index, record.manifest.as_ref().filter(|_| current)?))
        })
    }

    /// Of two modules that offer one cipher, the later arrival serves it.
    pub fn serving(&self, cipher: &str, target: &Target) -> Option<usize> {
        let offers = |manifest: &Manifest| manifest.ciphers.iter().any(|own| own.name == cipher);
        let found = self.current(target).find(|(_, manifest)| offers(manifest));
        found.map(|(index, _)| index)
    }

    pub fn position(&self, manifest: &Manifest) -> Option<usize> {
        let mut records = self.modules.iter();
        records.rposition(|record| record.manifest.as_ref() == Some(manifest))
    }
}
