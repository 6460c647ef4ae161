"""Cycles per block, from the first write on the bus to the last read."""

from qtrunk_companions.aes.design import COMPACT_AES
from qtrunk_companions.aes.driver import BLOCK_BYTES, CompactAes
from qtrunk_companions.simulator import Simulator


def cycles_per_block(key_bits: int, decrypts: bool) -> int:
    board = Simulator(COMPACT_AES)
    core = CompactAes(board)
    core.set_key(bytes(key_bits // 8))
    run = core.decrypt if decrypts else core.encrypt
    run(b"")  # sets the direction
    start = board.cycles
    run(bytes(BLOCK_BYTES))
    return board.cycles - start


def main() -> None:
    print("\ncompact-aes: simulated cycles for one block, bus transfers included")
    for bits in (128, 192, 256):
        encrypting, decrypting = (cycles_per_block(bits, decrypts) for decrypts in (False, True))
        print(f"AES-{bits}: {encrypting} to encrypt, {decrypting} to decrypt")
