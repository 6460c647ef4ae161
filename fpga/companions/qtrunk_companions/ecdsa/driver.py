"""The signer's driver."""

from itertools import islice

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from qtrunk_companions.bus import Bus, DeviceError, Registers
from qtrunk_companions.ecdsa import nonces
from qtrunk_companions.ecdsa.design import ECDSA

CURVES = {"secp256r1": "p256", "secp256k1": "secp256k1"}  # SEC 2's names, and the register's

_WORDS = nonces.BYTES // 4
_NONCE_TRIES = 8  # one in 2^32 is out of range on P-256


class Core:
    """The logic's own operations, on plain numbers."""

    def __init__(self, bus: Bus) -> None:
        self._registers = Registers(bus, ECDSA)
        self._outcomes = {
            code: name for name, code in self._registers.codes("status", "outcome").items()
        }
        self.erase()

    def erase(self) -> None:
        self._registers.write("command", action="erase")
        self._registers.wait("status", busy=0)

    def load(self, register: str, number: int) -> None:
        self._registers.write_bytes(register, number.to_bytes(nonces.BYTES, "little"))

    def sign(self, curve: str, digest: int, nonce: int) -> tuple[str, int, int]:
        """The outcome, r and s."""
        self.load("digest", digest)
        self.load("nonce", nonce)
        self._registers.write("command", action="sign", curve=curve)
        self._registers.wait("status", busy=0)
        r, s = (
            int.from_bytes(self._registers.read_bytes(f"signature_{half}", _WORDS), "little")
            for half in "rs"
        )
        return self._outcomes[self._registers.read("status")["outcome"]], r, s


class Signer:
    """Holds `key` in the logic until it is closed."""

    def __init__(self, bus: Bus, key: ec.EllipticCurvePrivateKey, randomised: bool = True) -> None:
        self._key = key
        self._curve = CURVES[key.curve.name]
        self._extra = nonces.Generator() if randomised else bytes
        self._core = Core(bus)
        self._core.load("key", key.private_numbers().private_value)

    def close(self) -> None:
        self._core.erase()

    def sign(self, message: bytes, algorithm: hashes.HashAlgorithm) -> bytes:
        """The signature in DER."""
        hasher = hashes.Hash(algorithm)
        hasher.update(message)
        digest = hasher.finalize()
        secret, order = self._key.private_numbers().private_value, self._key.curve.group_order
        tries = nonces.candidates(secret, order, digest, algorithm.name, self._extra())
        for nonce in islice(tries, _NONCE_TRIES):
            outcome, r, s = self._core.sign(self._curve, nonces.leftmost(digest), nonce)
            if outcome != "bad_nonce":
                break
        if outcome != "done":
            raise DeviceError(f"the signer refused to sign: {outcome.replace('_', ' ')}")

        # A signature spoilt by a fault can give the key away, so none leaves unchecked.
        signature = utils.encode_dss_signature(r, s)
        try:
            self._key.public_key().verify(signature, digest, ec.ECDSA(utils.Prehashed(algorithm)))
        except InvalidSignature:
            raise DeviceError("the signer's result is wrong, and was discarded") from None
        return signature
