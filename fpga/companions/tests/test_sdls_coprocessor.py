"""The two coprocessor builds, against OpenSSL and pycryptodome."""

from random import Random

import pytest

from qtrunk.errors import QtrunkError
from qtrunk_companions.bus import DeviceError, Registers
from qtrunk_companions.sdls.bench import CLOCK_MHZ, message_cycles
from qtrunk_companions.sdls.design import KEY_BYTES, NONCE_BYTES, sdls
from qtrunk_companions.sdls.driver import Coprocessor, FrameProcessor, Refused
from qtrunk_companions.simulator import Simulator
from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.module import MODULES, Module

from .sdls_reference import ASCON, CIPHERS, GCM, VECTORS, open_board, seal

pytestmark = pytest.mark.parametrize("cipher", CIPHERS)

NONCE = bytes(range(16))
REFRESH_CYCLES = 2**20


@pytest.fixture
def bare(cipher):
    return Simulator(sdls("coprocessor", cipher))


@pytest.fixture
def managed(cipher):
    return open_board("key-manager", cipher)


def keyed(board, key_id=0, seed=0):
    device = Coprocessor(board)
    key = Random(seed).randbytes(KEY_BYTES[device.cipher])
    device.install_key(key, key_id)
    return device, key


def verdict(call, *arguments):
    with pytest.raises(Refused) as refusal:
        call(*arguments)
    return refusal.value.verdict


@pytest.mark.parametrize("pace", [(0, 0), (40, 0), (0, 70), (30, 30)])
def test_every_short_length_under_gaps_and_stalls(cipher, bare, pace):
    random = Random(str(pace))
    bare.pace(1, *pace)
    for associated_bytes in range(35):
        device, key = keyed(bare, seed=random.random())
        for text_bytes in (*range(35), random.randrange(3000)):
            nonce = random.randbytes(random.choice(NONCE_BYTES[cipher]))
            associated, text = random.randbytes(associated_bytes), random.randbytes(text_bytes)
            sealed = seal(cipher, key, nonce, associated, text)
            assert device.encrypt(nonce, associated, text) == sealed
            assert device.decrypt(nonce, associated, *sealed) == text


def test_long_sections(cipher, bare):
    (device, key), text = keyed(bare), Random(1).randbytes(70_001)
    assert device.encrypt(NONCE, text, text) == seal(cipher, key, NONCE, text, text)


def test_throughput(cipher, bare):
    cycles = message_cycles(bare, 32768)
    assert cycles == {GCM: (8232, 8233), ASCON: (8220, 8221)}[cipher]
    assert 32768 * CLOCK_MHZ / max(cycles) >= {GCM: 272, ASCON: 218}[cipher]


def test_any_flipped_bit_is_a_forgery_that_takes_as_long(cipher, bare):
    device, _ = keyed(bare)
    whole = NONCE + b"head" + b"".join(device.encrypt(NONCE, b"head", b"some text"))
    durations = set()
    for bit in range(8 * len(whole)):
        bad = (int.from_bytes(whole) ^ 1 << bit).to_bytes(len(whole))
        start = bare.cycles
        assert verdict(device.decrypt, bad[:16], bad[16:20], bad[20:29], bad[29:]) == "forged"
        durations.add(bare.cycles - start)
    assert len(durations) == 1


def test_a_decryption_never_shows_the_right_tag(cipher, bare):
    keyed(bare)
    for packet in (NONCE, b"", b"", bytes(16)):
        bare.send(packet, user=1)
    assert [bare.receive().data, bare.receive().data, bare.receive(patience=100)] == [
        b"",
        b"",
        None,
    ]


def test_refusals_leave_the_streams_in_step(cipher, bare):
    bare.pace(2, 20, 20)
    device = Coprocessor(bare)
    assert verdict(device.encrypt, NONCE, b"a", b"text") == "no-key"
    assert verdict(device.decrypt, NONCE, b"a", b"text", bytes(16)) == "no-key"
    _, key = keyed(bare)
    text, tag = seal(cipher, key, NONCE, b"a", b"text")
    for size in (*range(21), 44, 48):
        if size not in NONCE_BYTES[cipher]:
            assert verdict(device.encrypt, bytes(size), b"a", b"text") == "wrong-length"
        if size != 16:
            assert verdict(device.decrypt, NONCE, b"a", text, (3 * tag)[:size]) == "wrong-length"
        assert device.decrypt(NONCE, b"a", text, tag) == b"text"


def test_a_reset_in_a_message_drops_it_and_the_key(cipher, bare):
    for cycles in range(0, 240, 7):
        device, key = keyed(bare)
        for packet in (NONCE, bytes(20), bytes(100)):
            bare.send(packet)
        bare.idle(cycles)
        bare.reset()
        assert verdict(device.encrypt, NONCE, b"", b"") == "no-key"
        keyed(bare)
        assert device.encrypt(NONCE, b"a", b"b") == seal(cipher, key, NONCE, b"a", b"b")


def test_the_drivers_check_what_they_are_given(cipher, bare):
    with pytest.raises(DeviceError, match="not for the coprocessor build"):
        FrameProcessor(bare)
    with pytest.raises(QtrunkError, match="there is no 1"):
        keyed(bare, key_id=1)
    with pytest.raises(QtrunkError, match=f"has {KEY_BYTES[cipher]} bytes"):
        Coprocessor(bare).install_key(bytes(24))


