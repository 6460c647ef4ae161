"""The compact AES core against OpenSSL, through its driver."""

from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from qtrunk.errors import QtrunkError
from qtrunk_companions.aes.bench import cycles_per_block
from qtrunk_companions.aes.design import COMPACT_AES
from qtrunk_companions.aes.driver import CompactAes
from qtrunk_companions.bus import Registers
from qtrunk_companions.simulator import Simulator


def openssl(key, blocks):
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(blocks)


@pytest.fixture
def board():
    return Simulator(COMPACT_AES)


def test_one_core_takes_every_key_size_in_both_directions(board):
    random, core = Random(1), CompactAes(board)
    for size in 8 * (32, 16, 24):
        key, plain = random.randbytes(size), random.randbytes(16 * random.randint(1, 20))
        core.set_key(key)
        assert core.decrypt(openssl(key, plain)) == plain
        assert core.encrypt(plain) == openssl(key, plain)


@pytest.mark.parametrize("decrypts", [False, True])
def test_cycles(decrypts):
    assert [cycles_per_block(bits, decrypts) for bits in (128, 192, 256)] == [45, 49, 53]


def test_the_bus_cannot_read_a_round_key(board):
    key, core, registers = bytes(range(1, 33)), CompactAes(board), Registers(board, COMPACT_AES)
    core.set_key(key)
    assert registers.read_bytes("round_keys", 128) == bytes(512)
    core.encrypt(bytes(16))
    for _ in range(4):
        assert registers.read_bytes("data", 4) == bytes(16)
        registers.write_bytes("data", bytes(4))
    assert registers.read_bytes("data", 4) == openssl(key, bytes(16))


def test_accesses_out_of_turn_spoil_no_later_block(board):
    key, core, registers = bytes(range(16)), CompactAes(board), Registers(board, COMPACT_AES)
    core.set_key(key)
    for words in range(1, 9):
        registers.write_bytes("data", b"junk" * words)
        registers.write("mode", size="aes_128")
        registers.write_bytes("data", b"junk" * 4)
        registers.read_bytes("data", words % 4 or 4)
        registers.write_bytes("data", key)
        assert registers.read_bytes("data", 4) == openssl(key, key)


def test_an_erased_key_is_gone(board):
    core, registers = CompactAes(board), Registers(board, COMPACT_AES)

    def after_erasing(key):
        core.set_key(key)
        core.erase_key()
        registers.write_bytes("data", bytes(16))
        return registers.read_bytes("data", 4)

    assert after_erasing(b"a" * 32) == after_erasing(b"b" * 32)
    with pytest.raises(QtrunkError, match="no key"):
        core.encrypt(bytes(16))


def test_wrong_sizes_are_refused(board):
    core = CompactAes(board)
    with pytest.raises(QtrunkError, match="not 20"):
        core.set_key(bytes(20))
    core.set_key(bytes(16))
    with pytest.raises(QtrunkError, match="not whole blocks"):
        core.encrypt(bytes(17))
