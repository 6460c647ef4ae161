//! Signers whose keys OpenSSL makes, and modules with made-up images.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use aws_lc_rs::digest::{SHA256, digest};
use qtrunk_engine::{Manifest, Target};
use qtrunk_library::{Library, Result, Signer};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Runs a program that `make setup` installed, and returns its output.
pub fn run(folder: &Path, command: &str) -> Vec<u8> {
    let mut words = command.split(' ');
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.tools/env/bin");
    let mut program = Command::new(tools.join(words.next().unwrap()));
    let output = program.args(words).current_dir(folder).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command}: {errors}");
    output.stdout
}

pub fn target() -> Target {
    Target {
        board: "sim".into(),
        shell: "0123456789abcdef".into(),
    }
}

pub fn image(version: u32) -> Vec<u8> {
    format!("image {version} ").repeat(100).into_bytes()
}

pub fn manifest(name: &str, version: u32) -> Value {
    let image = image(version);
    json!({
        "format": 1, "name": name, "version": version, "identity": 7, "target": target(),
        "image": {
            "file": "image.bin", "bytes": image.len(), "sha256": hex::encode(digest(&SHA256, &image)),
        },
        "ciphers": [{
            "name": format!("{name}-128"), "variant": 0, "key_bytes": 16, "strength_bits": 128,
            "self_test": {
                "key": "00".repeat(16), "nonce": "01".repeat(16), "associated_data": "",
                "plaintext": "02", "ciphertext": "03", "tag": "04".repeat(16),
            },
        }],
    })
}

#[derive(Clone)]
pub struct Bundle {
    pub manifest: Vec<u8>,
    pub signature: Vec<u8>,
    pub image: Vec<u8>,
}

impl Bundle {
    pub fn add_to(&self, library: &Library) -> Result<Manifest> {
        library.add(&self.manifest, &self.signature, &self.image, &target())
    }

    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("manifest.json"), &self.manifest).unwrap();
        fs::write(folder.join("signature.json"), &self.signature).unwrap();
        fs::write(folder.join("image.bin"), &self.image).unwrap();
    }
}

/// One signer's files, and the folder of an agent that trusts it.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.run("openssl ecparam -genkey -name prime256v1 -out signer.key");
        site.run("openssl pkey -in signer.key -pubout -out signer.pub");
        site.run("openssl pkey -in signer.key -pubout -outform DER -out signer.der");
        site
    }

    pub fn run(&self, command: &str) -> Vec<u8> {
        run(self.0.path(), command)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn signers(&self) -> Vec<Signer> {
        Signer::read(&self.path("signer.pub")).unwrap()
    }

    pub fn open(&self) -> Library {
        Library::open(&self.path("agent"), self.signers()).unwrap()
    }

    pub fn sign(&self, manifest: &Value) -> Bundle {
        let version = manifest["version"].as_u64().unwrap() as u32;
        let manifest = serde_json::to_vec(manifest).unwrap();
        fs::write(self.path("unsigned.json"), &manifest).unwrap();
        let signature = json!({
            "format": 1,
            "signer": hex::encode(fs::read(self.path("signer.der")).unwrap()),
            "signature": hex::encode(self.run("openssl dgst -sha256 -sign signer.key unsigned.json")),
        });
        Bundle {
            manifest,
            signature: serde_json::to_vec(&signature).unwrap(),
            image: image(version),
        }
    }

    pub fn release(&self, version: u32) -> Bundle {
        self.sign(&manifest("demo", version))
    }
}

/// The version that serves the cipher of the module `demo`.
pub fn serving(library: &Library) -> Option<u32> {
    let module = library.get("demo-128", &target()).unwrap()?;
    assert_eq!(module.image, image(module.manifest.version));
    Some(module.manifest.version)
}

#[track_caller]
pub fn assert_says<T>(result: Result<T>, words: &str) {
    let Err(error) = result else {
        panic!("accepted, not refused with {words:?}");
    };
    let message = error.to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
    assert!(!message.contains('\n'), "{message:?}");
}
