"""A small certificate authority, for the lab and for operators who have none.

Make one authority for each kind of trust, so that a certificate for one cannot open another.
"""

import fcntl
import ipaddress
import os
import re
import ssl
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from qtrunk.errors import QtrunkError

AUTHORITY_DAYS = 3650
CERTIFICATE_DAYS = 397

# A new certificate must also be valid on a host whose clock is behind.
_CLOCK_SKEW = timedelta(hours=1)
_DNS_LABEL = r"(?!-)[A-Za-z0-9_-]{1,63}(?<!-)"
_DNS_NAME = re.compile(rf"({_DNS_LABEL}\.)*(?!\d+$){_DNS_LABEL}")
_PEM = serialization.Encoding.PEM

_PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey


class PkiError(QtrunkError):
    """A certificate, key or authority cannot be made or used."""


@dataclass(frozen=True)
class Credentials:
    """One party's certificate and key, and the CA that it trusts."""

    certificate: Path
    key: Path
    ca: Path

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(folder / "cert.pem", folder / "key.pem", folder / "ca.pem")

    def client_context(self) -> ssl.SSLContext:
        return self._context(ssl.PROTOCOL_TLS_CLIENT)

    def server_context(self) -> ssl.SSLContext:
        """A context that refuses clients without a certificate from the CA."""
        return self._context(ssl.PROTOCOL_TLS_SERVER)

    def _context(self, protocol: int) -> ssl.SSLContext:
        context = ssl.SSLContext(protocol)
        context.verify_mode = ssl.CERT_REQUIRED
        for certificate in read_certificates(self.ca):
            context.load_verify_locations(cadata=certificate.public_bytes(_PEM).decode())
        try:
            # Without a password, OpenSSL would ask the terminal for that of an encrypted key.
            context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise PkiError(
                f"{self.certificate} and {self.key} are not a PEM certificate and its "
                f"unencrypted key: {error.strerror}"
            ) from error
        return context


