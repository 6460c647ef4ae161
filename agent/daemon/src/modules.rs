//! The ciphers that an engine can have: its own, or those of the signed modules in the library.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use qtrunk_engine::{Cipher, Ciphers, Engine, Error, Manifest, Target};
use qtrunk_library::{Library, Module, module_folders};
use qtrunk_protocol::{CipherInfo, Failure, FailureKind, LoadError, Preparation};

use crate::config::Config;
use crate::engine::lock;
use crate::log;

pub struct Modules {
    library: Library,
    folders: Vec<PathBuf>,
    /// What the folders have been read for.
    imported: Mutex<Vec<Target>>,
    logged_refusals: Mutex<HashSet<String>>,
    /// How long each module took to arrive, until its first use.
    deliveries: Mutex<HashMap<String, Preparation>>,
}

pub struct Available {
    pub name: String,
    pub info: CipherInfo,
    /// Its name and version.
    pub module: Option<(String, u32)>,
}

impl Available {
    fn new(cipher: Cipher, module: Option<(String, u32)>) -> Self {
        let info = CipherInfo {
            key_bytes: cipher.key_bytes,
            strength_bits: cipher.strength_bits,
        };
        let name = cipher.name;
        Self { name, info, module }
    }
}

impl Modules {
    pub fn open(config: &Config) -> Result<Self> {
        Ok(Self {
            library: Library::open(&config.state_dir.join("modules"), config.signers.clone())?,
            folders: config.library_folders.clone(),
            imported: Mutex::default(),
            logged_refusals: Mutex::default(),
            deliveries: Mutex::default(),
        })
    }

    pub fn available(&self, ciphers: Ciphers) -> Vec<Available> {
        let target = match ciphers {
            Ciphers::BuiltIn(own) => {
                return own.into_iter().map(|c| Available::new(c, None)).collect();
            }
            Ciphers::Modules(target) => target,
        };
        let mut imported = lock(&self.imported);
        if !imported.contains(&target) {
            self.import(&target);
            imported.push(target.clone());
        }
        drop(imported);
        let ciphers_of = |manifest: Manifest| {
            let module = Some((manifest.name, manifest.version));
            let ciphers = manifest.ciphers.into_iter();
            ciphers.map(move |cipher| Available::new(cipher, module.clone()))
        };
        let manifests = self.library.list(&target).into_iter();
        manifests.flat_map(ciphers_of).collect()
    }

    pub fn describe(&self, ciphers: &Ciphers, name: &str) -> Result<CipherInfo, Failure> {
        let find = || {
            let available = self.available(ciphers.clone());
            let found = available.iter().find(|cipher| cipher.name == name);
            found.map(|cipher| cipher.info).ok_or(available)
        };
        let look_in_folders = |available| match ciphers {
            Ciphers::Modules(target) if !self.folders.is_empty() => {
                self.import(target);
                find()
            }
            _ => Err(available),
        };
        find().or_else(look_in_folders).map_err(|available| {
            let names: Vec<_> = available.into_iter().map(|cipher| cipher.name).collect();
            missing(name, &format!("; at hand: [{}]", names.join(", ")))
        })
    }

    /// Blocks for as long as the engine takes.
    pub fn load(
        &self,
        engine: &dyn Engine,
        target: &Target,
        cipher: &str,
    ) -> Result<Preparation, LoadError> {
        let start = Instant::now();
        let found = self.library.get(cipher, target).map_err(refusal);
        let found = found.and_then(|module| module.ok_or_else(|| missing(cipher, "")));
        let Module { manifest, image } = found.map_err(LoadError::Failed)?;
        let verify = start.elapsed();

        let failed = |kind, error: Error| LoadError::Failed(Failure::new(kind, error.to_string()));
        let times = engine
            .load(&manifest, &image)
            .map_err(|error| match error {
                Error::SlotsBusy => LoadError::Busy,
                Error::Fault(_) => failed(FailureKind::Engine, error),
                _ => {
                    self.library.withdraw(&manifest).unwrap_or_else(log::say);
                    failed(FailureKind::Load, error)
                }
            })?;
        self.library.confirm(&manifest).unwrap_or_else(log::say);
        let delivery = lock(&self.deliveries).remove(&manifest.name);
        let delivery = delivery.unwrap_or_default();
        Ok(Preparation {
            download: delivery.download,
            verify: delivery.verify + verify,
            load: times.load,
            test: times.self_test,
        })
    }

    /// Finds the target that a module is signed for, before its image is taken in.
    pub fn check<'a>(
        &self,
        manifest: &[u8],
        signature: &[u8],
        targets: &'a [Target],
    ) -> Result<(Manifest, &'a Target), Failure> {
        let reason = "no engine of this agent loads modules, or none has been reached yet";
        let mut result = Err(Failure::new(FailureKind::ModuleRefused, reason));
        for target in targets {
            let check = || self.library.check(manifest, signature, target);
            result = result.or_else(|_| Ok((check().map_err(refusal)?, target)));
        }
        result
    }

    /// Gives the time that verifying took.
    pub fn add(
        &self,
        [manifest, signature, image]: [&[u8]; 3],
        target: &Target,
        download: Duration,
    ) -> Result<Duration, Failure> {
        let start = Instant::now();
        let added = self.library.add(manifest, signature, image, target);
        let name = added.map_err(refusal)?.name;
        let verify = start.elapsed();
        let delivery = Preparation {
            download,
            verify,
            ..Preparation::default()
        };
        lock(&self.deliveries).insert(name, delivery);
        Ok(verify)
    }

    fn import(&self, target: &Target) {
        let refuse = |folder: &PathBuf, error: String| {
            let text = format!("library.folders: {}: {error}", folder.display());
            if lock(&self.logged_refusals).insert(text.clone()) {
                log::say(text);
            }
        };
        for library in &self.folders {
            let folders = module_folders(library);
            let folders = folders.map_err(|error| refuse(library, error.to_string()));
            for folder in folders.iter().flatten() {
                if let Err(error) = self.library.import(folder, target) {
                    refuse(folder, error.to_string());
                }
            }
        }
    }
}

fn missing(cipher: &str, more: &str) -> Failure {
    let reason = format!("cipher {cipher} is neither built in nor in a module{more}");
    Failure::new(FailureKind::ModuleMissing, reason)
}

fn refusal(error: qtrunk_library::Error) -> Failure {
    let kind = match error.is_refusal() {
        true => FailureKind::ModuleRefused,
        false => FailureKind::Storage,
    };
    Failure::new(kind, error.to_string())
}
