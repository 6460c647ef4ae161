//! Crashes and tampering at every byte. test_audit_command.py has the rest.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use qtrunk_audit::{LEAST_MAX_BYTES, Log, LogFolder, Report, Verifier};
use qtrunk_tls::{Authority, Credentials, Files};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Site {
    folder: TempDir,
    credentials: Credentials,
}

impl Site {
    /// In memory, where thousands of waits for the disk cost nothing.
    fn new() -> Self {
        let folder = TempDir::new_in("/dev/shm").unwrap();
        let request = "req -x509 -newkey ed25519 -noenc -subj /CN=alice -keyout key -out cert";
        let mut openssl = Command::new("openssl");
        let made = openssl.args(request.split(' ')).current_dir(&folder);
        assert!(made.output().unwrap().status.success());
        let files = Files {
            certificate: folder.path().join("cert"),
            key: folder.path().join("key"),
            ca: folder.path().join("cert"),
            crl: None,
        };
        let credentials = Credentials::load(files).unwrap();
        Self {
            folder,
            credentials,
        }
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("audit")
    }

    fn file(&self, serial: usize) -> PathBuf {
        self.log().join(format!("{serial:010}.jsonl"))
    }

    /// One run of a program, which signs after each batch.
    fn write(&self, batches: &[&[&str]]) {
        let log = Log::open(
            &self.log(),
            self.credentials.clone(),
            LEAST_MAX_BYTES,
            |_| {},
        );
        let log = log.unwrap();
        for batch in batches {
            (batch.iter()).for_each(|text| log.append("note", json!({"text": text})));
            assert_eq!(log.flush(Duration::from_secs(120)).error, None);
        }
    }

    fn read(&self) -> (Report, Vec<Value>) {
        let verifier = Verifier {
            authorities: vec![Authority::read(&self.credentials.files().ca).unwrap()],
            every_signature: true,
            ..Verifier::default()
        };
        let mut entries = Vec::new();
        let report = verifier.run(&LogFolder(self.log()), |line| {
            entries.push(serde_json::from_slice(line)?);
            Ok(())
        });
        (report.unwrap(), entries)
    }
}

/// The entries that a whole head follows, found without the log's own reader.
fn signed_in(bytes: &[u8]) -> Vec<Value> {
    let (mut signed, mut batch) = (Vec::new(), Vec::new());
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    for line in lines.filter(|line| line.ends_with(b"\n")).skip(1) {
        match serde_json::from_slice::<Value>(line).unwrap() {
            head if head.get("head").is_some() => signed.append(&mut batch),
            entry => batch.push(entry),
        }
    }
    signed
}

#[test]
fn a_crash_at_any_byte_loses_no_signed_entry() {
    let site = Site::new();
    site.write(&[&[&"x".repeat(15_000)[..]; 4]]);
    let mut filler = 0;
    while !site.file(2).exists() {
        site.write(&[&[&"y".repeat(400)]]);
        filler += 1;
        assert!(filler < 20);
    }
    site.write(&[&["a", "b"]]);
    // The crash falls in the second file, so that the making of a file is torn too.
    let [first, whole] = [1, 2].map(|serial| fs::read(site.file(serial)).unwrap());
    let before = signed_in(&first);
    for length in 0..=whole.len() {
        // A file system may have made the file longer, and left zeros in it.
        let zeros = vec![0; [0, 100][length % 2]];
        fs::write(site.file(2), [&whole[..length], &zeros].concat()).unwrap();
        let signed = [before.clone(), signed_in(&whole[..length])].concat();
        site.write(&[&["after"]]);

        let (report, entries) = site.read();
        assert_eq!((report.faults, report.unsigned_bytes), (vec![], 0));
        assert_eq!(entries[..signed.len()], signed, "torn at {length}");
        let texts = entries[signed.len()..].iter().filter_map(|e| e.get("text"));
        assert_eq!(Vec::from_iter(texts), ["after"], "torn at {length}");
    }
}

#[test]
fn no_bit_of_a_log_can_change_unnoticed() {
    let site = Site::new();
    site.write(&[&["a", "b"], &["c"]]);
    site.write(&[&["d"]]);
    let whole = fs::read(site.file(1)).unwrap();
    let (sound, entries) = site.read();
    assert!(sound.faults.is_empty() && entries.len() == 6);
    let last_line = whole[..whole.len() - 1].iter().rposition(|&b| b == b'\n');
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 1 << (at % 8);
        if altered.starts_with(b"{\"format\":") && (b'2'..=b'9').contains(&altered[10]) {
            continue;
        }
        fs::write(site.file(1), altered).unwrap();
        let (report, shown) = site.read();
        // A last head that is no longer a head is a cut tail, for an exported head to find.
        let is_cut = Some(at) >= last_line && report.unsigned_bytes > 0;
        assert!(is_cut || !report.faults.is_empty(), "byte {at}");
        assert!(shown.iter().all(|entry| entries.contains(entry)), "{at}");
    }
}
