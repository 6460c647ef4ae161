//! The command line of `qtrunk sim`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use qtrunk_engine::line::{CELL_LIMIT_BYTES, CLIENT_PORTS, FCS_BYTES, FRAME_BYTES};

#[derive(Clone, Copy)]
pub enum FrameSize {
    /// With FCS.
    Fixed(usize),
    Imix,
    Random,
}

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// A pcap or pcapng file, gzipped or not, to replay into client port 0 at --load. Without it,
    /// all ten ports send generated frames both ways
    pub capture: Option<PathBuf>,

    /// Bytes per generated frame, with FCS. imix is 64, 594 and 1518 as 7:4:1; random is 64 to 1522
    #[arg(long, value_name = "N|imix|random", default_value = "1518", value_parser = frame_size)]
    #[arg(conflicts_with = "capture")]
    pub frame_size: FrameSize,
    /// Of each client's 10 Gb/s
    #[arg(long, value_name = "PERCENT", default_value = "100", value_parser = load)]
    pub load: f64,
    /// Generated frames per port [default: 500 microseconds' worth]
    #[arg(long, value_name = "N", conflicts_with = "capture")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=u64::from(u32::MAX)))]
    pub frames: Option<u64>,
    /// How many ports send generated frames
    #[arg(
        long,
        value_name = "N",
        default_value = "10",
        conflicts_with = "capture"
    )]
    #[arg(value_parser = |text: &str| within(text, 1..=CLIENT_PORTS))]
    pub ports: usize,
    /// For the sizes and contents of generated frames
    #[arg(
        long,
        value_name = "N",
        default_value = "1",
        conflicts_with = "capture"
    )]
    pub seed: u64,
    /// The largest cell to send, with FCS
    #[arg(long, value_name = "BYTES", default_value = "9216")]
    #[arg(value_parser = |text: &str| within(text, CELL_LIMIT_BYTES))]
    pub cell_limit: usize,

    /// The cipher to start with
    #[arg(long, value_name = "NAME", default_value = "aes-256-gcm")]
    pub cipher: String,
    /// A cipher to change to in mid-run
    #[arg(long, value_name = "NAME")]
    pub switch_to: Option<String>,
    /// Rotate the keys this often, in simulated microseconds
    #[arg(long, value_name = "T", value_parser = interval)]
    pub rekey_every_us: Option<f64>,
    /// Go back and forth between --cipher and --switch-to at every rotation
    #[arg(long, requires_all = ["switch_to", "rekey_every_us"])]
    pub alternate: bool,
    /// The traffic key from A to B, so that others can decrypt the line
    #[arg(long, value_name = "HEX", conflicts_with_all = ["switch_to", "rekey_every_us"])]
    pub test_key: Option<String>,

    /// Write the cells from A to B, without FCS, stamped with simulated time
    #[arg(long, value_name = "FILE")]
    pub line_pcap: Option<PathBuf>,
    /// Write the frames that B delivered, likewise
    #[arg(long, value_name = "FILE")]
    pub out_pcap: Option<PathBuf>,
    /// Report as JSON
    #[arg(long)]
    pub json: bool,
}

fn within(text: &str, range: RangeInclusive<usize>) -> Result<usize> {
    let value = text.parse().ok().filter(|value| range.contains(value));
    value.with_context(|| format!("expected {} to {}", range.start(), range.end()))
}

fn frame_size(text: &str) -> Result<FrameSize> {
    let sizes = FRAME_BYTES.start() + FCS_BYTES..=FRAME_BYTES.end() + FCS_BYTES;
    match text.to_ascii_lowercase().as_str() {
        "imix" => Ok(FrameSize::Imix),
        "random" => Ok(FrameSize::Random),
        _ => within(text, sizes)
            .map(FrameSize::Fixed)
            .map_err(|error| anyhow::anyhow!("{error}, imix or random")),
    }
}

fn load(text: &str) -> Result<f64> {
    let percent = text.trim_end_matches('%').parse().unwrap_or(f64::NAN);
    ensure!((0.01..=100.0).contains(&percent), "expected 0.01 to 100");
    Ok(percent)
}

fn interval(text: &str) -> Result<f64> {
    let microseconds = text.parse().unwrap_or(f64::NAN);
    ensure!(
        (0.001..=1e9).contains(&microseconds),
        "expected a positive number of microseconds"
    );
    Ok(microseconds)
}
