"""Cycles per signature, from the first write on the bus to the last read."""

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from qtrunk_companions.ecdsa.design import ECDSA
from qtrunk_companions.ecdsa.driver import Signer
from qtrunk_companions.simulator import Simulator


def main() -> None:
    print("\necdsa: simulated cycles for one signature, bus transfers included")
    board = Simulator(ECDSA)
    for curve in (ec.SECP256R1(), ec.SECP256K1()):
        signer = Signer(board, ec.generate_private_key(curve))
        start = board.cycles
        signer.sign(b"", hashes.SHA256())
        print(f"{curve.name}: {board.cycles - start:,}")
