//! The public keys whose signature a module needs.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1, ParsedPublicKey, UnparsedPublicKey};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;

use crate::{Error, MAX_SIGNATURE_BYTES, Result, files};

const SIGNATURE_FORMAT: u32 = 1;
const MAX_KEY_FILE_BYTES: usize = 64 << 10;
/// Of a P-256 SubjectPublicKeyInfo with an uncompressed point, as signatures name their signer.
const KEY_BYTES: usize = 91;

/// An ECDSA P-256 public key, as a DER SubjectPublicKeyInfo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signer(Vec<u8>);

impl Signer {
    /// Reads every `PUBLIC KEY` of a PEM file, which must hold at least one.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        let refuse = |reason| Error::SignerFile {
            path: path.to_owned(),
            reason,
        };
        let text = files::read(path, MAX_KEY_FILE_BYTES)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let mut signers = Vec::new();
        for key in SubjectPublicKeyInfoDer::pem_slice_iter(text) {
            let key = key.map_err(|_| refuse("the PEM is damaged"))?;
            if key.len() != KEY_BYTES
                || ParsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &key).is_err()
            {
                return Err(refuse("a signer's key must be ECDSA P-256, uncompressed"));
            }
            signers.push(Self(key.to_vec()));
        }
        if signers.is_empty() {
            return Err(refuse("no PUBLIC KEY in PEM"));
        }
        Ok(signers)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(with = "hex")]
    signer: Vec<u8>,
    #[serde(with = "hex")]
    signature: Vec<u8>,
}

/// The key in the signature only selects among `signers`, to tell a stranger from an alteration.
pub fn verify(signers: &[Signer], manifest: &[u8], signature: &[u8]) -> Result<()> {
    if signature.is_empty() {
        return Err(Error::Unsigned);
    }
    files::bound("the signature", signature, MAX_SIGNATURE_BYTES)?;
    let signature: Signature = files::parse("the signature", signature, SIGNATURE_FORMAT)?;
    let Some(Signer(key)) = signers.iter().find(|known| known.0 == signature.signer) else {
        let fingerprint = hex::encode(&digest(&SHA256, &signature.signer).as_ref()[..8]);
        return Err(Error::OtherSigner(fingerprint));
    };
    UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key)
        .verify(manifest, &signature.signature)
        .map_err(|_| Error::AlteredManifest)
}
