"""Keys in PEM, on the signer's curves."""

from collections.abc import Callable
from pathlib import Path
from typing import cast

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from qtrunk.errors import QtrunkError
from qtrunk.library.bundle import read_bounded
from qtrunk.library.signing import MAX_KEY_FILE_BYTES, parse_key

_CURVES = ec.SECP256R1, ec.SECP256K1


def _on_a_curve(key: object, path: Path) -> ec.EllipticCurvePublicKey:
    if isinstance(key, ec.EllipticCurvePublicKey) and isinstance(key.curve, _CURVES):
        return key
    raise QtrunkError(f"{path}: the key must be ECDSA, on P-256 or secp256k1")


def _pem(path: Path) -> bytes:
    return read_bounded(path, MAX_KEY_FILE_BYTES)


def private_key(path: Path, passphrase: Callable[[], str]) -> ec.EllipticCurvePrivateKey:
    key = parse_key(_pem(path), path, passphrase)
    _on_a_curve(key.public_key(), path)
    return cast(ec.EllipticCurvePrivateKey, key)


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
    return _on_a_curve(key, path)
