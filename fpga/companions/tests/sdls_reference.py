"""SDLS in software, on other people's ciphers and CRC, and random cases to compare the RTL on."""

import binascii
import os
from dataclasses import replace
from pathlib import Path

from Crypto.Cipher import Ascon
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from qtrunk_companions.sdls.design import KEY_BYTES, NONCE_BYTES, sdls
from qtrunk_companions.simulator import Simulator

GCM, ASCON = CIPHERS = ("aes-256-gcm", "ascon-aead128")
VECTORS = Path(folder) if (folder := os.environ.get("QTRUNK_VECTORS")) else None


def open_board(build, cipher, triplicated=False):
    """A board whose memories and triplicated registers a test can reach."""
    exposed = ("qt_sdls_rows.rows_q", "qt_sdls_copy.copy_q")
    return Simulator(replace(sdls(build, cipher, triplicated), exposed=exposed))


def seal(cipher, key, nonce, associated, text):
    if cipher == GCM:
        sealed = AESGCM(key).encrypt(nonce, text, associated)
        return sealed[:-16], sealed[-16:]
    ascon = Ascon.new(key, nonce=nonce)
    ascon.update(associated)
    return ascon.encrypt_and_digest(text)


def with_fecf(frame):
    return frame[:-2] + binascii.crc_hqx(frame[:-2], 0xFFFF).to_bytes(2)


def with_length(frame):
    """A TC frame whose header states its size."""
    return frame[:2] + (frame[2] >> 2 << 10 | len(frame) - 1).to_bytes(2) + frame[4:]


class Link:
    """One end of a link, from the document of an SA file."""

    def __init__(self, document):
        self.document, self.channel, self.sa = document, document["channel"], document["sa"]
        self.tm = document["type"] == "tm"
        secondary = self.channel.get("secondary_header_len", 0)
        self.head = 6 + secondary if self.tm else 5 + self.channel.get("segment_header", False)
        self.header = 2 + sum(self.sa[f"{name}_field_len"] for name in ("iv", "sn", "pad"))
        self.tail = 4 * self.channel.get("ocf", False) + 2 * self.channel["fecf"]
        size = self.channel["frame_len"] if self.tm else 1024
        self.room = size - self.head - self.header - self.sa["mac_len"] - self.tail

    def finish(self, frame):
        frame = frame if self.tm else with_length(frame)
        return with_fecf(frame) if self.channel["fecf"] else frame

    def plain(self, random, data_bytes=None):
        scid, vcid = self.channel["scid"], self.channel["vcid"]
        if not self.tm:
            size = random.randint(1, 40) if data_bytes is None else data_bytes
            start = (random.getrandbits(1) << 29 | scid << 16 | vcid << 10).to_bytes(4)
            return self.finish(start + random.randbytes(self.head - 4 + size + self.tail))
        start = (scid << 4 | vcid << 1 | self.channel["ocf"]).to_bytes(2) + random.randbytes(2)
        if secondary := self.head - 6:
            start += b"\x98\x00" + bytes([secondary - 1]) + random.randbytes(secondary - 1)
        else:
            start += b"\x18\x00"
        data = bytes(self.header) + random.randbytes(self.room) + bytes(self.sa["mac_len"])
        return self.finish(start + data + random.randbytes(self.tail))

    def mask(self):
        if "mask" in self.sa:
            return bytes.fromhex(self.sa["mask"])
        head = bytearray(self.head)
        if self.tm:
            head[1] = 0x0E
        else:
            head[2], head[5:] = 0xFC, b"\xff" * (self.head - 5)
        return bytes(head) + b"\xff\xff" + bytes(self.sa["iv_field_len"])

    def protect(self, plain, ahead=0, sn_ahead=None):
        """With the counters so far ahead of the first ones."""
        sa, end = self.sa, len(plain) - self.tail
        iv = (int(self.document["iv"], 16) + ahead).to_bytes(sa["iv_len"])
        header = sa["spi"].to_bytes(2) + iv[-sa["iv_field_len"] :]
        if sa["sn_field_len"]:
            sn = int(self.document["sn"], 16) + (ahead if sn_ahead is None else sn_ahead)
            header += sn.to_bytes(sa["sn_field_len"])
        header += bytes(sa["pad_field_len"])
        data = plain[self.head : end]
        if self.tm:
            data = data[self.header : -sa["mac_len"]]
        frame = plain[: self.head] + header + data + bytes(sa["mac_len"]) + plain[end:]
        frame = self.finish(frame)
        secret = data if sa["service"] == "authenticated-encryption" else b""
        covered = frame[: self.head + self.header + len(data) - len(secret)]
        mask = self.mask().ljust(len(covered), b"\xff")
        associated = bytes(a & b for a, b in zip(covered, mask, strict=False))
        text, tag = seal(sa.get("cipher", GCM), bytes.fromhex(sa["key"]), iv, associated, secret)
        return self.finish(covered + text + tag[: sa["mac_len"]] + plain[end:])


def usual(kind, cipher=GCM, channel=None, sa=None, **top):
    """The usual profile, with the standard mask, but for what is given."""
    iv_len = NONCE_BYTES[cipher][0]
    shape = {"frame_len": 80, "ocf": False} if kind == "tm" else {}
    return Link(
        {
            "type": kind,
            "channel": {"scid": 421, "vcid": 5, "fecf": True, **shape, **(channel or {})},
            "sa": {
                "spi": 0x0102,
                "service": "authenticated-encryption",
                **({} if cipher == GCM else {"cipher": cipher}),
                "key": bytes(range(7, 7 + KEY_BYTES[cipher])).hex(),
                **{"iv_len": iv_len, "iv_field_len": iv_len, "mac_len": 16},
                **{"sn_field_len": 0, "pad_field_len": 0, **(sa or {})},
            },
            "iv": (1).to_bytes(iv_len).hex(),
            **top,
        }
    )


def random_link(random, cipher):
    """Its counters are about to carry, out of their fields too."""

    def counter(size):
        low = random.randrange(size)
        return ((random.getrandbits(8 * (size - low) - 1) + 1 << 8 * low) - 1).to_bytes(size).hex()

    kind, flip = random.choice(["tc", "tm"]), lambda: random.random() < 0.5
    iv_len, sn_len = random.choice(NONCE_BYTES[cipher]), random.choice([0, 0, 1, 2, 4, 5, 8])
    channel = {"scid": random.randrange(1024), "fecf": flip()}
    if kind == "tm":
        channel |= {"vcid": random.randrange(8), "ocf": flip()}
        channel["secondary_header_len"] = random.choice([0, 0, 1, 64, random.randint(2, 63)])
        channel["frame_len"] = random.choice([2048, *(random.randint(121, 300) for _ in range(5))])
    else:
        channel |= {"vcid": random.randrange(64), "segment_header": flip()}
    sa = {
        "spi": random.randint(1, 0xFFFE),
        "service": random.choice(["authenticated-encryption", "authentication"]),
        "key": random.randbytes(KEY_BYTES[cipher]).hex(),
        "iv_len": iv_len,
        "iv_field_len": random.choice([iv_len, random.randint(1, iv_len)]),
        "sn_field_len": sn_len,
        "pad_field_len": random.randrange(3),
        "mac_len": random.randint(8, 16),
    }
    if flip():
        sa["mask"] = random.randbytes(random.randint(98, 124)).hex()
    return usual(
        kind, cipher, channel, sa, iv=counter(iv_len), sn=counter(sn_len) if sn_len else ""
    )