def test_keys_are_named_by_id(cipher, managed):
    random, device = Random(3), Coprocessor(managed)
    keys = {}
    for turn in range(200):
        key_id = random.randrange(device.keys)
        if turn % 3 == 0:
            _, keys[key_id] = keyed(managed, key_id, seed=turn)
        elif turn % 10 == 1:
            device.erase_key(key_id)
            keys.pop(key_id, None)
        assert device.usable_keys() == set(keys)
        if key_id in keys:
            expected = seal(cipher, keys[key_id], NONCE, b"", b"text")
            assert device.encrypt(NONCE, b"", b"text", key_id) == expected
        else:
            assert verdict(device.encrypt, NONCE, b"", b"text", key_id) == "no-key"


def test_no_address_shows_a_key(cipher):
    def window(seed):
        board = open_board("key-manager", cipher)
        keyed(board, 3, seed)[0].encrypt(NONCE, b"", b"", 3)
        return board.read(0, 1024)

    assert window(1) == window(2)


def test_a_key_cannot_be_changed_in_part(cipher, managed):
    (device, key), registers = keyed(managed, 2), Registers(managed, managed.design)
    registers.write_bytes("key_data", bytes(4))
    assert device.encrypt(NONCE, b"", b"", 2) == seal(cipher, key, NONCE, b"", b"")
    registers.write("key_erase", id=2, refill=True)
    registers.write_bytes("key_data", bytes(len(key) - 4))
    assert verdict(device.encrypt, NONCE, b"", b"", 2) == "no-key"


def test_an_erased_key_ends_its_message_and_leaves_no_trace(cipher, managed, everything):
    managed.idle(2000)
    fresh = everything(managed)
    device, key = keyed(managed, 9)
    for packet in (NONCE, b"", bytes(4000)):
        managed.send(packet, user=9 << 4)
    managed.idle(600)
    assert everything(managed) != fresh
    device.erase_key(9)
    assert everything(managed) == fresh
    sealed = managed.receive().data, managed.receive().data
    assert sealed == seal(cipher, key, NONCE, b"", bytes(4000))


def test_every_single_upset_in_a_stored_key_is_corrected(cipher, managed):
    [store] = (name for name in managed.exposed() if "u_keys.u_rows" in name)
    words, upsets = KEY_BYTES[cipher] // 4, 0
    keyed(managed, 0, seed=1)
    device, key = keyed(managed, 5)
    for row in range(5 * words, 6 * words):
        for bit in range(managed.exposed()[store][0]):
            device.encrypt(NONCE, b"", b"", 0)  # so that the key is read anew
            managed.flip(store, bit, row)
            upsets += 1
            assert device.encrypt(NONCE, b"", b"x", 5) == seal(cipher, key, NONCE, b"", b"x")
            assert device.corrected_upsets() == upsets % 256


def test_an_unused_key_is_scrubbed_and_two_upsets_disable_it(cipher, managed):
    [store] = (name for name in managed.exposed() if "u_keys.u_rows" in name)
    device, _ = keyed(managed)
    for bit in (3, 36):
        managed.flip(store, bit, 1)
        managed.idle(200)
    assert (device.corrected_upsets(), device.usable_keys()) == (2, {0})
    managed.flip(store, 3, 1)
    managed.flip(store, 20, 1)
    assert verdict(device.encrypt, NONCE, b"", b"text") == "no-key"
    assert device.usable_keys() == set()


def test_an_upset_in_the_working_key_is_outvoted_and_then_overwritten(cipher, managed, everything):
    random, (device, key) = Random(4), keyed(managed)
    sealed = seal(cipher, key, NONCE, b"a", bytes(40))
    assert device.encrypt(NONCE, b"a", bytes(40)) == sealed
    sound = everything(managed)
    for name, row in (place for place in sound if "u_cipher" in place[0]):
        bit = random.randrange(managed.exposed()[name][0])
        managed.flip(name, bit, row)
        assert device.encrypt(NONCE, b"a", bytes(40)) == sealed
        if "gen_copy[0]" in name:
            twin = name.replace("gen_copy[0]", "gen_copy[1]")
            managed.flip(twin, bit, row)
            assert device.encrypt(NONCE, b"a", bytes(40)) != sealed
            managed.flip(twin, bit, row)
        managed.flip(name, bit, row)
    managed.flip(name, bit, row)
    managed.idle(REFRESH_CYCLES)
    assert device.encrypt(NONCE, b"a", bytes(40)) == sealed
    assert everything(managed) == sound


def published(cipher):
    module = Module.read(MODULES / {GCM: "aes-gcm", ASCON: "ascon"}[cipher])
    return [vector for vector in Reference(module).vectors(VECTORS) if vector.cipher == cipher]


if VECTORS:

    def test_published_vectors(cipher, bare):
        device, vectors = Coprocessor(bare), published(cipher)
        assert len(vectors) > 100
        for vector in vectors:
            device.install_key(vector.key)
            start = vector.nonce[: NONCE_BYTES[cipher][0]], vector.associated_data
            if not vector.authentic:
                expected = "forged" if len(vector.tag) == 16 else "wrong-length"
                assert verdict(device.decrypt, *start, vector.ciphertext, vector.tag) == expected
                continue
            text, tag = device.encrypt(*start, vector.plaintext)
            assert (text, tag[: len(vector.tag)]) == (vector.ciphertext, vector.tag)
            assert device.decrypt(*start, text, tag) == vector.plaintext
