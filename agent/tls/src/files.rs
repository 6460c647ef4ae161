//! Reading the files, and splitting them into their DER objects.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use zeroize::Zeroizing;

use crate::certificate::Certificate;
use crate::{Error, Files, Fingerprint, Result};

/// Room for a revocation list with a few hundred thousand entries.
const MAX_FILE_BYTES: u64 = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct File {
    pub path: PathBuf,
    bytes: Zeroizing<Vec<u8>>,
}

impl File {
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = Self {
            path: path.to_owned(),
            bytes: Zeroizing::default(),
        };
        fs::File::open(path)
            .and_then(|opened| {
                // Growing the buffer would leave copies of a key behind.
                let size = opened.metadata()?.len().min(MAX_FILE_BYTES);
                file.bytes.reserve(size as usize + 1);
                opened.take(MAX_FILE_BYTES + 1).read_to_end(&mut file.bytes)
            })
            .map_err(|error| file.error(error))?;
        if file.bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(file.error(format!("is larger than {} MiB", MAX_FILE_BYTES >> 20)));
        }
        Ok(file)
    }

    pub fn error(&self, cause: impl ToString) -> Error {
        Error {
            path: self.path.clone(),
            cause: cause.to_string(),
        }
    }

    /// The file's objects of one kind; there is at least one.
    pub fn objects<T: PemObject + TryFrom<Vec<u8>>>(&self, kind: &str) -> Result<Vec<T>> {
        let objects: Vec<T> = if self.is_der() {
            T::try_from(self.bytes.to_vec()).into_iter().collect()
        } else {
            let text = self.bytes.strip_prefix(BYTE_ORDER_MARK);
            T::pem_slice_iter(text.unwrap_or(&self.bytes))
                .collect::<std::result::Result<_, _>>()
                .map_err(|_| self.error("a PEM section is damaged or cut short"))?
        };
        if objects.is_empty() {
            return Err(self.error(format!("holds no {kind}")));
        }
        Ok(objects)
    }

    pub fn certificates(&self) -> Result<Vec<Certificate>> {
        self.objects::<CertificateDer>("certificate")?
            .iter()
            .map(|der| {
                Certificate::parse(der).map_err(|_| {
                    self.error("is not an X.509 certificate (convert PKCS #7 or #12 to PEM)")
                })
            })
            .collect()
    }

    pub fn private_key(&self) -> Result<PrivateKeyDer<'static>> {
        if self.contains(b"BEGIN ENCRYPTED PRIVATE KEY") || self.contains(b"4,ENCRYPTED") {
            return Err(self.error("the key has a passphrase; remove it with `openssl pkey`"));
        }
        Ok(self.objects("private key")?.swap_remove(0))
    }

    /// All DER objects here are a SEQUENCE.
    fn is_der(&self) -> bool {
        self.bytes.first() == Some(&0x30) && !self.contains(b"-----BEGIN")
    }

    fn contains(&self, text: &[u8]) -> bool {
        self.bytes.windows(text.len()).any(|window| window == text)
    }
}

pub struct Contents {
    pub certificate: File,
    pub key: File,
    pub ca: File,
    pub crl: Option<File>,
}

impl Contents {
    pub fn read(files: &Files) -> Result<Self> {
        Ok(Self {
            certificate: File::read(&files.certificate)?,
            key: File::read(&files.key)?,
            ca: File::read(&files.ca)?,
            crl: files.crl.as_deref().map(File::read).transpose()?,
        })
    }

    pub fn digest(&self) -> Fingerprint {
        let digests: Vec<u8> = [&self.certificate, &self.key, &self.ca]
            .into_iter()
            .chain(&self.crl)
            .flat_map(|file| Fingerprint::of(&file.bytes).0)
            .collect();
        Fingerprint::of(&digests)
    }
}
