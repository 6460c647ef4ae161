"""One signature for many files, and the proof that goes with each."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import AfterValidator, Field

from qtrunk import merkle
from qtrunk.errors import QtrunkError
from qtrunk.library.bundle import read_bounded
from qtrunk.library.manifest import Document, Hex
from qtrunk.library.signing import fingerprint, signer_of

FORMAT = 1
HASH = hashes.SHA256()

_MAX_PROOF_BYTES = 64 << 10
_CHUNK_BYTES = 1 << 18
_THREADED_BYTES = 1 << 20  # below this, a thread costs more than it gains

Hash = Annotated[Hex, Field(min_length=32, max_length=32)]


def _known_format(value: int) -> int:
    if value != FORMAT:
        raise ValueError(f"this release reads format {FORMAT}, not {value}")
    return value


class Proof(Document):
    """The tree's leaves are the files' SHA-256 digests. `signature`, in DER, is of `statement`."""

    format: Annotated[int, AfterValidator(_known_format)]
    sha256: Hash
    index: Annotated[int, Field(ge=0, lt=1 << 63)]
    files: Annotated[int, Field(ge=1, lt=1 << 63)]
    path: list[Hash]
    root: Hash
    signer: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    signature: Hex


def statement(files: int, root: bytes) -> bytes:
    """Its first words keep the signature from standing for anything else that the key signs."""
    return f"qtrunk files {FORMAT} {files} {root.hex()}\n".encode()


def digest(file: Path) -> bytes:
    hasher = hashlib.sha256()
    with file.open("rb", buffering=0) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            hasher.update(chunk)
    return hasher.digest()


def digests(files: Sequence[Path]) -> list[bytes]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        large = {f: pool.submit(digest, f) for f in files if f.stat().st_size >= _THREADED_BYTES}
        return [large[file].result() if file in large else digest(file) for file in files]


def prove(
    leaves: Sequence[bytes], signer: str, sign: Callable[[bytes], bytes]
) -> tuple[bytes, Iterator[Proof]]:
    """Signs at once, and gives the root and each leaf's proof."""
    root, places = merkle.prove(leaves)
    signature = sign(statement(len(leaves), root))
    return root, (
        Proof.model_construct(
            format=FORMAT,
            sha256=leaf,
            index=place.index,
            files=place.size,
            path=list(place.path),
            root=root,
            signer=signer,
            signature=signature,
        )
        for leaf, place in zip(leaves, places, strict=True)
    )


def signer_name(key: ec.EllipticCurvePublicKey) -> str:
    return fingerprint(signer_of(key))


def verify(file: Path, proof_file: Path, key: ec.EllipticCurvePublicKey) -> Proof:
    content = read_bounded(proof_file, _MAX_PROOF_BYTES).removeprefix(b"\xef\xbb\xbf")
    proof = Proof.parse(content, f"{proof_file} is not a valid proof")
    if proof.signer != (signer := signer_name(key)):
        raise QtrunkError(f"{proof_file} names the signer {proof.signer}, but the key is {signer}")
    try:
        key.verify(proof.signature, statement(proof.files, proof.root), ec.ECDSA(HASH))
    except InvalidSignature:
        raise QtrunkError(f"{proof_file} was altered: its signature does not match") from None
    place = merkle.Proof(proof.index, proof.files, tuple(proof.path))
    if merkle.roots([(proof.sha256, place)]) != [proof.root]:
        raise QtrunkError(f"{proof_file} was altered: its path does not lead to the signed root")
    if digest(file) != proof.sha256:
        raise QtrunkError(f"{file} was altered, or is not the file that {proof_file} is for")
    return proof
