//! The Merkle tree for controller/qtrunk/merkle.py: JSON in and out, with bytes in hexadecimal.

use std::io::{self, Write};

use anyhow::Result;
use qtrunk_audit::merkle::{Hash, Tree, leaf_hash, root_from_proof};
use serde::Deserialize;

#[derive(Deserialize)]
struct Leaf(#[serde(with = "hex")] Vec<u8>);

/// From leaves, to their root and each one's path.
pub fn prove(out: impl Write) -> Result<()> {
    let leaves: Vec<Leaf> = serde_json::from_reader(io::stdin().lock())?;
    let tree = Tree::new(leaves.iter().map(|leaf| leaf_hash(&leaf.0)).collect());
    let paths = Vec::from_iter((0..leaves.len()).map(|index| tree.proof(index)));
    Ok(serde_json::to_writer(out, &(tree.root(), paths))?)
}

/// From leaves with index, size and path, to the root of each.
pub fn roots(out: impl Write) -> Result<()> {
    let claims: Vec<(Leaf, u64, u64, Vec<Hash>)> = serde_json::from_reader(io::stdin().lock())?;
    let roots = claims
        .iter()
        .map(|(leaf, index, size, path)| root_from_proof(leaf_hash(&leaf.0), *index, *size, path));
    Ok(serde_json::to_writer(out, &Vec::from_iter(roots))?)
}
