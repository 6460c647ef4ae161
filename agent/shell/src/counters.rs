//! Reads the shell's counters.

use std::collections::HashMap;
use std::time::Duration;

use qtrunk_engine::line::CLIENT_PORTS;
use qtrunk_engine::{CheckerCounters, Counters, LineCounters, PortCounters, Result, Upsets};

use crate::bus::Access::{Read, Write};
use crate::device::Device;
use crate::registers::count::*;
use crate::registers::{counter_select, counter_value};

const CORE_HERTZ: u128 = 322_265_625;

/// Each is a counter and a port.
pub fn fetch(device: &Device, wanted: &[(u32, u32)]) -> Result<Vec<u64>> {
    let accesses = wanted.iter().flat_map(|&(counter, port)| {
        let select = counter_select::WHICH.put(counter) | counter_select::PORT.put(port);
        let [low, high] = counter_value::AT.map(Read);
        [Write(counter_select::AT, select), low, high]
    });
    let halves = device.perform(&accesses.collect::<Vec<_>>())?;
    let whole = |&[low, high]: &[u32; 2]| u64::from(high) << 32 | u64::from(low);
    Ok(halves.as_chunks().0.iter().map(whole).collect())
}

pub fn upsets(device: &Device) -> Result<Upsets> {
    let wanted = [CORRECTED_UPSETS, UNCORRECTABLE_UPSETS, ILLEGAL_STATES];
    let counts = fetch(device, &wanted.map(|counter| (counter, 0)))?;
    Ok(Upsets {
        corrected: counts[0],
        uncorrectable: counts[1],
        illegal_states: counts[2],
    })
}

pub fn line(device: &Device) -> Result<LineCounters> {
    let wanted: Vec<_> = (SENT_CELLS..GOOD_FRAMES)
        .map(|counter| (counter, 0))
        .collect();
    let counts = fetch(device, &wanted)?;
    let value = |counter| counts[(counter - SENT_CELLS) as usize];
    Ok(LineCounters {
        sent_cells: value(SENT_CELLS),
        sent_bytes: value(SENT_BYTES),
        accepted_cells: value(ACCEPTED_CELLS),
        cells_dropped_overflow: value(CELLS_DROPPED_OVERFLOW),
        cells_dropped_malformed: value(CELLS_DROPPED_MALFORMED),
        cells_dropped_no_key: value(CELLS_DROPPED_NO_KEY),
        cells_dropped_bad_tag: value(CELLS_DROPPED_BAD_TAG),
        cells_dropped_replay: value(CELLS_DROPPED_REPLAY),
        bad_records: value(BAD_RECORDS),
        orphaned_pieces: value(ORPHANED_PIECES),
        abandoned_frames: value(ABANDONED_FRAMES),
        frames_dropped_size: value(FRAMES_DROPPED_SIZE),
    })
}

pub fn read(device: &Device) -> Result<Counters> {
    let ports = 0..CLIENT_PORTS as u32;
    let wanted: Vec<(u32, u32)> = (0..SENT_CELLS)
        .flat_map(|counter| ports.clone().map(move |port| (counter, port)))
        .chain((GOOD_FRAMES..=CYCLES).map(|counter| (counter, 0)))
        .collect();
    let counts = fetch(device, &wanted)?;
    let values: HashMap<(u32, u32), u64> = wanted.into_iter().zip(counts).collect();
    let value = |counter, port| values[&(counter, port)];

    Ok(Counters {
        elapsed: Duration::from_nanos_u128(
            u128::from(value(CYCLES, 0)) * 1_000_000_000 / CORE_HERTZ,
        ),
        ports: ports
            .map(|port| PortCounters {
                in_frames: value(IN_FRAMES, port),
                in_bytes: value(IN_BYTES, port),
                in_dropped_overflow: value(IN_DROPPED_OVERFLOW, port),
                in_dropped_size: value(IN_DROPPED_SIZE, port),
                in_dropped_damaged: value(IN_DROPPED_DAMAGED, port),
                in_dropped_no_key: value(IN_DROPPED_NO_KEY, port) + value(IN_DROPPED_ERASED, port),
                out_frames: value(OUT_FRAMES, port),
                out_bytes: value(OUT_BYTES, port),
                out_dropped_overflow: value(OUT_DROPPED_OVERFLOW, port),
            })
            .collect(),
        line: line(device)?,
        checker: CheckerCounters {
            good_frames: value(GOOD_FRAMES, 0),
            lost_frames: value(LOST_FRAMES, 0),
            corrupt_frames: value(CORRUPT_FRAMES, 0),
            reordered_frames: value(REORDERED_FRAMES, 0),
        },
    })
}
