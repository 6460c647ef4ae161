"""RFC 6962 Merkle trees, from the audit log's program. Each call runs it once."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from qtrunk.errors import QtrunkError
from qtrunk.programs import find_program


@dataclass(frozen=True)
class Proof:
    """That a leaf has this place in a tree of `size` leaves. The path runs from the bottom up."""

    index: int
    size: int
    path: tuple[bytes, ...]


def prove(leaves: Sequence[bytes]) -> tuple[bytes, list[Proof]]:
    """The root over these leaves, and a proof for each."""
    root, paths = _run("prove", [leaf.hex() for leaf in leaves])
    proofs = [
        Proof(index, len(leaves), tuple(map(bytes.fromhex, path)))
        for index, path in enumerate(paths)
    ]
    return bytes.fromhex(root), proofs


def roots(claims: Sequence[tuple[bytes, Proof]]) -> list[bytes | None]:
    """The root that each leaf's proof leads to, or None where the proof does not fit its place."""
    request = [
        (leaf.hex(), proof.index, proof.size, [node.hex() for node in proof.path])
        for leaf, proof in claims
    ]
    return [root and bytes.fromhex(root) for root in _run("roots", request)]


def _run(verb: str, request: object) -> Any:
    command = [str(find_program("qtrunk-audit")), verb]
    done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)
    if done.returncode != 0:
        raise QtrunkError(f"a Merkle proof is malformed: {done.stderr.partition(': ')[2]}")
    return json.loads(done.stdout)
