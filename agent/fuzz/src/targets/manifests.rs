//! Manifests and their signature files. The input is one of each, with a zero byte between them.
//!
//! No signature file may vouch for bytes that were not signed. A manifest that was really signed is
//! refused in one line, or is safe for file names and engines, and reads back the same.

use std::fs;
use std::path::{Component, Path};
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_STANDARD, Engine};
use qtrunk_engine::{Manifest, Target};
use qtrunk_library::{Library, MAX_IMAGE_BYTES, Signer};
use serde_json::json;

/// P-256's base point, whose private key is 1. A fixed key keeps a corpus good for the next run.
const PUBLIC_KEY: &str = "046b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296\
                          4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5";

static KEY: LazyLock<EcdsaKeyPair> = LazyLock::new(|| {
    let private = [&[0; 31][..], &[1]].concat();
    let (algorithm, public) = (&ECDSA_P256_SHA256_ASN1_SIGNING, hex::decode(PUBLIC_KEY));
    EcdsaKeyPair::from_private_key_and_public_key(algorithm, &private, &public.unwrap()).unwrap()
});

static SIGNER: LazyLock<Vec<u8>> =
    LazyLock::new(|| KEY.public_key().as_der().unwrap().as_ref().to_vec());

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (file, key) = (folder.path().join("key"), BASE64_STANDARD.encode(&*SIGNER));
    let pem = format!("-----BEGIN PUBLIC KEY-----\n{key}\n-----END PUBLIC KEY-----\n");
    fs::write(&file, pem).unwrap();
    Library::open(folder.path(), Signer::read(&file).unwrap()).unwrap()
});

fn target() -> Target {
    Target {
        board: "sim".into(),
        shell: "0123456789abcdef".into(),
    }
}

fn sign(manifest: &[u8]) -> Vec<u8> {
    let signature = hex::encode(KEY.sign(&SystemRandom::new(), manifest).unwrap());
    let file = json!({"format": 1, "signer": hex::encode(&*SIGNER), "signature": signature});
    file.to_string().into()
}

fn judge(manifest: &[u8], signature: &[u8]) -> Option<Manifest> {
    let judged = LIBRARY.check(manifest, signature, &target());
    let refusal = judged.as_ref().err().map(ToString::to_string);
    assert!(!refusal.unwrap_or_default().contains(char::is_control));
    judged.ok()
}

pub fn check(input: &[u8]) -> bool {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let text = parts.next().unwrap_or_default();
    if let Some(signature) = parts.next() {
        assert_eq!(judge(&[text, b"\t"].concat(), signature), None);
        return judge(text, signature).is_some();
    }
    let Some(manifest) = judge(text, &sign(text)) else {
        return false;
    };
    assert_eq!((manifest.format, &manifest.target), (1, &target()));
    for name in [&manifest.name, &manifest.image.file] {
        let parts: Vec<_> = Path::new(name).components().collect();
        assert_eq!(parts, [Component::Normal(name.as_ref())]);
        assert!(!name.starts_with(['.', '-']) && name.bytes().all(|b| b.is_ascii_graphic()));
    }
    assert!(!["manifest.json", "signature.json"].contains(&&*manifest.image.file));
    assert!(manifest.identity != 0 && manifest.image.bytes <= MAX_IMAGE_BYTES as u64);
    for (index, cipher) in manifest.ciphers.iter().enumerate() {
        let test = &cipher.self_test;
        assert!(cipher.variant < 16 && cipher.key_bytes <= 32);
        assert!(cipher.strength_bits as usize <= 8 * cipher.key_bytes);
        assert!(test.key.len() == cipher.key_bytes && !test.plaintext.is_empty());
        assert_eq!(test.plaintext.len(), test.ciphertext.len());
        for other in &manifest.ciphers[..index] {
            assert!(other.name != cipher.name && other.variant != cipher.variant);
        }
    }
    let written = serde_json::to_vec(&manifest).unwrap();
    assert_eq!(serde_json::from_slice(&written).ok(), Some(manifest));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    let cipher = |variant: usize| {
        let key_bytes = 16 + 8 * variant;
        json!({
            "name": format!("demo-{variant}"), "variant": variant, "key_bytes": key_bytes,
            "strength_bits": 128,
            "self_test": {
                "key": "00".repeat(key_bytes), "nonce": "01".repeat(16), "associated_data": "",
                "plaintext": "02", "ciphertext": "03", "tag": "04".repeat(16),
            },
        })
    };
    let manifest = |ciphers| {
        let manifest = json!({
            "format": 1, "name": "demo", "version": 1, "identity": 7, "target": target(),
            "image": {"file": "image.bin", "bytes": 100, "sha256": "ab".repeat(32)},
            "ciphers": Vec::from_iter((0..ciphers).map(cipher)),
        });
        manifest.to_string().into_bytes()
    };
    let signed = [manifest(1), vec![0], sign(&manifest(1))].concat();
    vec![manifest(1), manifest(3), signed]
}
