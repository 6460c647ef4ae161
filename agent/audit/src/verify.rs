//! Checks a whole log: each file, how they join, who signed, and the heads that were exported.

use std::io::{self, ErrorKind};

use anyhow::{Context, Result, ensure};
use qtrunk_tls::{Authority, has_name, names};

use crate::folder::LogFolder;
use crate::format::{Checkpoint, FORMAT, LogId, Signer};
use crate::merkle::{Frontier, Hash};
use crate::segment::{Segment, Signatures, Signed, describe};

#[derive(Default)]
pub struct Verifier {
    /// Without any, it is not checked who signed.
    pub authorities: Vec<Authority>,
    /// Without any, all must be signed under the first signer's name.
    pub names: Vec<String>,
    /// Each with what to call it.
    pub checkpoints: Vec<(String, Checkpoint)>,
    /// The last head of a file vouches for all its entries, so this only adds the other heads.
    pub every_signature: bool,
}

#[derive(Default)]
pub struct Report {
    pub faults: Vec<String>,
    /// The oldest entry that is there.
    pub first: u64,
    pub latest: Option<Checkpoint>,
    /// Of a batch that is being written, or that a crash tore.
    pub unsigned_bytes: usize,
    pub names: Vec<String>,
}

struct Walk<'a> {
    verifier: &'a Verifier,
    report: Report,
    /// Where the previous file ended, if it was sound.
    end: Option<(LogId, Frontier)>,
    /// The log's root at each checkpoint's size.
    roots: Vec<Option<Hash>>,
}

impl Verifier {
    /// Passes on each entry that a good head covers. A writer may be at work meanwhile.
    pub fn run(
        &self,
        folder: &LogFolder,
        mut each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<Report> {
        let shown = || folder.0.display().to_string();
        let mut serials = folder.serials().with_context(shown)?;
        ensure!(!serials.is_empty(), "{}: holds no audit log", shown());
        let mut walk = Walk {
            verifier: self,
            report: Report {
                names: self.names.clone(),
                ..Report::default()
            },
            end: None,
            roots: vec![None; self.checkpoints.len()],
        };
        for index in 0.. {
            let serial = serials[index];
            // Only a file that has a successor is sure to be complete.
            if index + 1 == serials.len() && folder.path(serial + 1).exists() {
                serials.push(serial + 1);
            }
            let (name, is_last) = (LogFolder::name(serial), index + 1 == serials.len());
            match folder.read(serial) {
                Ok(bytes) => {
                    let signed = walk.file(&name, &bytes, is_last).context(name)?;
                    let mut entries = signed.iter().flat_map(|signed| &signed.entries);
                    entries.try_for_each(|entry| each(entry))?;
                }
                // The writer has dropped it since, or has given up beginning it.
                Err(error) if error.kind() == ErrorKind::NotFound && is_last => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    (walk.end, walk.report.latest) = (None, None);
                }
                Err(error) => return Err(error).context(name),
            }
            if is_last {
                break;
            }
        }
        Ok(walk.finish())
    }
}

impl Walk<'_> {
    fn file<'a>(
        &mut self,
        name: &str,
        bytes: &'a [u8],
        is_last: bool,
    ) -> Result<Option<Signed<'a>>> {
        let signatures = match self.verifier.every_signature {
            true => Signatures::All,
            false => Signatures::Last,
        };
        let Segment { signed, mut fault } = Segment::read(bytes, signatures)?;
        let unsigned = bytes.len() - signed.as_ref().map_or(0, |signed| signed.bytes);
        if is_last {
            self.report.unsigned_bytes = unsigned;
        } else if unsigned > 0 || signed.is_none() {
            fault.get_or_insert("its end is damaged or cut off".into());
        }
        let previous = self.end.take();
        let mut faults = Vec::new();
        let mut is_trusted = true;
        if let Some(signed) = &signed {
            faults.extend(previous.and_then(|end| misfit(&end, signed)));
            for entry in &signed.signers {
                if let Err(cause) = self.judge(signed.log, &entry.signer) {
                    faults.push(format!("the signer in entry {}: {cause}", entry.n));
                    is_trusted = false;
                }
            }
            self.note(signed);
            self.end = fault.is_none().then(|| (signed.log, signed.tree.clone()));
        }
        let faults = faults.into_iter().chain(fault);
        (self.report.faults).extend(faults.map(|fault| format!("{name}: {fault}")));
        Ok(signed.filter(|_| is_trusted))
    }

    fn note(&mut self, signed: &Signed<'_>) {
        if (self.report.latest.as_ref()).is_none_or(|latest| latest.log != signed.log) {
            self.report.first = signed.before.size();
        }
        self.report.latest = Some(Checkpoint {
            format: FORMAT,
            log: signed.log,
            head: signed.head.clone(),
            signer: signed.signer().clone(),
        });
        for ((_, checkpoint), root) in self.verifier.checkpoints.iter().zip(&mut self.roots) {
            if checkpoint.log == signed.log && root.is_none() {
                *root = signed.root_at(checkpoint.head.size);
            }
        }
    }

    fn judge(&mut self, log: LogId, signer: &Signer) -> Result<(), String> {
        let (testimony, statement) = signer.testimony(log);
        let verdicts = self.verifier.authorities.iter();
        let verdicts = verdicts.map(|authority| authority.check(&testimony, &statement));
        let Some(certificate) = verdicts.reduce(|first, next| first.or(next)).transpose()? else {
            return Ok(());
        };
        let (own, expected) = (names(&certificate), &mut self.report.names);
        if expected.is_empty() {
            expected.extend(own.first().cloned());
        }
        match expected.iter().any(|name| has_name(&certificate, name)) {
            true => Ok(()),
            false => Err(format!("its certificate names {own:?}, not {expected:?}")),
        }
    }

    fn finish(mut self) -> Report {
        let Some(latest) = &self.report.latest else {
            self.report.faults.push("no entry is signed".into());
            return self.report;
        };
        let (log, size, first) = (latest.log, latest.head.size, self.report.first);
        if latest.head.first < first && self.report.faults.is_empty() {
            let missing = describe(latest.head.first..first);
            let fault = format!("{missing} removed, and not by the log's writer");
            self.report.faults.push(fault);
        }
        for (index, (name, checkpoint)) in self.verifier.checkpoints.iter().enumerate() {
            let Checkpoint { head, signer, .. } = checkpoint;
            let root = self.roots[index];
            let fault = match root {
                _ if !signer.has_signed(checkpoint.log, head) => "its signature is false".into(),
                _ if let Err(cause) = self.judge(checkpoint.log, signer) => cause,
                _ if checkpoint.log != log => {
                    "it is another log's, or this one was replaced".into()
                }
                Some(root) if root == head.root => continue,
                Some(_) => format!("the log's first {} entries were rewritten", head.size),
                None if head.size > size => format!("{} cut off", describe(size..head.size)),
                None => format!(
                    "it cannot be compared: the log no longer has the point after entry {}",
                    head.size.saturating_sub(1)
                ),
            };
            self.report.faults.push(format!("{name}: {fault}"));
        }
        self.report
    }
}

/// Why a file does not go on from where the one before it ends.
fn misfit((log, tree): &(LogId, Frontier), next: &Signed<'_>) -> Option<String> {
    let (end, start) = (tree.size(), next.before.size());
    if *log != next.log {
        Some("it belongs to another log than the file before it".into())
    } else if end < start {
        Some(format!("before it, {} removed", describe(end..start)))
    } else {
        (*tree != next.before).then(|| "it does not go on from the file before it".into())
    }
}
