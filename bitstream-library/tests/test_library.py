"""Module descriptions, builds, signatures and the store, through `qtrunk library` and Python."""

import json
import os
import shutil
from dataclasses import replace

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given, settings
from hypothesis import strategies as st

from qtrunk.cli.library import PASSPHRASE_VARIABLE, command
from qtrunk.errors import QtrunkError
from qtrunk.library import Bundle, Library, LibraryError, Target, signing, store
from qtrunk_fpga import module_build, shell, verilate
from qtrunk_fpga.module import MODULES, TEMPLATE, Module, shipped_folders

KEY = ec.derive_private_key(1234567, ec.SECP256R1())
SHELL = "0123456789abcdef"
TARGET = Target(board="sim", shell=SHELL)


def library(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def openssl(*arguments):
    verilate.run_tool(["openssl", *arguments])


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(MODULES / "xor", tmp_path / "source")


@pytest.fixture
def built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module_build.build(Module.read(MODULES / "xor"), SHELL, tmp_path / "built")
    return tmp_path / "built/xor"


def release(built, **changes):
    bundle = Bundle.read(built)
    manifest = json.dumps(json.loads(bundle.manifest) | changes).encode()
    return signing.sign(replace(bundle, manifest=manifest), KEY)


def test_the_shipped_modules_leave_out_the_template():
    assert TEMPLATE not in shipped_folders()
    assert all(Module.read(folder).name == folder.name for folder in shipped_folders())


def test_a_description_saved_on_windows_reads_the_same(source):
    clean, path = Module.read(source), source / "module.toml"
    text = path.read_text().replace("e0e1e2", "E0 E1 E2").replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert Module.read(source) == clean


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", "format = 2\nlater = 1", "format: this release reads format 1, not 2"),
        ("version = 1", "verison = 1", "verison: Extra inputs"),
        ("version = 1", "version = 0", "version: Input should be greater"),
        ("version = 1", "version = ", "line 3"),
        ("version = 1", "version = " + "[" * 5000, "nested too deeply|Invalid"),
        ('name = "xor"', 'name = "../xor"', "name: String should match"),
        ('name = "xor"', 'name = "xor\\n"', "name: String should match"),
        ("qt_cipher.sv", "absent.sv", "sources: .* has no file 'rtl/absent.sv'"),
        ("variant = 0", "variant = 1", "one cipher must be variant 0"),
        ("key_bytes = 32", "key_bytes = 16", "self_test.key must have key_bytes = 16"),
        ('nonce = "10', 'nonce = "', "ciphers.0.self_test.nonce: .* at least 16"),
        ('tag = "00', 'tag = "zz', "ciphers.0.self_test.tag: non-hexadecimal"),
        ("format = 1", "format = 1\n#" + "x" * 70_000, "larger than the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_description_is_explained(source, old, new, reason):
    edit(source / "module.toml", old, new)
    with pytest.raises(LibraryError, match=f"module.toml.*({reason})"):
        Module.read(source)


def test_identity_follows_name_version_and_sources_but_not_the_place(source):
    seen = [Module.read(source).identity]
    assert seen == [Module.read(MODULES / "xor").identity]
    for file, old, new in [
        ("module.toml", "version = 1", "version = 2"),
        ("module.toml", 'name = "xor"', 'name = "other"'),
        ("rtl/qt_cipher.sv", "'0", "'1"),
    ]:
        edit(source / file, old, new)
        seen.append(Module.read(source).identity)
    assert len(set(seen)) == 4


def test_only_a_change_of_sources_compiles(built, source, tmp_path, monkeypatch):
    compiled = []
    shutil.copytree(module_build.BUILD / "modules/xor", tmp_path / "build/modules/xor")
    monkeypatch.setattr(module_build, "BUILD", tmp_path / "build")
    monkeypatch.setattr(verilate, "build_module_image", lambda *_: compiled.append(1) or b"new")
    signing.sign(Bundle.read(built), KEY).write(built)
    before = Bundle.read(built)

    assert not module_build.build(Module.read(source), SHELL, built.parent)
    assert Bundle.read(built) == before

    assert "xor: built" in library("build", source, "--out", built.parent)
    after = Bundle.read(built)
    assert after.describe().target.shell == shell.build_identity()
    assert (after.image, after.signature, compiled) == (before.image, b"", [])

    edit(source / "rtl/qt_cipher.sv", "'0", "'1")
    library("build", source, "--out", built.parent)
    assert (Bundle.read(built).image, compiled) == (b"new", [1])


def test_lint_fails_on_a_warning(source):
    library("lint", source)
    edit(source / "rtl/qt_cipher.sv", "logic key_ready_q;", "logic key_ready_q, unread;")
    with pytest.raises(QtrunkError, match="the RTL was refused"):
        library("lint", source)


def test_sign_list_and_verify(built):
    fingerprint = library("keygen", "signer.key").split()[1].rstrip(":")
    assert os.stat("signer.key").st_mode & 0o777 == 0o600
    with pytest.raises(QtrunkError, match="never overwritten"):
        library("keygen", "signer.key")

    assert "unsigned" in library("list", "built")
    library("sign", "built", "--key", "signer.key")
    assert json.loads(library("list", "--json", built))[0]["signer"] == fingerprint
    assert "verified" in library("verify", built, "--signer", "signer.pub", "--shell", SHELL)
    with pytest.raises(QtrunkError, match="another shell"):
        library("verify", built, "--signer", "signer.pub", "--shell", "0" * 16)
    library("keygen", "other.key")
    with pytest.raises(QtrunkError, match=f"another signer, {fingerprint}"):
        library("verify", built, "--signer", "other.pub")


def test_openssl_verifies_ours_and_signs_for_us(built, tmp_path):
    manifest = built / "manifest.json"
    library("keygen", "signer.key")
    library("sign", built, "--key", "signer.key")
    signature = json.loads((built / "signature.json").read_text())["signature"]
    (tmp_path / "ours.der").write_bytes(bytes.fromhex(signature))
    openssl("dgst", "-sha256", "-verify", "signer.pub", "-signature", "ours.der", manifest)

    openssl("ecparam", "-genkey", "-name", "prime256v1", "-out", "token.key")
    openssl("pkey", "-in", "token.key", "-pubout", "-out", "token.pub")
    openssl("dgst", "-sha256", "-sign", "token.key", "-out", "token.der", manifest)
    with pytest.raises(QtrunkError, match="does not match"):
        library("sign", built, "--signature", "token.der", "--signer", "signer.pub")
    for way in (["--signature", "token.der", "--signer", "token.pub"], ["--key", "token.key"]):
        library("sign", built, *way)
        library("verify", built, "--signer", "token.pub")


def test_keys_as_people_keep_them(built, tmp_path, monkeypatch):
    monkeypatch.setenv(PASSPHRASE_VARIABLE, "right")
    library("keygen", "--encrypt", "signer.key")
    for path in (tmp_path / "signer.key", tmp_path / "signer.pub"):
        path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    library("sign", built, "--key", "signer.key")
    library("verify", built, "--signer", "signer.pub")

    monkeypatch.setenv(PASSPHRASE_VARIABLE, "wrong")
    openssl("ecparam", "-genkey", "-name", "secp384r1", "-out", "p384.key")
    for key, reason in [
        ("signer.key", "the passphrase is wrong"),
        ("signer.pub", "not a private key"),
        ("p384.key", "must be ECDSA P-256"),
    ]:
        with pytest.raises(QtrunkError, match=reason):
            library("sign", built, "--key", key)


def test_the_store_takes_only_whole_modules(built, tmp_path):
    stored, whole = Library(tmp_path / "store"), release(built)
    for changes, reason in [
        ({"signature": b""}, "unsigned"),
        ({"signature": b"[" * 4000}, "signature.json: Invalid JSON"),
        ({"manifest": whole.manifest + b" "}, "manifest was altered"),
        ({"image": whole.image[:-1]}, "truncated"),
        ({"image": whole.image + b"\0"}, "image of module xor was altered"),
        ({"manifest": bytes(70_000)}, "larger than the limit"),
    ]:
        with pytest.raises(LibraryError, match=reason):
            stored.add(replace(whole, **changes))
    image = json.loads(whole.manifest)["image"]
    for changes in ({"image": image | {"file": "../image"}}, {"image": image | {"bytes": 5}}):
        with pytest.raises(LibraryError, match=r"image\.file|altered"):
            stored.add(release(built, **changes))
    assert stored.entries() == []


def test_no_damage_passes(built):
    whole = release(built)

    @settings(max_examples=200, derandomize=True, database=None, deadline=None)
    @given(st.sampled_from(["manifest", "signature", "image"]), st.integers(0), st.integers(0, 7))
    def damage(part, place, bit):
        data = bytearray(getattr(whole, part))
        data[place % len(data)] ^= 1 << bit
        if data.lower().split() != getattr(whole, part).lower().split() or part != "signature":
            with pytest.raises(LibraryError):
                signing.verify(replace(whole, **{part: bytes(data)}), None)

    damage()


def test_the_store_serves_the_newest_that_fits(built, tmp_path):
    stored = Library(tmp_path / "store")
    elsewhere = stored.add(release(built, version=9, target={"board": "sim", "shell": "f" * 16}))
    assert stored.find("xor", TARGET) == elsewhere
    first, second = (stored.add(release(built, version=version)) for version in (1, 2))
    assert stored.add(release(built, version=2)) == second
    assert Library(stored.folder).find("xor", TARGET) == second
    assert stored.read(second) == release(built, version=2)
    assert stored.find("plain", TARGET) is None

    rebuilt = stored.add(release(built, version=2, identity=5))
    assert stored.entries() == [first, rebuilt, elsewhere]
    stored.remove(rebuilt.id)
    assert stored.find("xor", TARGET) == first
    for absent in (rebuilt.id, "..", "../built/xor", ""):
        with pytest.raises(LibraryError, match="no module"):
            stored.remove(absent)


def test_the_store_survives_a_failed_write_and_a_damaged_module(built, tmp_path, monkeypatch):
    stored = Library(tmp_path / "store")
    first = stored.add(release(built))
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("pathlib.Path.rename", lambda *_: os.rename("absent", "too"))
        stored.add(release(built, version=2))
    assert stored.entries() == [first]

    second = stored.add(release(built, version=2))
    assert len(list(stored.folder.iterdir())) == 2
    (stored.folder / second.id / "manifest.json").write_text("{")
    assert stored.entries() == [first]
    assert stored.add(release(built, version=2)) == second

    monkeypatch.setattr(store, "MAX_MODULES", 2)
    with pytest.raises(LibraryError, match="full"):
        stored.add(release(built, version=3))
