//! `qtrunk audit`, and the services that qtrunk's Python programs get from this crate.

mod append;
mod proofs;
mod show;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, Subcommand};
use qtrunk_audit::{Checkpoint, LogFolder, Report, Verifier};
use qtrunk_tls::Authority;

const HEAD_FILE_BYTES: u64 = 1 << 20;
const FAULTS_SHOWN: usize = 20;

/// Read and check the audit log of an agent or the controller.
///
/// The exit status is 1 if the log has a fault, and 2 if it could not be read.
#[derive(Parser)]
#[command(bin_name = "qtrunk audit", disable_help_subcommand = true)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print the signed entries, the oldest first. Without --ca, it is not checked who signed
    Show {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        options: show::Options,
    },
    /// Find entries that were altered, removed or reordered
    Verify(Source),
    /// Verify, and print the latest signed head, to be kept on another machine
    Export(Source),
    #[command(hide = true)]
    Append(append::Options),
    #[command(hide = true)]
    Prove,
    #[command(hide = true)]
    Roots,
}

#[derive(Args)]
struct Source {
    /// The program's state_dir, or the log's own folder
    #[arg(default_value = "/var/lib/qtrunk")]
    folder: PathBuf,
    /// The CA of the signer's certificate; may be repeated
    #[arg(long, value_name = "FILE")]
    ca: Vec<PathBuf>,
    /// The name in that certificate; may be repeated [default: the first signer's]
    #[arg(long, requires = "ca")]
    name: Vec<String>,
    /// A head from `export` that the log must contain; may be repeated
    #[arg(long, value_name = "FILE")]
    head: Vec<PathBuf>,
}

impl Source {
    fn read(
        &self,
        every_signature: bool,
        each: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<Report> {
        let checkpoint = |path: &PathBuf| {
            let name = path.display().to_string();
            Ok((name.clone(), read_checkpoint(path).context(name)?))
        };
        let authorities = self.ca.iter().map(|path| Authority::read(path));
        let verifier = Verifier {
            authorities: authorities.collect::<Result<_, _>>()?,
            names: self.name.clone(),
            checkpoints: self.head.iter().map(checkpoint).collect::<Result<_>>()?,
            every_signature,
        };
        verifier.run(&LogFolder::find(&self.folder), each)
    }

    fn verify(&self, every_signature: bool) -> Result<Report> {
        ensure!(
            !self.ca.is_empty(),
            "give --ca, the CA of the signer's certificate: anyone can make a log of their own"
        );
        self.read(every_signature, |_| Ok(()))
    }
}

fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let (mut json, file) = (Vec::new(), File::open(path)?);
    file.take(HEAD_FILE_BYTES).read_to_end(&mut json)?;
    Checkpoint::parse(&json)
}

fn say(text: &str) {
    let text = text.replace(char::is_control, " ");
    let _ = writeln!(io::stderr(), "qtrunk audit: {text}");
}

fn summary(report: &Report, latest: &Checkpoint, compared: usize) -> String {
    let (first, last, time) = (report.first, latest.head.size - 1, &latest.head.time);
    let signers = Vec::from_iter(report.names.iter().map(|name| format!("{name:?}"))).join(" or ");
    let mut text = format!("entries {first} to {last} are sound, signed by {signers} at {time}\n");
    if first > 0 {
        text += &format!("the writer has dropped the {first} before them, to keep to its limit\n");
    }
    if report.unsigned_bytes > 0 {
        text += &format!(
            "{} bytes at the end are not signed\n",
            report.unsigned_bytes
        );
    }
    text + match compared {
        0 => "a cut tail shows only against an exported head: give --head\n",
        _ => "the log contains each exported head\n",
    }
}

fn run(command: Command) -> Result<Vec<String>> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let mut faults = Vec::new();
    match command {
        Command::Show { source, options } => {
            let mut printer = show::Printer::new(options, &mut out);
            faults = source.read(false, |entry| printer.take(entry))?.faults;
            printer.finish()?;
        }
        Command::Verify(source) => {
            let report = source.verify(true)?;
            if let Some(latest) = report.latest.as_ref().filter(|_| report.faults.is_empty()) {
                out.write_all(summary(&report, latest, source.head.len()).as_bytes())?;
            }
            faults = report.faults;
        }
        Command::Export(source) => {
            let report = source.verify(false)?;
            if let Some(latest) = report.latest.filter(|_| report.faults.is_empty()) {
                writeln!(out, "{}", serde_json::to_string_pretty(&latest)?)?;
            }
            faults = report.faults;
        }
        Command::Append(options) => append::serve(options, &mut out)?,
        Command::Prove => proofs::prove(&mut out)?,
        Command::Roots => proofs::roots(&mut out)?,
    }
    out.flush()?;
    Ok(faults)
}

fn main() -> ExitCode {
    let is_closed_pipe = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    let command = match Arguments::try_parse() {
        Ok(arguments) => arguments.command,
        Err(error) if error.to_string().starts_with("error: ") => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default();
            let words = Vec::from_iter(cause.split_whitespace().skip(1));
            say(&format!("{}; try --help", words.join(" ")));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    match run(command) {
        Ok(faults) if faults.is_empty() => ExitCode::SUCCESS,
        Ok(faults) => {
            faults.iter().take(FAULTS_SHOWN).for_each(|text| say(text));
            if faults.len() > FAULTS_SHOWN {
                say(&format!("and {} more faults", faults.len() - FAULTS_SHOWN));
            }
            ExitCode::FAILURE
        }
        Err(error) => {
            if !error.downcast_ref().is_some_and(is_closed_pipe) {
                say(&format!("{error:#}"));
            }
            ExitCode::from(2)
        }
    }
}
