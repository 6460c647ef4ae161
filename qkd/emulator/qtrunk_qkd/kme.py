"""What the KMEs do for their SAEs, apart from HTTP. One object serves all nodes."""

import base64
import os
import secrets
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass

from qtrunk_qkd.network import KEY_BITS, Network, Pool
from qtrunk_qkd.quirks import Quirks

MAX_KEYS_PER_REQUEST = 1024
MIN_KEY_BITS = 64
MAX_KEY_BITS = 1024
MAX_UNCOLLECTED_KEYS = 65_536  # beyond this, the oldest are dropped

Keys = list[tuple[str, str]]  # each key's ID, and its bytes in base64


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(slots=True)
class _FarCopy:
    master: str
    slave: str
    key: str
    drawn_at: float


def kme_id(node: str) -> str:
    return f"kme-{node}"


def _new_key(bits: int) -> str:
    return base64.b64encode(os.urandom(bits // 8)).decode()


class KeyManager:
    def __init__(self, network: Network, quirks: Quirks) -> None:
        self._network = network
        self._quirks = quirks
        self._default_bits = quirks.fixed_size or KEY_BITS
        self._uncollected: OrderedDict[str, _FarCopy] = OrderedDict()
        self._last_batch: dict[tuple[str, str], Keys] = {}  # only for quirks

    def status(self, master: str, slave: str) -> dict[str, str | int]:
        pool = self._pool(master, slave)
        counts = {
            "key_size": self._default_bits,
            "stored_key_count": pool.level_bits() // self._default_bits,
            "max_key_count": pool.capacity_bits // self._default_bits,
            "max_key_per_request": 1 if self._quirks.one_key_per_request else MAX_KEYS_PER_REQUEST,
            "max_key_size": self._quirks.fixed_size or MAX_KEY_BITS,
            "min_key_size": self._quirks.fixed_size or MIN_KEY_BITS,
            "max_SAE_ID_count": 0,
        }
        if self._quirks.status == "zeros":
            counts = dict.fromkeys(counts, 0)
        elif self._quirks.status == "overfull":
            counts["stored_key_count"] += counts["max_key_count"] + 1
        return {
            "source_KME_ID": kme_id(self._network.node_of[master]),
            "target_KME_ID": kme_id(self._network.node_of[slave]),
            "master_SAE_ID": master,
            "slave_SAE_ID": slave,
            **counts,
        }

    def draw(self, master: str, slave: str, number: int, size: int | None) -> Keys:
        pool = self._pool(master, slave)
        self._check_number(number)
        bits = self._key_bits(size)
        stored = pool.level_bits() // bits
        if stored < number:
            if self._quirks.short_pool != "fewer":
                message = f"the pool holds {stored} keys of {bits} bits, not {number}"
                raise Refusal(int(self._quirks.short_pool), message)
            number = stored
        pool.take(number * bits)

        keys = [(self._new_id(), _new_key(bits)) for _ in range(number)]
        if keys and (self._quirks.repeat or self._quirks.wipe_uncollected):
            self._disturb(master, slave, keys)
        now = self._network.clock()
        for key_id, key in keys:
            far_key = _new_key(bits) if self._quirks.different_keys else key
            self._uncollected[key_id] = _FarCopy(master, slave, far_key, now)
        self._forget_old(now)
        return keys

    def collect(self, slave: str, master: str, key_ids: Sequence[str]) -> Keys:
        """Delivers all of the keys, or none."""
        self._pool(slave, master)
        self._check_number(len(key_ids))
        now = self._network.clock()
        self._forget_old(now)
        if self._quirks.key_ids is None:
            key_ids = [key_id.lower() for key_id in key_ids]  # a UUID has no letter case
        copies = [self._uncollected.get(key_id) for key_id in dict.fromkeys(key_ids)]
        if any(copy and copy.slave != slave for copy in copies):
            raise Refusal(401, "the caller was not named as the slave of these keys")
        arrived = [
            copy.key
            for copy in copies
            if copy and copy.master == master and now >= copy.drawn_at + self._quirks.far_delay
        ]
        if len(arrived) < len(key_ids):
            message = "one or more keys specified are not found on KME"
            raise Refusal(self._quirks.missing_status, message)
        for key_id in key_ids:
            del self._uncollected[key_id]
        return list(zip(key_ids, arrived, strict=True))

    def _pool(self, caller: str, peer: str) -> Pool:
        node, far_node = self._network.node_of[caller], self._network.node_of.get(peer)
        if far_node is None:
            raise Refusal(400, f"the SAE {peer[:100]!r} is not known")
        if far_node == node:
            raise Refusal(400, f"the SAE {peer!r} is at this KME; the path names the peer")
        return self._network.pool(node, far_node)

    def _check_number(self, number: int) -> None:
        most = 1 if self._quirks.one_key_per_request else MAX_KEYS_PER_REQUEST
        if not 1 <= number <= most:
            raise Refusal(400, f"the number of keys shall be from 1 to {most}")

    def _key_bits(self, size: int | None) -> int:
        if size is None or self._quirks.fixed_size:
            return self._default_bits
        if size % 8:
            raise Refusal(400, "size shall be a multiple of 8")
        if not MIN_KEY_BITS <= size <= MAX_KEY_BITS:
            raise Refusal(400, f"size shall be from {MIN_KEY_BITS} to {MAX_KEY_BITS}")
        return size

    def _new_id(self) -> str:
        if self._quirks.key_ids == "opaque":
            return f"Key {secrets.token_urlsafe(12)}/+&="
        # A version 4 UUID. Through the uuid module, it would take most of a key's time.
        x = os.urandom(15).hex()
        key_id = f"{x[:8]}-{x[8:12]}-4{x[12:15]}-8{x[15:18]}-{x[18:]}"
        return key_id.upper() if self._quirks.key_ids == "upper" else key_id

    def _disturb(self, master: str, slave: str, keys: Keys) -> None:
        """Applies the quirks by which one batch affects the next."""
        last = self._last_batch.pop((master, slave), [])
        if self._quirks.wipe_uncollected:
            for key_id, _ in last:
                self._uncollected.pop(key_id, None)
        if last and self._quirks.repeat == "id":
            keys[-1] = (last[0][0], keys[-1][1])
        elif last and self._quirks.repeat == "key":
            keys[-1] = (keys[-1][0], last[0][1])
        else:
            self._last_batch[master, slave] = keys

    def _forget_old(self, now: float) -> None:
        while self._uncollected and (
            len(self._uncollected) > MAX_UNCOLLECTED_KEYS
            or now >= next(iter(self._uncollected.values())).drawn_at + self._quirks.far_expiry
        ):
            self._uncollected.popitem(last=False)
