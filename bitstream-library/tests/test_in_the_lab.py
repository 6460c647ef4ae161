"""Modules come to a running lab, and the agents take or refuse them while frames flow."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from qtrunk.client import ApiError
from qtrunk.library import Bundle, signing
from qtrunk_fpga.module import TEMPLATE
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, qtrunk, wait_for

AES, CAMELLIA, ASCON = "aes-256-gcm", "camellia-256-gcm", "ascon-aead128"

lab = lab_fixture(engine="rtl")


def change(lab, cipher):
    link = lab.api.patch(LINK, {"cipher": cipher})
    assert (link["state"], link["cipher"]) == ("secured", cipher)
    assert lab.faults() == NO_FAULTS


def tries(lab, cipher):
    try:
        return lab.api.patch(LINK, {"cipher": cipher})["cipher"] == cipher
    except ApiError as error:
        assert "older" in str(error)
        return False


def refusal(lab, cipher):
    """The agent's answer, once traffic is seen to go on under the old cipher."""
    old = lab.link()["cipher"]
    with pytest.raises(ApiError) as refused:
        lab.api.patch(LINK, {"cipher": cipher})
    assert refused.value.status == 409
    assert refused.value.problem["node"] in ("alice", "bob")
    assert lab.faults() == NO_FAULTS
    link = lab.link()
    assert (link["state"], link["cipher"]) == ("secured", old)
    return f"{refused.value.problem['cause']}: {refused.value}"


def revised(lab, edit=None, image=None, key=None, version=2):
    """A later release of Ascon, signed by the lab unless `key` is given."""
    first = lab.signed_module("ascon")
    image = image or first.image
    manifest = json.loads(first.manifest) | {"version": version}
    manifest["image"] |= {"bytes": len(image), "sha256": hashlib.sha256(image).hexdigest()}
    if edit:
        edit(manifest)
    bundle = Bundle(json.dumps(manifest).encode(), b"", image)
    return signing.sign(bundle, key or signing.load_key(lab.plan.signer_key))


@contextmanager
def served(lab, bundle):
    """The controller offers only this for Ascon, as if its disk had been tampered with."""
    for entry in lab.library.entries():
        if entry.manifest.name == "ascon":
            lab.library.remove(entry.id)
    folder = lab.library.folder / f"planted-{hashlib.sha256(bundle.signature).hexdigest()[:8]}"
    bundle.write(folder)
    try:
        yield
    finally:
        shutil.rmtree(folder)
        lab.library.add(lab.signed_module("ascon"))


def flipped(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


def spoilt(lab, part, spoil):
    bundle = revised(lab)
    return replace(bundle, **{part: spoil(getattr(bundle, part))})


FAULTS = {
    "altered image": (
        lambda lab: spoilt(lab, "image", flipped),
        "module-refused: .*the image of module ascon was altered",
    ),
    "altered manifest": (
        lambda lab: spoilt(lab, "manifest", lambda text: text.replace(b": 128", b": 127")),
        "module-refused: .*the manifest was altered",
    ),
    "unsigned": (
        lambda lab: spoilt(lab, "signature", lambda _: b""),
        "module-refused: .*the module is unsigned",
    ),
    "truncated": (
        lambda lab: spoilt(lab, "image", lambda image: image[:1000]),
        "module-refused: .*the image of module ascon is truncated: 1000 of",
    ),
    "another signer": (
        lambda lab: revised(lab, key=ec.generate_private_key(ec.SECP256R1())),
        "module-refused: .*from another signer",
    ),
    "another shell": (
        lambda lab: revised(lab, lambda manifest: manifest["target"].update(shell="0" * 16)),
        "module-refused: .*built for another shell, 0000000000000000",
    ),
    "failed self-test": (
        lambda lab: revised(
            lab, lambda manifest: manifest["ciphers"][0]["self_test"].update(tag="00" * 16)
        ),
        "load: .*ascon-aead128 failed its known-answer test",
    ),
    "signed but corrupt": (
        lambda lab: revised(lab, image=flipped(lab.signed_module("ascon").image)),
        "load: .*did not load: the configuration port refused its image",
    ),
    "another module's image": (
        lambda lab: revised(lab, image=lab.signed_module("plain").image),
        "load: .*did not load: it shows identity",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_release_is_refused_and_the_good_one_still_loads(lab, fault):
    make, reason = FAULTS[fault]
    # These two fill both slots, so that Ascon must really be loaded.
    lab.api.patch(LINK, {"cipher": CAMELLIA})
    change(lab, AES)
    with served(lab, make(lab)):
        assert re.match(reason, refusal(lab, ASCON))
    # The end that did not answer may still be trying the bad release.
    wait_for(lambda: tries(lab, ASCON))
    assert lab.faults() == NO_FAULTS


def test_a_module_from_outside_the_tree(lab, tmp_path):
    """The steps of docs/your-own-cipher.md, and then a second version."""
    processes = {name: part.pid for name, part in lab.parts.items()}
    source = shutil.copytree(TEMPLATE, tmp_path / "my module")
    built = tmp_path / "built/my-module"
    # These two compile, which on a busy machine takes longer than `qtrunk` waits.
    for step in (["check", source], ["build", source, "--out", built.parent]):
        subprocess.run([sys.executable, "-m", "qtrunk", "library", *step], check=True)
    qtrunk("library", "sign", built, "--key", lab.description["signer_key"])
    qtrunk("modules", "add", built, "--lab", lab.folder)
    qtrunk("set", "alice-bob", "--cipher", "chacha20-poly1305", "--lab", lab.folder)
    assert lab.link()["cipher"] == "chacha20-poly1305"
    assert lab.faults() == NO_FAULTS
    assert {name: part.pid for name, part in lab.parts.items()} == processes

    # Once the agents have version 2, version 1 is refused, also after they restart.
    change(lab, AES)
    first = Bundle.read(built)
    manifest = json.dumps(json.loads(first.manifest) | {"version": 2}).encode()
    key = signing.load_key(lab.plan.signer_key)
    second = lab.api.add_module(signing.sign(replace(first, manifest=manifest), key))
    change(lab, "chacha20-poly1305")
    change(lab, AES)
    lab.api.delete(f"/v1/modules/{second['id']}")
    older = "module-refused: .*version 1 of module my-module is older than version 2"
    assert re.match(older, refusal(lab, "chacha20-poly1305"))
    for node in ("alice", "bob"):
        lab.parts[f"agent-{node}"].kill()
        lab.await_state("down")
        lab.parts[f"agent-{node}"].start()
        lab.await_state("secured")
    assert re.match(older, refusal(lab, "chacha20-poly1305"))
