//! What a run showed.

use std::collections::BTreeMap;
use std::fmt;

use qtrunk_engine::Counters;
use serde::Serialize;

use super::world::{A, PHASES, World};
use crate::board::BUFFERS;
use crate::board::time::{MICROSECOND, Time};

const ROW_BYTES: u32 = 64;

#[derive(Serialize)]
struct Latency {
    min: u64,
    p50: u64,
    max: u64,
}

#[derive(Serialize)]
pub struct Report {
    offered_frames: u64,
    delivered_frames: u64,
    lost_frames: u64,
    pub corrupt_frames: u64,
    pub reordered_frames: u64,
    skipped_frames: u64,
    key_switches: u64,
    goodput_gbps: f64,
    latency_ns: Latency,
    simulated_us: f64,
    peak_buffer_bytes: BTreeMap<&'static str, [u32; PHASES]>,
    /// Those of the boards' drop counters that are not zero.
    drops: BTreeMap<String, u64>,
}

fn latency(histogram: &BTreeMap<u64, u64>) -> Latency {
    let mut before_median = histogram.values().sum::<u64>() / 2;
    let median = histogram.iter().find(|&(_, &frames)| {
        let reached = frames > before_median;
        before_median = before_median.saturating_sub(frames);
        reached
    });
    let value = |entry: Option<(&u64, &u64)>| entry.map_or(0, |(latency, _)| *latency);
    Latency {
        min: value(histogram.first_key_value()),
        p50: value(median),
        max: value(histogram.last_key_value()),
    }
}

fn drops(counters: &[Counters]) -> BTreeMap<String, u64> {
    let groups = counters.iter().flat_map(|board| {
        let ports = board.ports.iter().map(serde_json::to_value);
        ports.chain([serde_json::to_value(board.line)]).flatten()
    });
    let mut drops = BTreeMap::new();
    for group in groups {
        for (name, count) in group.as_object().into_iter().flatten() {
            let is_drop =
                ["dropped", "bad", "orphaned", "abandoned"].map(|word| name.contains(word));
            if let Some(count @ 1..) = count.as_u64().filter(|_| is_drop.contains(&true)) {
                *drops.entry(name.clone()).or_default() += count;
            }
        }
    }
    drops
}

impl Report {
    pub fn new(
        world: &World,
        end: Time,
        counters: &[Counters],
        key_switches: u64,
        skipped: u64,
    ) -> Self {
        let tally = &world.tally;
        let goodput: f64 = world.flows[A].iter().map(|flow| flow.goodput_gbps()).sum();
        let peaks = |buffer: usize| {
            world
                .peak_levels
                .map(|rows| u32::from(rows[buffer]) * ROW_BYTES)
        };
        Self {
            offered_frames: tally.offered,
            delivered_frames: tally.delivered,
            lost_frames: tally.offered - tally.delivered,
            corrupt_frames: tally.corrupt,
            reordered_frames: tally.reordered,
            skipped_frames: skipped,
            key_switches,
            goodput_gbps: (goodput * 1e3).round() / 1e3,
            latency_ns: latency(&tally.latencies),
            simulated_us: (end * 10 / MICROSECOND) as f64 / 10.0,
            peak_buffer_bytes: BUFFERS.into_iter().zip((0..).map(peaks)).collect(),
            drops: drops(counters),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "Two simulated boards, {} µs of simulated time",
            self.simulated_us
        )?;
        writeln!(
            f,
            "frames        {} offered, {} delivered, {} lost, {} corrupt, {} reordered",
            self.offered_frames,
            self.delivered_frames,
            self.lost_frames,
            self.corrupt_frames,
            self.reordered_frames
        )?;
        if self.skipped_frames > 0 {
            writeln!(
                f,
                "skipped       {} frames of the capture",
                self.skipped_frames
            )?;
        }
        for (cause, count) in &self.drops {
            writeln!(f, "drops         {count} {cause}")?;
        }
        writeln!(f, "goodput       {:.2} Gb/s from A to B", self.goodput_gbps)?;
        let Latency { min, p50, max } = self.latency_ns;
        writeln!(
            f,
            "latency       {min} ns min, {p50} ns median, {max} ns max"
        )?;
        writeln!(f, "key switches  {}", self.key_switches)?;
        write!(
            f,
            "peak buffer use in bytes, in each quarter of the traffic and as it ends:"
        )?;
        for buffer in BUFFERS {
            write!(f, "\n  {buffer:10}")?;
            self.peak_buffer_bytes[buffer]
                .iter()
                .try_for_each(|bytes| write!(f, "{bytes:8}"))?;
        }
        Ok(())
    }
}
