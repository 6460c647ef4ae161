"""The signer and its driver, against OpenSSL and PyCryptodome."""

import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from qtrunk_companions.bus import DeviceError, Registers
from qtrunk_companions.ecdsa import nonces
from qtrunk_companions.ecdsa.design import ECDSA
from qtrunk_companions.ecdsa.driver import CURVES, Core, Signer
from qtrunk_companions.simulator import Simulator

VECTORS = os.environ.get("QTRUNK_VECTORS")
HASHES = [hashes.SHA1(), hashes.SHA224(), hashes.SHA256(), hashes.SHA384(), hashes.SHA512()]
CYCLES = 236_810  # with the bus transfers

each_curve = pytest.mark.parametrize(
    "curve", [ec.SECP256R1(), ec.SECP256K1()], ids=lambda curve: curve.name
)


@pytest.fixture
def board():
    return Simulator(ECDSA)


def textbook(curve, key, digest, nonce):
    order = curve.group_order
    r = ec.derive_private_key(nonce, curve).public_key().public_numbers().x % order
    return "done", r, (digest + r * key) * pow(nonce, -1, order) % order


@each_curve
def test_extreme_and_random_numbers_take_the_same_cycles(board, curve):
    random, core, order = Random(1), Core(board), curve.group_order
    # The ladder meets infinity below a short nonce's top bit, and at the end of the last one.
    nonces = [1, 2, 3, order - 1, order - 2, order // 2, order // 2 + 1, 1 << 255, (1 << 255) - 1]
    keys = [order - 1, 1, 1 << 255]
    digests = [(1 << 256) - 1, 0, order, order - 1]
    for n in range(16):
        nonce, key, digest = (
            listed[n] if n < len(listed) else random.randrange(1, order)
            for listed in (nonces, keys, digests)
        )
        core.load("key", key)
        start = board.cycles
        assert core.sign(CURVES[curve.name], digest, nonce) == textbook(curve, key, digest, nonce)
        assert board.cycles - start == CYCLES <= 400_000


@each_curve
def test_numbers_out_of_range_give_no_signature_in_the_same_cycles(board, curve):
    core, order = Core(board), curve.group_order
    _, r, _ = textbook(curve, 5, 0, 7)
    cases = [
        *((bad, 1, 7, "bad_key") for bad in (0, order, (1 << 256) - 1)),
        *((5, 1, bad, "bad_nonce") for bad in (0, order, order + 1)),
        (5, -5 * r % order, 7, "bad_nonce"),  # s is zero
    ]
    for key, digest, nonce, outcome in cases:
        core.load("key", key)
        start = board.cycles
        assert core.sign(CURVES[curve.name], digest, nonce) == (outcome, 0, 0)
        assert board.cycles - start == CYCLES


@each_curve
def test_without_added_randomness_it_agrees_with_openssl_on_rfc_6979(board, curve):
    random = Random(2)
    for algorithm in HASHES:
        key = ec.derive_private_key(random.randrange(1, curve.group_order), curve)
        message = random.randbytes(40)
        expected = key.sign(message, ec.ECDSA(algorithm, deterministic_signing=True))
        assert Signer(board, key, randomised=False).sign(message, algorithm) == expected


if VECTORS:

    def test_published_vectors(board):
        published = json.loads(Path(VECTORS, "ecdsa/rfc6979-p256.json").read_text())
        key = ec.derive_private_key(int(published["private_key"], 16), ec.SECP256R1())
        signer = Signer(board, key, randomised=False)
        assert len(published["vectors"]) == 10
        for vector in published["vectors"]:
            algorithm = getattr(hashes, vector["hash"].replace("-", ""))()
            signature = signer.sign(bytes.fromhex(vector["message"]), algorithm)
            assert utils.decode_dss_signature(signature) == (
                int(vector["r"], 16),
                int(vector["s"], 16),
            )


def test_by_default_no_two_signatures_share_a_nonce(board):
    key = ec.generate_private_key(ec.SECP256R1())
    first, second = Signer(board, key), Signer(Simulator(ECDSA), key)
    signatures = [signer.sign(b"same", HASHES[2]) for signer in (first, first, second)]
    assert len({utils.decode_dss_signature(signature)[0] for signature in signatures}) == 3


def test_the_generator_is_chacha20_and_forgets_its_seed(monkeypatch):
    from Crypto.Cipher import ChaCha20

    monkeypatch.setattr(os, "urandom", lambda size: bytes(range(size)))
    generator, key = nonces.Generator(), bytes(range(32))
    for _ in range(3):
        stream = ChaCha20.new(key=key, nonce=bytes(12)).encrypt(bytes(64))
        key = stream[:32]
        assert generator() == stream[32:]


def test_a_nonce_out_of_range_is_followed_by_the_next(board):
    """This message's first candidate on P-256, under the RFC's own key, is above the order."""
    secret = 0xC9AFA9D845BA75166B5C215767B1D6934E50C3DB36E89B127B8A622B120F6721
    key, message = ec.derive_private_key(secret, ec.SECP256R1()), b"wv[vnX"
    signer = Signer(board, key, randomised=False)
    start = board.cycles
    signature = signer.sign(message, HASHES[2])
    assert signature == key.sign(message, ec.ECDSA(HASHES[2], deterministic_signing=True))
    assert board.cycles - start == 2 * CYCLES


def test_the_driver_releases_no_wrong_signature(board):
    signer = Signer(board, ec.generate_private_key(ec.SECP256K1()))
    Registers(board, ECDSA).write_bytes("key", (5).to_bytes(32, "little"))
    with pytest.raises(DeviceError, match="result is wrong"):
        signer.sign(b"", HASHES[2])


def test_a_nonce_serves_once_and_a_key_cannot_be_changed_in_part(board):
    core, registers = Core(board), Registers(board, ECDSA)
    assert core.sign("p256", 1, 7) == ("incomplete", 0, 0)
    core.load("key", 5)
    assert core.sign("p256", 1, 7)[0] == "done"
    core.load("digest", 2)
    registers.write("command", action="sign")
    registers.wait("status", 100, busy=0, outcome="incomplete")
    registers.write("key", word=6)
    assert core.sign("p256", 1, 7) == ("incomplete", 0, 0)
    core.load("key", 5)
    core.erase()
    assert core.sign("p256", 1, 7) == ("incomplete", 0, 0)


def start_signing(board, key, nonce):
    core = Core(board)
    for register, number in (("key", key), ("nonce", nonce), ("digest", 1)):
        core.load(register, number)
    Registers(board, ECDSA).write("command", action="sign")
    return core


def test_writes_while_it_signs_change_nothing(board):
    core, registers = start_signing(board, 5, 7), Registers(board, ECDSA)
    for register in ("key", "nonce", "digest"):
        core.load(register, 9)
    registers.write("command", action="sign", curve="secp256k1")
    registers.wait("status", busy=0)
    s = int.from_bytes(registers.read_bytes("signature_s", 8), "little")
    assert s == textbook(ec.SECP256R1(), 5, 1, 7)[2]


def test_no_secret_can_be_read_or_is_left_behind(everything):
    """Signers that differ only in their secrets are alike on the bus, and later all over."""
    random = Random(3)
    boards = [Simulator(replace(ECDSA, exposed=("*.*",))) for _ in range(2)]

    for ending in (Core.erase, None):
        cores = [start_signing(b, random.getrandbits(255), random.getrandbits(255)) for b in boards]
        for board in boards:
            board.idle(5000)
        assert boards[0].read(0, 64) == boards[1].read(0, 64)
        assert everything(boards[0]) != everything(boards[1])
        for board, core in zip(boards, cores, strict=True):
            if ending:
                ending(core)
            else:
                board.reset()
                board.idle(200)
        assert everything(boards[0]) == everything(boards[1])

    # After a signature under one key, only the signature tells the nonces apart.
    for board in boards:
        start_signing(board, 5, random.getrandbits(255))
        Registers(board, ECDSA).wait("status", busy=0)
        Registers(board, ECDSA).write("command", action="sign")  # fails, and clears r and s
        board.idle(10)
    assert everything(boards[0]) == everything(boards[1])
