"""The certificate authority, judged by OpenSSL."""

import stat
import subprocess

import pytest
from click.testing import CliRunner

from qtrunk.cli.pki import command
from qtrunk.pki import Authority, Credentials, PkiError


@pytest.fixture
def authority(tmp_path):
    return Authority.create(tmp_path / "ca", "test")


def pki(*arguments):
    result = CliRunner().invoke(command, [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def openssl(*arguments):
    result = subprocess.run(["openssl", *arguments], capture_output=True, text=True)
    return result.stdout + result.stderr


def verify(authority, credentials, *options):
    trust = ["-CAfile", credentials.ca, "-crl_check", "-CRLfile", authority.crl]
    return openssl("verify", "-x509_strict", *trust, *options, credentials.certificate)


@pytest.mark.parametrize("rsa_bits", [None, 2048])
def test_certificate_serves_both_roles_under_its_names(authority, tmp_path, rsa_bits):
    alice = authority.issue("alice", tmp_path / "a", ["::1", "a.example"], rsa_bits=rsa_bits)
    for options in (
        ["-purpose", "sslserver", "-verify_hostname", "alice"],
        ["-purpose", "sslclient", "-verify_hostname", "a.example"],
        ["-verify_ip", "::1"],
    ):
        assert verify(authority, alice, *options).endswith(": OK\n")
    assert "mismatch" in verify(authority, alice, "-verify_hostname", "bob")


def test_private_keys_are_private_even_over_an_open_file(authority, tmp_path):
    (tmp_path / "key.pem").touch(mode=0o666)
    for key in (authority.issue("alice", tmp_path).key, tmp_path / "ca" / "ca.key"):
        assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_revocations_add_up(authority, tmp_path):
    alice, bob, carol = (authority.issue(name, tmp_path / name) for name in "abc")
    for revoked in (alice, bob, alice):
        pki("revoke", tmp_path / "ca", revoked.certificate)
    assert "certificate revoked" in verify(authority, alice)
    assert "certificate revoked" in verify(authority, bob)
    assert verify(authority, carol).endswith(": OK\n")


def test_show_gives_openssls_fingerprint_and_keeps_names_on_one_line(tmp_path):
    pki("init", tmp_path / "peers")
    pki("issue", tmp_path / "peers", "two\nlines", "--out", tmp_path, "--address", "192.0.2.1")
    certificate = tmp_path / "cert.pem"
    fingerprint = openssl("x509", "-in", certificate, "-noout", "-fingerprint", "-sha256")
    lines = pki("show", certificate).splitlines()
    assert lines[1:3] == ["addresses   192.0.2.1", "issuer      CN=qtrunk peers"]
    assert lines[5].split()[1] == fingerprint.split("=")[1].strip().replace(":", "").lower()


def test_certificate_ends_with_its_authority(tmp_path):
    authority = Authority.create(tmp_path / "ca", "brief", days=2)
    ends = {
        openssl("x509", "-in", file, "-noout", "-enddate")
        for file in (authority.ca, authority.issue("alice", tmp_path).certificate)
    }
    assert len(ends) == 1


def test_mistakes_are_named_and_overwrite_nothing(authority, tmp_path):
    other = Authority.create(tmp_path / "other", "test")
    alice = authority.issue("alice", tmp_path / "alice")
    bob = authority.issue("bob", tmp_path / "bob")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    mistakes = {
        "already holds a CA": lambda: Authority.create(tmp_path / "ca", "again"),
        "holds no ca.key": lambda: Authority.open(tmp_path / "alice"),
        "another CA": lambda: other.issue("alice", tmp_path / "alice"),
        "give no port": lambda: authority.issue("alice", tmp_path / "alice", ["host:443"]),
        "1 to 64 bytes": lambda: authority.issue("x" * 65, tmp_path / "alice"),
        "of UTF-8": lambda: authority.issue("\udcff", tmp_path / "alice"),
        "was not issued by": lambda: other.revoke(alice.certificate),
        "the CA itself": lambda: authority.revoke(authority.ca),
        "not a PEM certificate": lambda: authority.revoke(alice.key),
        "unencrypted key": Credentials(alice.certificate, bob.key, alice.ca).client_context,
    }
    for message, mistake in mistakes.items():
        with pytest.raises(PkiError, match=message):
            mistake()
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before
