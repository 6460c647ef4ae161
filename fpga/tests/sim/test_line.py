"""What the boards put on the line, read by other people's code."""

import itertools
import runpy

import pytest
from Crypto.Cipher import AES, Ascon
from scapy.contrib.macsec import MACsec, MACsecSA
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader

from qtrunk_fpga import sim
from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.paths import FPGA

Unpacker = runpy.run_path(FPGA / "tests/shell/checks/line_format.py")["Unpacker"]


def packets(path):
    with RawPcapReader(str(path)) as reader:
        return [(data, meta.sec * 10**9 + meta.usec) for data, meta in reader]


def record_run(folder, *options):
    line, out = folder / "line.pcap", folder / "out.pcap"
    result = sim.report("--line-pcap", line, "--out-pcap", out, *options)
    assert list(sim.faults(result)) == []
    return packets(line), packets(out)


def with_scapy(key, cell):
    frame = Ether(cell)
    tag = frame[MACsec]
    association = MACsecSA(cell[20:28], tag.AN, tag.PN, key, icvlen=16, encrypt=1, send_sci=1)
    return bytes(association.decap(association.decrypt(frame)))[12:]


def with_libgcrypt(key, cell):
    reference = Reference(Module.read(MODULES / "camellia-gcm"))
    arguments = ("camellia-256-gcm", key, cell[20:28] + cell[16:20] + bytes(4), cell[:28])
    clear = reference.encrypt(*arguments, cell[28:-16]).ciphertext
    assert reference.encrypt(*arguments, clear).tag == cell[-16:]
    return clear


def with_pycryptodome_ascon(key, cell):
    cipher = Ascon.new(key, nonce=cell[20:28] + cell[16:20] + bytes(4))
    cipher.update(cell[:28])
    return cipher.decrypt_and_verify(cell[28:-16], cell[-16:])


def with_pycryptodome_aes(key, cell):
    cipher = AES.new(key, AES.MODE_GCM, nonce=cell[20:28] + cell[16:20])
    return cipher.update(cell[:28]).decrypt_and_verify(cell[28:-16], cell[-16:])


def with_xor(key, cell):
    assert cell[-16:] == bytes(16)
    return bytes(byte ^ key[index % 32] for index, byte in enumerate(cell[28:-16]))


@pytest.mark.parametrize(
    ("cipher", "key_bytes", "decrypt"),
    [
        ("aes-128-gcm", 16, with_scapy),
        ("aes-192-gcm", 24, with_pycryptodome_aes),
        ("aes-256-gcm", 32, with_scapy),
        ("camellia-256-gcm", 32, with_libgcrypt),
        ("ascon-aead128", 16, with_pycryptodome_ascon),
        ("xor", 32, with_xor),
    ],
)
def test_the_line_decrypts_to_the_frames_delivered(tmp_path, cipher, key_bytes, decrypt):
    key = bytes(range(7, 7 + key_bytes))
    options = ("--cipher", cipher, "--test-key", key.hex(), "--frame-size", "random")
    cells, delivered = record_run(tmp_path, *options, "--frames", 40)

    assert [int.from_bytes(cell[16:20]) for cell, _ in cells] == list(range(1, len(cells) + 1))
    assert max(len(cell) for cell, _ in cells) == 9216 - 4
    unpacker = Unpacker()
    for cell, _ in cells:
        unpacker.unpack(decrypt(key, cell), follows=True)
    assert len(unpacker.frames) == 400
    for port in range(10):
        inside = [frame for at, frame in unpacker.frames if at == port]
        assert inside == [frame for frame, _ in delivered if frame[5] == port]


def test_stamps_keep_to_the_speed_of_each_wire(tmp_path):
    cells, delivered = record_run(tmp_path, "--frames", 40)
    for (cell, start), (_, following) in itertools.pairwise(cells):
        assert following - start >= (len(cell) + 24) * 0.08 - 1
    starts = [start for frame, start in delivered if frame[5] == 3]
    assert min(map(int.__sub__, starts[1:], starts)) == 1230


def test_each_rotation_takes_the_next_number_and_restarts_the_pn(tmp_path):
    cells, _ = record_run(tmp_path, "--frames", 100, "--rekey-every-us", 20)
    numbers = [cell[14] & 3 for cell, _ in cells if cell[16:20] == bytes([0, 0, 0, 1])]
    assert numbers == [0, 1, 2, 3, 0, 1, 2]
