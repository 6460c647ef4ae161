//! The Merkle tree of RFC 6962, with SHA-256.

use aws_lc_rs::digest::{Context, SHA256};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub [u8; 32]);

fn sha256(parts: &[&[u8]]) -> Hash {
    let mut context = Context::new(&SHA256);
    parts.iter().for_each(|part| context.update(part));
    let mut hash = [0; 32];
    hash.copy_from_slice(context.finish().as_ref());
    Hash(hash)
}

pub fn leaf_hash(data: &[u8]) -> Hash {
    sha256(&[&[0], data])
}

fn node_hash(left: Hash, right: Hash) -> Hash {
    sha256(&[&[1], &left.0, &right.0])
}

fn empty_root() -> Hash {
    sha256(&[])
}

/// All that a growing tree must keep: the roots of its full subtrees, the largest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontier {
    size: u64,
    peaks: Vec<Hash>,
}

impl Frontier {
    /// There is a peak for each bit that is set in the size.
    pub fn resume(size: u64, peaks: Vec<Hash>) -> Option<Self> {
        let fits = size < 1 << 63 && peaks.len() == size.count_ones() as usize;
        fits.then_some(Self { size, peaks })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn peaks(&self) -> &[Hash] {
        &self.peaks
    }

    pub fn push(&mut self, leaf: Hash) {
        let kept = self.peaks.len() - self.size.trailing_ones() as usize;
        let joined = self.peaks.drain(kept..);
        let peak = joined.rfold(leaf, |right, left| node_hash(left, right));
        self.peaks.push(peak);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        let peaks = self.peaks.iter().rev().copied();
        let root = peaks.reduce(|right, left| node_hash(left, right));
        root.unwrap_or_else(empty_root)
    }
}

/// A whole tree, which can prove its leaves.
pub struct Tree {
    /// From the leaves up. A node without a sibling rises as it is.
    levels: Vec<Vec<Hash>>,
}

impl Tree {
    pub fn new(leaves: Vec<Hash>) -> Self {
        let parent = |pair: &[Hash]| pair.iter().copied().reduce(node_hash);
        let above = |level: &Vec<Hash>| {
            (level.len() > 1).then(|| level.chunks(2).filter_map(parent).collect())
        };
        let levels = std::iter::successors(Some(leaves), above).collect();
        Self { levels }
    }

    pub fn root(&self) -> Hash {
        let top = self.levels.last().and_then(|level| level.first());
        top.copied().unwrap_or_else(empty_root)
    }

    /// The leaf's audit path, from the bottom up.
    pub fn proof(&self, index: usize) -> Vec<Hash> {
        let levels = self.levels.iter().enumerate();
        let siblings = levels.filter_map(|(height, level)| level.get((index >> height) ^ 1));
        siblings.copied().collect()
    }
}

/// The root that a proof leads to, unless it has the wrong length for that place in the tree.
pub fn root_from_proof(leaf: Hash, mut index: u64, size: u64, proof: &[Hash]) -> Option<Hash> {
    let mut last = size.checked_sub(1).filter(|&last| index <= last)?;
    let (mut hash, mut siblings) = (leaf, proof.iter().copied());
    while last > 0 {
        if index % 2 == 1 {
            hash = node_hash(siblings.next()?, hash);
        } else if index < last {
            hash = node_hash(hash, siblings.next()?);
        }
        (index, last) = (index / 2, last / 2);
    }
    siblings.next().is_none().then_some(hash)
}