class Authority:
    """A CA in a folder: ca.pem to trust, ca.key to keep secret, and crl.pem."""

    def __init__(self, folder: Path, certificate: x509.Certificate, key: _PrivateKey) -> None:
        self.ca = folder / "ca.pem"
        self.crl = folder / "crl.pem"
        self._certificate = certificate
        self._key = key

    @classmethod
    def create(cls, folder: Path, name: str, *, days: int = AUTHORITY_DAYS) -> Self:
        if (folder / "ca.key").exists() or (folder / "ca.pem").exists():
            raise PkiError(f"{folder} already holds a CA; choose another folder")
        key = _new_key(rsa_bits=None)
        subject = _subject(name)
        certificate = (
            _builder(subject, key, datetime.now(UTC) + timedelta(days=days))
            .issuer_name(subject)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_key_usage(authority=True), critical=True)
            .sign(key, hashes.SHA256())
        )
        authority = cls(folder, certificate, key)
        folder.mkdir(parents=True, exist_ok=True)
        _write_key(folder / "ca.key", key)
        _replace(authority.ca, certificate.public_bytes(_PEM))
        authority._write_crl([], number=1)
        return authority

    @classmethod
    def open(cls, folder: Path) -> Self:
        key_file = folder / "ca.key"
        if not key_file.exists():
            raise PkiError(f"{folder} holds no ca.key; `qtrunk pki init` makes a CA")
        certificate = read_certificates(folder / "ca.pem")[0]
        try:
            key = serialization.load_pem_private_key(key_file.read_bytes(), password=None)
        except (ValueError, TypeError) as error:
            raise PkiError(f"{key_file}: not an unencrypted PEM private key") from error
        if not isinstance(key, _PrivateKey) or key.public_key() != certificate.public_key():
            raise PkiError(f"{key_file}: not the key of {folder / 'ca.pem'}")
        return cls(folder, certificate, key)

    def issue(
        self,
        name: str,
        folder: Path,
        addresses: Iterable[str] = (),
        *,
        days: float = CERTIFICATE_DAYS,
        rsa_bits: int | None = None,
    ) -> Credentials:
        """Writes a new key and its certificate, for server and client use, over any old ones.

        `addresses` are the host names and IP addresses under which others reach this party.
        """
        now = datetime.now(UTC)
        authority_end = self._certificate.not_valid_after_utc
        if authority_end <= now:
            raise PkiError(f"{self.ca}: the CA expired on {authority_end:%Y-%m-%d}")
        credentials = Credentials.in_folder(folder)
        if credentials.ca.exists() and self._certificate not in read_certificates(credentials.ca):
            raise PkiError(f"{folder} holds the files of another CA; choose another folder")

        key = _new_key(rsa_bits)
        purposes = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        builder = (
            _builder(_subject(name), key, min(now + timedelta(days=days), authority_end))
            .issuer_name(self._certificate.subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_key_usage(authority=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
            .add_extension(self._key_identifier(), critical=False)
        )
        hosts = [name, *addresses] if _DNS_NAME.fullmatch(name) else list(addresses)
        if hosts:
            alternatives = [_alternative_name(host) for host in dict.fromkeys(hosts)]
            builder = builder.add_extension(
                x509.SubjectAlternativeName(alternatives), critical=False
            )
        certificate = builder.sign(self._key, hashes.SHA256())

        folder.mkdir(parents=True, exist_ok=True)
        _write_key(credentials.key, key)
        _replace(credentials.certificate, certificate.public_bytes(_PEM))
        if not credentials.ca.exists():
            _replace(credentials.ca, self._certificate.public_bytes(_PEM))
        return credentials

    def revoke(self, certificate_file: Path) -> None:
        """Adds a certificate of this authority to its CRL."""
        certificate = read_certificates(certificate_file)[0]
        try:
            certificate.verify_directly_issued_by(self._certificate)
        except (ValueError, TypeError, InvalidSignature) as error:
            raise PkiError(f"{certificate_file} was not issued by {self.ca}") from error
        if certificate == self._certificate:
            raise PkiError(f"{certificate_file} is the CA itself; stop trusting it instead")

        with self.ca.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # two revocations at once must both count
            try:
                crl = x509.load_pem_x509_crl(self.crl.read_bytes())
            except ValueError as error:
                raise PkiError(f"{self.crl}: not a PEM revocation list") from error
            if crl.get_revoked_certificate_by_serial_number(certificate.serial_number):
                return
            entry = x509.RevokedCertificateBuilder(certificate.serial_number, datetime.now(UTC))
            number = crl.extensions.get_extension_for_class(x509.CRLNumber).value.crl_number
            self._write_crl([*crl, entry.build()], number + 1)

    def _key_identifier(self) -> x509.AuthorityKeyIdentifier:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())

    def _write_crl(self, revoked: Sequence[x509.RevokedCertificate], number: int) -> None:
        # Nothing reissues this list on a schedule, so it lasts as long as the CA.
        crl = (
            x509.CertificateRevocationListBuilder(revoked_certificates=list(revoked))
            .issuer_name(self._certificate.subject)
            .last_update(datetime.now(UTC) - _CLOCK_SKEW)
            .next_update(self._certificate.not_valid_after_utc)
            .add_extension(x509.CRLNumber(number), critical=False)
            .add_extension(self._key_identifier(), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        _replace(self.crl, crl.public_bytes(_PEM))


def read_certificates(path: Path) -> list[x509.Certificate]:
    """The certificates of a PEM file; there is at least one."""
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except ValueError as error:
        raise PkiError(f"{path}: not a PEM certificate") from error


def _new_key(rsa_bits: int | None) -> _PrivateKey:
    if rsa_bits is None:
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(public_exponent=65537, key_size=rsa_bits)


def _subject(name: str) -> x509.Name:
    try:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    except ValueError:
        raise PkiError(f"the name {name!r} must have 1 to 64 bytes of UTF-8") from None


def _alternative_name(host: str) -> x509.GeneralName:
    if _DNS_NAME.fullmatch(host):
        return x509.DNSName(host)
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        raise PkiError(f"{host!r} is not a host name or IP address (give no port)") from None


def _builder(subject: x509.Name, key: _PrivateKey, end: datetime) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(min(datetime.now(UTC), end) - _CLOCK_SKEW)
        .not_valid_after(end)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _key_usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _write_key(path: Path, key: _PrivateKey) -> None:
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    _replace(path, pem, mode=0o600)


def _replace(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Writes a file in one step, since a running agent may read it at any time."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".new-", delete=False) as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    os.replace(file.name, path)
