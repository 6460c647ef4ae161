"""The tree, against pymerkle and the Certificate Transparency project's vectors."""

import json
import os
import random
from dataclasses import replace
from pathlib import Path

import pytest
from pymerkle import InmemoryTree

from qtrunk.errors import QtrunkError
from qtrunk.merkle import Proof, prove, roots


@pytest.mark.parametrize("size", [1, 2, 3, 6, 7, 8, 9, 31, 33, 100])
def test_roots_and_paths_are_pymerkles(size):
    chance = random.Random(size)
    leaves = [chance.randbytes(chance.randrange(40)) for _ in range(size)]
    theirs = InmemoryTree.init_from_entries(leaves)
    root, proofs = prove(leaves)
    assert root == theirs.get_root()
    for proof in proofs:
        # Their path has the leaf's own hash as one of its first two.
        path = theirs.prove_inclusion(proof.index + 1, size).path
        path.remove(theirs.get_leaf(proof.index + 1))
        assert list(proof.path) == path
    assert roots(list(zip(leaves, proofs, strict=True))) == [root] * size


def test_a_proof_holds_for_its_own_leaf_and_place_only():
    leaves = [bytes([number]) for number in range(7)]
    root, proofs = prove(leaves)
    leaf, proof = leaves[4], proofs[4]
    wrong = [
        replace(proof, index=5),
        replace(proof, index=7),
        replace(proof, size=5),
        replace(proof, size=0),
        replace(proof, path=proof.path[:-1]),
        replace(proof, path=(*proof.path, root)),
        replace(proof, path=proof.path[::-1]),
    ]
    assert root not in roots([(leaves[5], proof), *((leaf, other) for other in wrong)])
    with pytest.raises(QtrunkError, match="malformed"):
        roots([(leaf, Proof(-1, 7, (b"short",)))])


if "QTRUNK_VECTORS" in os.environ:

    def test_the_published_vectors():
        path = Path(os.environ["QTRUNK_VECTORS"], "ecdsa/rfc6962-merkle.json")
        vectors = json.loads(path.read_text())
        leaves = list(map(bytes.fromhex, vectors["leaves"]))
        assert [prove(leaves[:size])[0].hex() for size in range(9)] == vectors["roots"]
        for case in vectors["inclusion"]:
            proof = prove(leaves[: case["tree_size"]])[1][case["leaf_index"]]
            assert [node.hex() for node in proof.path] == case["proof"]
