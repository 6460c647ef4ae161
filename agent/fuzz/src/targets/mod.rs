//! Each target panics when an input breaks one of its properties.

mod cells;
mod manifests;
mod peer;

pub struct Target {
    pub name: &'static str,
    /// Says whether the input got all the way, as each seed must.
    pub check: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target {
        name: "cells",
        check: cells::check,
        seeds: cells::seeds,
    },
    Target {
        name: "peer",
        check: peer::check,
        seeds: peer::seeds,
    },
    Target {
        name: "manifests",
        check: manifests::check,
        seeds: manifests::seeds,
    },
];

/// Splits an input into steps of two bytes and some data. The marker between them, unlike a length,
/// stays right when the fuzzer makes a step longer or shorter.
fn steps(mut input: &[u8]) -> impl Iterator<Item = (u8, u8, &[u8])> {
    std::iter::from_fn(move || {
        let (&[action, argument], rest) = input.split_first_chunk()?;
        let end = rest.windows(MARKER.len()).position(|bytes| bytes == MARKER);
        input = end.map_or(&[], |end| &rest[end + MARKER.len()..]);
        Some((action, argument, &rest[..end.unwrap_or(rest.len())]))
    })
}

fn step(action: u8, argument: u8, data: &[u8]) -> Vec<u8> {
    [&[action, argument], data, MARKER].concat()
}

const MARKER: &[u8] = b"\xFE|\xFE";
