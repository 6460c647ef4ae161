//! The built modules, by the ciphers that they hold.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use qtrunk_engine::{Cipher, Manifest};

pub struct Choice {
    pub cipher: Cipher,
    pub manifest: Manifest,
    pub image: Vec<u8>,
}

fn modules(library: &Path) -> Result<Vec<(PathBuf, Manifest)>> {
    let mut modules = Vec::new();
    for entry in fs::read_dir(library)? {
        let folder = entry?.path();
        if let Ok(text) = fs::read(folder.join("manifest.json")) {
            let manifest = serde_json::from_slice(&text).context(folder.display().to_string())?;
            modules.push((folder, manifest));
        }
    }
    Ok(modules)
}

/// `option` is the one that gave the name.
pub fn choose(library: &Path, option: &str, name: &str) -> Result<Choice> {
    let modules = modules(library)
        .with_context(|| format!("cannot read {} (run `make setup`)", library.display()))?;
    let mut known = Vec::new();
    for (folder, manifest) in &modules {
        for cipher in &manifest.ciphers {
            if cipher.name.eq_ignore_ascii_case(name) {
                let image = folder.join(&manifest.image.file);
                return Ok(Choice {
                    cipher: cipher.clone(),
                    manifest: manifest.clone(),
                    image: fs::read(&image).context(image.display().to_string())?,
                });
            }
            known.push(cipher.name.as_str());
        }
    }
    known.sort_unstable();
    anyhow::bail!(
        "{option}: unknown cipher {name:?}; known are {}",
        known.join(", ")
    )
}
