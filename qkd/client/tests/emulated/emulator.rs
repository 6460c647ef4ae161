//! A running `qtrunk emulator`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use qtrunk_qkd::{Client, Settings};
use qtrunk_tls::{Credentials, Files};

pub struct Emulator {
    process: Child,
    ready: serde_json::Value,
    pub folder: tempfile::TempDir,
}

impl Emulator {
    /// Unless the options say otherwise, its pools hold 1,000 keys and do not fill.
    pub fn start(options: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut process = Command::new("qtrunk")
            .args("emulator run --key-rate 0 --initial-keys 1000".split(' '))
            .args(options.split_whitespace())
            .arg("--dir")
            .arg(folder.path())
            .stdout(Stdio::piped())
            .spawn()
            .expect("`qtrunk` is on the PATH after `. toolchain/env.sh`");
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        Self {
            process,
            ready: serde_json::from_str(&line).unwrap(),
            folder,
        }
    }

    /// `party` is a folder of the emulator's, such as `sae-alice` or `kme-bob`.
    pub fn files(&self, party: &str) -> Files {
        let folder = self.folder.path().join(party);
        Files {
            certificate: folder.join("cert.pem"),
            key: folder.join("key.pem"),
            ca: folder.join("ca.pem"),
            crl: None,
        }
    }

    pub fn settings(&self, sae: &str) -> Settings {
        Settings {
            timeout_s: Some(120.0),
            ..Settings::new(self.ready["saes"][sae]["kme"].as_str().unwrap())
        }
    }

    pub fn client(&self, settings: &Settings, sae: &str, peer: &str) -> Client {
        let credentials = Credentials::load(self.files(&format!("sae-{sae}"))).unwrap();
        Client::new(settings, &credentials, peer).unwrap()
    }

    /// The clients of alice and of bob, each for the other.
    pub fn pair(&self) -> [Client; 2] {
        [("alice", "bob"), ("bob", "alice")]
            .map(|(sae, peer)| self.client(&self.settings(sae), sae, peer))
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
