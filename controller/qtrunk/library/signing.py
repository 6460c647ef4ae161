"""Signers' keys, and ECDSA P-256 signatures with SHA-256 over the exact bytes of a manifest."""

import hashlib
import os
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from qtrunk.library.bundle import Bundle, read_bounded
from qtrunk.library.manifest import FORMAT, SIGNATURE_FILE, Document, Hex, LibraryError, Manifest

MAX_KEY_FILE_BYTES = 64 << 10

_ALGORITHM = ec.ECDSA(hashes.SHA256(), deterministic_signing=True)
_PUBLIC_KEY = re.compile(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")


class Signature(Document):
    """The signer's public key and the signature, both in DER."""

    signer: Hex
    signature: Hex


def fingerprint(signer: bytes) -> str:
    """Names a signer in messages. Trust is decided on the whole key."""
    return hashlib.sha256(signer).hexdigest()[:16]


def signer_of(key: ec.EllipticCurvePublicKey) -> bytes:
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def new_key(
    private_path: Path, public_path: Path, passphrase: str = ""
) -> ec.EllipticCurvePrivateKey:
    for path in (private_path, public_path):
        if path.exists():
            raise LibraryError(f"{path} exists already, and a signer's key is never overwritten")
        path.parent.mkdir(parents=True, exist_ok=True)
    key = ec.generate_private_key(ec.SECP256R1())
    protection: serialization.KeySerializationEncryption = serialization.NoEncryption()
    if passphrase:
        protection = serialization.BestAvailableEncryption(passphrase.encode())
    with open(private_path, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, protection))
    with public_path.open("xb") as file:
        file.write(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))
    return key


def parse_key(pem: bytes, source: object, passphrase: Callable[[], str]) -> PrivateKeyTypes:
    """A private key of any kind. `passphrase` is called only for an encrypted one."""
    encrypted = b"ENCRYPTED" in pem
    try:
        return serialization.load_pem_private_key(pem, passphrase().encode() if encrypted else None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        reason = "the passphrase is wrong" if encrypted else "not a private key in PEM"
        raise LibraryError(f"{source}: {reason}") from None


def load_key(path: Path, passphrase: Callable[[], str] = str) -> ec.EllipticCurvePrivateKey:
    key = parse_key(read_bounded(path, MAX_KEY_FILE_BYTES), path, passphrase)
    if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1):
        raise LibraryError(f"{path}: a signer's key must be ECDSA P-256")
    return key


def _public_key(
    load: Callable[[bytes], object], encoded: bytes, source: object
) -> ec.EllipticCurvePublicKey:
    try:
        key = load(encoded)
    except (ValueError, UnsupportedAlgorithm):
        raise LibraryError(f"{source}: the public key is damaged") from None
    if not isinstance(key, ec.EllipticCurvePublicKey) or not isinstance(key.curve, ec.SECP256R1):
        raise LibraryError(f"{source}: a signer's key must be ECDSA P-256")
    return key


def load_signers(path: Path) -> list[bytes]:
    blocks = _PUBLIC_KEY.findall(read_bounded(path, MAX_KEY_FILE_BYTES))
    if not blocks:
        raise LibraryError(f"{path}: no PUBLIC KEY in PEM")
    return [signer_of(_public_key(serialization.load_pem_public_key, pem, path)) for pem in blocks]


def attach(bundle: Bundle, signer: bytes, signature: bytes) -> Bundle:
    """Adds a signature that was made elsewhere, as by a hardware token, if it is right."""
    document = Signature(format=FORMAT, signer=signer, signature=signature)
    signed = replace(bundle, signature=document.encode())
    verify(signed, [signer])
    return signed


def sign(bundle: Bundle, key: ec.EllipticCurvePrivateKey) -> Bundle:
    return attach(bundle, signer_of(key.public_key()), key.sign(bundle.manifest, _ALGORITHM))


def verify(bundle: Bundle, signers: Collection[bytes] | None) -> Manifest:
    """Checks signature and image. With `signers` None, that shows a module whole, not trusted."""
    if not bundle.signature:
        raise LibraryError("the module is unsigned")
    signature = Signature.parse(bundle.signature, SIGNATURE_FILE)
    if signers is not None and signature.signer not in signers:
        raise LibraryError(f"the module is from another signer, {fingerprint(signature.signer)}")
    key = _public_key(serialization.load_der_public_key, signature.signer, SIGNATURE_FILE)
    try:
        key.verify(signature.signature, bundle.manifest, _ALGORITHM)
    except InvalidSignature:
        raise LibraryError("the manifest was altered: its signature does not match") from None
    return bundle.check_image()
