"""`qtrunk sign` and `qtrunk verify`, with OpenSSL's command beside them."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from qtrunk.errors import QtrunkError
from qtrunk_companions.ecdsa import keys, proofs

FILES = {"a/one": b"1", "a/empty": b"", "b/one": b"other" * 300_000, "b/c/é -x": b"4", "top": b"5"}


def qtrunk(*arguments, passphrase=""):
    command = [sys.executable, "-m", "qtrunk", *arguments]
    answer = passphrase + "\n"
    return subprocess.run(
        command, input=answer, capture_output=True, text=True, start_new_session=True, timeout=600
    )


def refusal(*arguments):
    done = qtrunk(*arguments)
    assert done.returncode != 0 and done.stderr.count("\n") == 1 and not done.stdout
    return done.stderr


def openssl(arguments):
    program = Path(sys.executable).with_name("openssl")
    subprocess.run([program, *arguments.split()], check=True, capture_output=True)


def sign(out="out", *options):
    done = qtrunk("sign", *FILES, "--key", "key.pem", "--out", out, *options)
    assert done.returncode == 0, done.stderr
    return json.loads(Path(out, "top.proof").read_text())


def make_key(curve="prime256v1", name="key"):
    openssl(f"ecparam -name {curve} -genkey -out {name}.pem")
    openssl(f"pkey -in {name}.pem -pubout -out {name}.pub")


def tree_root(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + tree_root(leaves[:half]) + tree_root(leaves[half:])).digest()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    make_key()


@pytest.mark.parametrize("curve", ["prime256v1", "secp256k1"])
def test_openssl_verifies_the_signature_and_each_file_has_a_proof(curve):
    make_key(curve)
    proof = sign()
    root = tree_root([hashlib.sha256(content).digest() for content in FILES.values()])
    Path("statement").write_text(f"qtrunk files 1 {len(FILES)} {root.hex()}\n")
    Path("signature").write_bytes(bytes.fromhex(proof["signature"]))
    openssl("dgst -sha256 -verify key.pub -signature signature statement")

    key = keys.public_key(Path("key.pub"), str)
    checked = [proofs.verify(Path(name), Path(f"out/{name}.proof"), key) for name in FILES]
    assert {each.signature.hex() for each in checked} == {proof["signature"]}
    done = qtrunk("verify", "top", "out", "--key", "key.pub")
    assert (done.returncode, done.stdout) == (
        0,
        f"top: good, file 5 of 5 signed by {proof['signer']}\n",
    )


def test_signatures_differ_unless_told_not_to():
    assert sign()["signature"] != sign()["signature"]
    assert sign("out", "--deterministic") == sign("again", "--deterministic")


def test_an_altered_file_proof_or_signer_fails():
    proof = sign()
    make_key(name="other")
    verify = ("verify", "top", "out/top.proof", "--key")
    assert "names the signer" in refusal(*verify, "other.pub")
    Path("top").write_bytes(b"6")
    assert "top was altered" in refusal(*verify, "key.pub")
    for change, reason in (
        ({"sha256": hashlib.sha256(b"6").hexdigest()}, "path does not lead to the signed root"),
        ({"files": 6}, "signature does not match"),
        ({"format": 2, "novelty": 1}, "this release reads format 1, not 2"),
    ):
        Path("out/top.proof").write_text(json.dumps(proof | change))
        assert reason in refusal(*verify, "key.pub")


def test_no_change_or_cut_of_a_proof_passes():
    sign()
    key, proof = keys.public_key(Path("key.pub"), str), Path("out/a/empty.proof")
    text = proof.read_text()
    others = [text[:at] for at in range(0, len(text) - 1, 20)]
    for at, character in enumerate(text):
        if not character.isspace():
            others.append(text[:at] + ("1" if character == "0" else "0") + text[at + 1 :])
    others += [json.dumps(json.loads(text) | {"index": index}) for index in (-1, 5, 9, 1 << 64)]
    others += ["[" * 10_000, " " * 100_000]
    for other in others:
        proof.write_text(other)
        with pytest.raises(QtrunkError):
            proofs.verify(Path("a/empty"), proof, key)

    proof.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert proofs.verify(Path("a/empty"), proof, key).index == 1


def test_keys_as_people_keep_them():
    expected = keys.public_key(Path("key.pub"), str)
    openssl("pkey -in key.pem -aes256 -passout pass:sesame -out locked.pem")
    openssl("req -x509 -key key.pem -subj /CN=signer -out certificate.pem")
    for name in ("key.pem", "key.pub", "locked.pem", "certificate.pem"):
        Path("saved").write_bytes(b"\xef\xbb\xbf" + Path(name).read_bytes().replace(b"\n", b"\r\n"))
        assert keys.public_key(Path("saved"), lambda: "sesame") == expected
    assert isinstance(expected.curve, ec.SECP256R1)
    arguments = ("sign", "top", "--key", "locked.pem", "--out", "out")
    assert "passphrase is wrong" in qtrunk(*arguments, passphrase="barley").stderr
    assert qtrunk(*arguments, passphrase="sesame").returncode == 0


def test_bad_input_is_refused_before_anything_is_written():
    make_key("secp384r1", "large")
    Path("top.proof").write_text("precious")
    Path("link").symlink_to("b/c")
    Path("one").touch()
    for files, key, out, reason in (
        (["top"], "large.pem", "out", "must be ECDSA, on P-256 or secp256k1"),
        (["top"], "key.pub", "out", "not a private key"),
        (["top", "missing"], "key.pem", "out", "'missing' does not exist"),
        (["a"], "key.pem", "out", "'a' is a directory"),
        (["one", "link/../one"], "key.pem", "out", "would share a proof"),
        (["top", "top.proof"], "key.pem", ".", "a proof would overwrite it"),
    ):
        assert reason in refusal("sign", *files, "--key", key, "--out", out)
    assert not Path("out").exists() and Path("top.proof").read_text() == "precious"
