//! Bounded reads, writes that survive a crash, and the files of a module's folder.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub const MANIFEST_FILE: &str = "manifest.json";
pub const SIGNATURE_FILE: &str = "signature.json";

/// The folders of a library that hold a module. Hidden ones are being added or removed.
pub fn module_folders(library: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(library)? {
        let entry = entry?;
        let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !hidden && entry.path().join(MANIFEST_FILE).exists() {
            folders.push(entry.path());
        }
    }
    folders.sort();
    Ok(folders)
}

pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io {
        path: path.to_owned(),
        cause,
    }
}

pub fn bound(what: impl ToString, content: &[u8], limit: usize) -> Result<()> {
    if content.len() > limit {
        let what = what.to_string();
        return Err(Error::TooLarge { what, limit });
    }
    Ok(())
}

pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut content))
        .map_err(at(path))?;
    bound(path.display(), &content, limit)?;
    Ok(content)
}

pub fn read_if_present(path: &Path, limit: usize) -> Result<Option<Vec<u8>>> {
    match read(path, limit) {
        Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// After a crash the file holds its old content or the new, and once this returns, the new.
pub fn write(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    let (draft, path) = (folder.join(".draft"), folder.join(name));
    let replace = || {
        let mut file = File::create(&draft)?;
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, &path)?;
        File::open(folder)?.sync_all()
    };
    replace().map_err(at(&path))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| File::open(folder.join(".."))?.sync_all())
        .map_err(at(folder))
}

/// Reads JSON whose `format` is judged first, since a later format may have other fields.
pub fn parse<T: DeserializeOwned>(what: impl ToString, json: &[u8], known: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let malformed = |error: serde_json::Error| Error::Malformed {
        what: what.to_string(),
        reason: error.to_string().replace(char::is_control, " "),
    };
    let Versioned { format: found } = serde_json::from_slice(json).map_err(malformed)?;
    if found != known {
        let what = what.to_string();
        return Err(Error::Format { what, found, known });
    }
    serde_json::from_slice(json).map_err(malformed)
}
