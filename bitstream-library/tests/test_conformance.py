"""The conformance bench fails a module for each rule that it breaks, and says which."""

import shutil
import tomllib
from pathlib import Path

import pytest
import tomli_w

from qtrunk.library import LibraryError
from qtrunk_fpga import conformance
from qtrunk_fpga.bench import BenchError
from qtrunk_fpga.module import MODULES, TEMPLATE

SECOND_VARIANT = """
sound = encrypt


def encrypt(cipher, key, *rest):
    return sound(cipher, bytes(byte ^ 0xFF for byte in key) if cipher == "inverted" else key, *rest)
"""


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def faulty(tmp_path):
    folder = shutil.copytree(TEMPLATE, tmp_path / "faulty")
    top = folder / "rtl/qt_cipher.sv"
    top.write_text(top.read_text().replace("module qt_cipher", "module qt_sound"))
    shutil.copy(Path(__file__).with_name("qt_faulty.sv"), folder)
    append(folder / "reference.py", SECOND_VARIANT)

    table = tomllib.loads((folder / "module.toml").read_text())
    first = table["ciphers"][0]
    key = bytes(byte ^ 0xFF for byte in bytes.fromhex(first["self_test"]["key"]))
    self_test = first["self_test"] | {"key": key.hex()}
    table["ciphers"].append(first | {"name": "inverted", "variant": 1, "self_test": self_test})
    table |= {"name": "faulty", "sources": [*table["sources"], "qt_faulty.sv"]}
    (folder / "module.toml").write_text(tomli_w.dumps(table))
    return folder


def test_the_wrapper_alone_breaks_nothing(faulty):
    assert conformance.check(faulty).bits_per_clock > 500


@pytest.mark.parametrize(
    ("fault", "check", "reason"),
    [
        ("one_length", "lengths", "receive: byte 36 of the payload is wrong"),
        ("wrong_count", "known_answers", "beat 2 is no Payload of 20 bytes"),
        ("wrong_tag", "known_answers", "the tag is"),
        ("one_variant", "known_answers", "in a cell of inverted"),
        ("reads_junk", "lengths", "receive: "),
        ("minds_gaps", "mixed_traffic", "receive: "),
        ("two_numbers", "mixed_traffic", "of the payload is wrong|the tag is"),
        ("no_idle_cycle", "known_answers", "in the cycle after a Trailer"),
        ("ignores_pause", "pause", "more than 96 beats left under pause"),
        ("combinational", "pause", "changed with req_i, within a cycle"),
        ("resets_once", "reset_in_mid_cell", "a beat left while no cell was inside"),
        ("restless", "stopped_clock", "not ready 16 cycles after"),
        ("identity", "known_answers", "not the Identity parameter"),
        ("key_always_ready", "known_answers", "key_ready did not fall"),
        ("key_never_ready", "known_answers", "key_ready stayed low for over 2048"),
        ("reads_key_late", "known_answers", "of the payload is wrong"),
        ("never_erases", "erased_keys", "of the payload is wrong"),
        ("minds_reloads", "refreshed_keys", "of the payload is wrong|the tag is"),
        ("keeps_a_byte", "wipe", "still depend on erased keys or cells"),
        ("loses_trailers", "known_answers", "the beat after the payload is no Trailer"),
        ("hangs", "known_answers", "it had work, and no beat left for 16384 cycles"),
        ("key_stalls", "throughput", "loading a key held up other cells"),
        # One cycle too many for each of the most frequent cells.
        ("slow", "throughput", "on receive, with full cells of 1156 bytes: the delay grew"),
    ],
)
def test_a_broken_rule_is_named(faulty, fault, check, reason):
    with pytest.raises(BenchError, match=f"^{check}: .*({reason})"):
        conformance.check(faulty, seed=1, only=f"{check}$", plusargs=[f"+fault={fault}"])


def test_a_claim_of_strength_needs_a_tag_that_catches_forgeries(tmp_path):
    folder = shutil.copytree(MODULES / "xor", tmp_path / "xor")
    description = folder / "module.toml"
    description.write_text(description.read_text().replace("bits = 0", "bits = 128"))
    with pytest.raises(BenchError, match="a forgery got a matching tag"):
        conformance.check(folder, only="forgeries")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return []", "found no vector"),
        ("yield Vector('inverted', bytes(32), bytes(12), b'', b'', b'', b'1234')", "not 31323334"),
        ("yield Vector('inverted', bytes(32), b'', bytes(65), b'', b'', b'1')", "cannot carry"),
    ],
)
def test_vector_files_cannot_pass_unseen(faulty, body, reason):
    imports = "from qtrunk_fpga.conformance import Vector"
    append(faulty / "reference.py", f"{imports}\ndef vectors(folder):\n    {body}\n")
    with pytest.raises(BenchError, match=reason):
        conformance.check(faulty, vectors=faulty, only="vector_files")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("def encrypt(*_): return bytes(148), bytes(16)", f'gives .* tag = "{"00" * 16}"'),
        ("def encrypt(*_): return b'', b''", "must keep the length"),
        ("def encrypt(*_): pass", "reference.py: TypeError"),
        ("import absent_package", "reference.py: ModuleNotFoundError"),
        ("del encrypt", "the function encrypt is missing"),
    ],
)
def test_a_faulty_reference_is_explained(faulty, text, reason):
    append(faulty / "reference.py", text)
    with pytest.raises(LibraryError, match=reason):
        conformance.check(faulty)
