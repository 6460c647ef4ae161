//! The modules that an agent has accepted, kept on disk so that it comes back with no controller.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use qtrunk_engine::{Manifest, Target};

use crate::state::{Record, State};
use crate::verify::{Signed, sha256};
use crate::{Error, MAX_MODULES, Module, Result, Signer, files};

/// A new version takes over when it is added, but the one before stays on disk until the new one
/// is confirmed. So a release that never loads cannot lock out the one that works.
pub struct Library {
    folder: PathBuf,
    signers: Vec<Signer>,
    state: Mutex<State>,
}

impl Library {
    /// A stored module that no longer verifies, as when its signer was removed, is not offered.
    pub fn open(folder: &Path, signers: Vec<Signer>) -> Result<Self> {
        files::create_folder(folder)?;
        let library = Self {
            folder: folder.to_owned(),
            signers,
            state: Mutex::new(State::read(folder)?),
        };
        for record in &mut library.state().modules {
            record.manifest = library.read(record).ok().map(|module| module.manifest);
        }
        Ok(library)
    }

    /// Judges all but the image, so that a refusal need not wait for the download.
    pub fn check(&self, manifest: &[u8], signature: &[u8], target: &Target) -> Result<Manifest> {
        let signed = Signed::new(&self.signers, manifest, signature, target)?;
        self.state().refuse_older(&signed.manifest)?;
        Ok(signed.manifest)
    }

    /// Verifies a module and keeps it. Repeating this changes nothing.
    pub fn add(
        &self,
        manifest: &[u8],
        signature: &[u8],
        image: &[u8],
        target: &Target,
    ) -> Result<Manifest> {
        let signed = Signed::new(&self.signers, manifest, signature, target)?;
        signed.check_image(image)?;
        self.keep(signed, image)
    }

    /// Adds the module in a folder.
    pub fn import(&self, folder: &Path, target: &Target) -> Result<Manifest> {
        let (signed, image) = Signed::read(&self.signers, folder, target)?;
        self.keep(signed, &image)
    }

    /// The latest arrival comes first, and serves a cipher that two modules offer.
    pub fn list(&self, target: &Target) -> Vec<Manifest> {
        let state = self.state();
        let current = state.current(target);
        current.map(|(_, manifest)| manifest.clone()).collect()
    }

    /// Reads the module that offers a cipher, and verifies it again. One that fails is not offered
    /// until it is added again.
    pub fn get(&self, cipher: &str, target: &Target) -> Result<Option<Module>> {
        let mut state = self.state();
        let Some(index) = state.serving(cipher, target) else {
            return Ok(None);
        };
        let record = &mut state.modules[index];
        self.read(record).map(Some).map_err(|cause| {
            record.manifest = None;
            Error::Stored {
                module: record.name.clone(),
                cause: cause.into(),
            }
        })
    }

    /// Notes that a module has loaded and passed its test, and drops those that it replaces.
    pub fn confirm(&self, manifest: &Manifest) -> Result<()> {
        self.settle(manifest, |modules, index| {
            modules[index].confirmed = true;
            let later = modules.split_off(index);
            let new = &later[0];
            let outdated = |old: &Record| old.name == new.name && old.version < new.version;
            modules.retain(|old| !old.is_rival_of(new) && !outdated(old));
            modules.extend(later);
        })
    }

    /// Drops a module that failed to load, unless it has worked before.
    pub fn withdraw(&self, manifest: &Manifest) -> Result<()> {
        self.settle(manifest, |modules, index| drop(modules.remove(index)))
    }

    fn settle(&self, manifest: &Manifest, change: fn(&mut Vec<Record>, usize)) -> Result<()> {
        let mut state = self.state();
        match state.position(manifest) {
            Some(index) if !state.modules[index].confirmed => {
                let mut next = state.clone();
                change(&mut next.modules, index);
                self.commit(&mut state, next)
            }
            _ => Ok(()),
        }
    }

    fn keep(&self, signed: Signed, image: &[u8]) -> Result<Manifest> {
        let manifest = &signed.manifest;
        let mut state = self.state();
        state.refuse_older(manifest)?;

        let manifest_sha256 = sha256(&signed.json);
        let same = |old: &Record| old.manifest_sha256 == manifest_sha256;
        let in_service = manifest.ciphers.iter().all(|cipher| {
            let serving = state.serving(&cipher.name, &manifest.target);
            serving.is_some_and(|index| same(&state.modules[index]))
        });
        let record = Record {
            name: manifest.name.clone(),
            version: manifest.version,
            target: manifest.target.clone(),
            manifest_sha256,
            confirmed: state.modules.iter().any(|old| same(old) && old.confirmed),
            manifest: Some(manifest.clone()),
        };
        if in_service && self.read(&record).is_ok() {
            return Ok(signed.manifest);
        }

        let mut next = state.clone();
        let untried_build = |old: &Record| {
            old.is_rival_of(&record) && old.version == record.version && !old.confirmed
        };
        next.modules.retain(|old| !same(old) && !untried_build(old));
        if next.modules.len() >= MAX_MODULES {
            return Err(Error::Full);
        }
        signed.write(&self.folder.join(record.folder_name()), image)?;
        next.modules.push(record);
        self.commit(&mut state, next)?;
        Ok(signed.manifest)
    }

    /// Files are written before the record that names them, and removed after it.
    fn commit(&self, state: &mut State, next: State) -> Result<()> {
        next.write(&self.folder)?;
        *state = next;
        let kept: Vec<_> = state.modules.iter().map(Record::folder_name).collect();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with("module-") && !kept.contains(&name) {
                // Nothing reads what stays behind, and the next change tries again.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        Ok(())
    }

    fn read(&self, record: &Record) -> Result<Module> {
        let folder = self.folder.join(record.folder_name());
        let (signed, image) = Signed::read(&self.signers, &folder, &record.target)?;
        // An older release, well signed, may have been put in its place.
        if sha256(&signed.json) != record.manifest_sha256 {
            return Err(Error::AlteredManifest);
        }
        let manifest = signed.manifest;
        Ok(Module { manifest, image })
    }

    /// A change replaces the state whole, so a panic cannot leave it half made.
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
