"""Keys in PEM, on the signer's curves."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from qtrunk.errors import QtrunkError
from qtrunk.library.bundle import read_bounded
from qtrunk.library.signing import MAX_KEY_FILE_BYTES, parse_key

_Key = TypeVar("_Key", ec.EllipticCurvePrivateKey, ec.EllipticCurvePublicKey)


def _on_a_curve(key: object, kind: type[_Key], path: Path) -> _Key:
    if not isinstance(key, kind) or not isinstance(key.curve, ec.SECP256R1 | ec.SECP256K1):
        raise QtrunkError(f"{path}: the key must be ECDSA, on P-256 or secp256k1")
    return key


def _pem(path: Path) -> bytes:
    return read_bounded(path, MAX_KEY_FILE_BYTES)


def private_key(path: Path, passphrase: Callable[[], str]) -> ec.EllipticCurvePrivateKey:
    return _on_a_curve(parse_key(_pem(path), path, passphrase), ec.EllipticCurvePrivateKey, path)


def public_key(path: Path, passphrase: Callable[[], str]) -> ec.EllipticCurvePublicKey:
    """From a public key, a private key, or a certificate, of which only the key is looked at."""
    pem = _pem(path)
    key: object
    try:
        if b"PRIVATE KEY-----" in pem:
            key = parse_key(pem, path, passphrase).public_key()
        elif b"CERTIFICATE-----" in pem:
            key = x509.load_pem_x509_certificate(pem).public_key()
        else:
            key = load_pem_public_key(pem)
    except (ValueError, UnsupportedAlgorithm):
        raise QtrunkError(f"{path}: not a key or certificate in PEM") from None
    return _on_a_curve(key, ec.EllipticCurvePublicKey, path)
