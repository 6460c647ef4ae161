//! Judges a module by its own bytes, apart from what was accepted before.

use std::collections::HashSet;
use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_engine::{Cipher, MANIFEST_FORMAT, Manifest, Target};

use crate::files::{self, MANIFEST_FILE, SIGNATURE_FILE};
use crate::signer::{self, Signer};
use crate::{Error, MAX_IMAGE_BYTES, MAX_MANIFEST_BYTES, MAX_SIGNATURE_BYTES, Result};

const MAX_NAME_BYTES: usize = 48;
const MAX_SELF_TEST_BYTES: usize = 960;

/// A manifest that a trusted signer signed, for this target.
pub struct Signed {
    pub manifest: Manifest,
    pub json: Vec<u8>,
    pub signature: Vec<u8>,
}

impl Signed {
    pub fn new(signers: &[Signer], json: &[u8], signature: &[u8], target: &Target) -> Result<Self> {
        files::bound("the manifest", json, MAX_MANIFEST_BYTES)?;
        signer::verify(signers, json, signature)?;
        let manifest: Manifest = files::parse("the manifest", json, MANIFEST_FORMAT)?;
        if let Some(field) = invalid_field(&manifest) {
            return Err(Error::Malformed {
                what: "the manifest".into(),
                reason: format!("{field} is out of range"),
            });
        }
        if manifest.target != *target {
            return Err(Error::OtherShell {
                module: manifest.name,
                built: manifest.target.into(),
                ours: target.clone().into(),
            });
        }
        Ok(Self {
            manifest,
            json: json.to_vec(),
            signature: signature.to_vec(),
        })
    }

    /// Reads a module's folder, and verifies its image too.
    pub fn read(signers: &[Signer], folder: &Path, target: &Target) -> Result<(Self, Vec<u8>)> {
        let json = files::read(&folder.join(MANIFEST_FILE), MAX_MANIFEST_BYTES)?;
        let signature = files::read_if_present(&folder.join(SIGNATURE_FILE), MAX_SIGNATURE_BYTES)?;
        let signed = Self::new(signers, &json, &signature.unwrap_or_default(), target)?;
        let image = files::read(&folder.join(&signed.manifest.image.file), MAX_IMAGE_BYTES)?;
        signed.check_image(&image)?;
        Ok((signed, image))
    }

    pub fn write(&self, folder: &Path, image: &[u8]) -> Result<()> {
        files::create_folder(folder)?;
        files::write(folder, &self.manifest.image.file, image)?;
        files::write(folder, SIGNATURE_FILE, &self.signature)?;
        files::write(folder, MANIFEST_FILE, &self.json)
    }

    pub fn check_image(&self, image: &[u8]) -> Result<()> {
        let (module, expected) = (self.manifest.name.clone(), &self.manifest.image);
        if (image.len() as u64) < expected.bytes {
            return Err(Error::Truncated {
                module,
                got: image.len(),
                expected: expected.bytes,
            });
        }
        if image.len() as u64 != expected.bytes || sha256(image) != expected.sha256 {
            return Err(Error::AlteredImage(module));
        }
        Ok(())
    }
}

pub fn sha256(content: &[u8]) -> [u8; 32] {
    let mut sum = [0; 32];
    sum.copy_from_slice(digest(&SHA256, content).as_ref());
    sum
}

fn is_word(text: &str) -> bool {
    let plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    !text.is_empty() && text.bytes().all(plain)
}

/// Names reach file names, logs and metrics.
fn is_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES && !name.starts_with('-') && is_word(&name.replace('-', ""))
}

fn is_image_file(file: &str) -> bool {
    let mut parts = file.split('.');
    file.len() <= MAX_NAME_BYTES && parts.next() == Some("image") && parts.all(is_word)
}

fn first_false(rules: &[(bool, &'static str)]) -> Option<&'static str> {
    rules.iter().find(|rule| !rule.0).map(|rule| rule.1)
}

/// A signer's mistake must not reach a file name or an engine either.
fn invalid_field(manifest: &Manifest) -> Option<&'static str> {
    let Manifest {
        target,
        image,
        ciphers,
        ..
    } = manifest;
    let names: HashSet<_> = ciphers.iter().map(|cipher| &cipher.name).collect();
    let variants: HashSet<_> = ciphers.iter().map(|cipher| cipher.variant).collect();
    let distinct = names.len() == ciphers.len() && variants.len() == ciphers.len();
    first_false(&[
        (is_name(&manifest.name), "name"),
        (manifest.version != 0, "version"),
        (manifest.identity != 0, "identity"),
        (is_name(&target.board) && is_name(&target.shell), "target"),
        (is_image_file(&image.file), "image.file"),
        (
            (1..=MAX_IMAGE_BYTES as u64).contains(&image.bytes),
            "image.bytes",
        ),
        (distinct && variants.contains(&0), "ciphers"),
    ])
    .or_else(|| ciphers.iter().find_map(invalid_cipher_field))
}

fn invalid_cipher_field(cipher: &Cipher) -> Option<&'static str> {
    let test = &cipher.self_test;
    let test_fits = test.key.len() == cipher.key_bytes
        && test.associated_data.len() <= 64
        && (1..=MAX_SELF_TEST_BYTES).contains(&test.plaintext.len())
        && test.ciphertext.len() == test.plaintext.len();
    first_false(&[
        (is_name(&cipher.name), "a cipher's name"),
        (cipher.variant < 16, "variant"),
        ((1..=32).contains(&cipher.key_bytes), "key_bytes"),
        (
            cipher.strength_bits as usize <= cipher.key_bytes.saturating_mul(8),
            "strength_bits",
        ),
        (test_fits, "self_test"),
    ])
}
