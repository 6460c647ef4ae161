"""Drivers for the three builds of the SDLS design."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from qtrunk.errors import QtrunkError
from qtrunk_companions.bus import Bus, DeviceError, Packet, Registers
from qtrunk_companions.sdls.association import Association, Counters, Direction
from qtrunk_companions.sdls.design import DESIGNS, KEY_BYTES, Build, Cipher

MAX_SECTION_BYTES = 2**32 - 1

# Bits of tuser on the way in: see qt_sdls_pkg.
_DECRYPTS, _TELEMETRY, _KEY = 1, 2, 16


class Refused(QtrunkError):
    def __init__(self, verdict: str) -> None:
        super().__init__(f"the message was refused: {verdict}")
        self.verdict = verdict


class Outcome(NamedTuple):
    verdict: str
    frame: bytes  # empty unless the verdict is ok or clear


class _Device:
    """What the builds share: finding out which one this is, and the keys."""

    def __init__(self, bus: Bus, *builds: Build) -> None:
        self._bus = bus
        self._registers = Registers(bus, DESIGNS[0])
        build = self._registers.read("build")
        if (kind := get_args(Build)[build["kind"]]) not in builds:
            raise DeviceError(f"this driver is not for the {kind} build")
        self.cipher: Cipher = get_args(Cipher)[build["cipher"]]
        self.keys, self.associations = build["keys"], build["associations"]
        codes = self._registers.codes("latest", "verdict")
        self._verdicts = {code: name.replace("_", "-") for name, code in codes.items()}

    def _check_id(self, key_id: int) -> int:
        if not 0 <= key_id < self.keys:
            raise QtrunkError(f"key IDs go from 0 to {self.keys - 1}, so there is no {key_id}")
        return key_id

    def install_key(self, key: bytes, key_id: int = 0) -> None:
        if len(key) != KEY_BYTES[self.cipher]:
            raise QtrunkError(f"a key for {self.cipher} has {KEY_BYTES[self.cipher]} bytes")
        self._registers.write("key_erase", id=self._check_id(key_id), refill=True)
        self._registers.write_bytes("key_data", key)

    def erase_key(self, key_id: int = 0) -> None:
        """Returns when nothing of the key is left in the logic."""
        self._registers.write("key_erase", id=self._check_id(key_id))
        self._registers.wait("key_status", erasing=False)

    def usable_keys(self) -> set[int]:
        usable = self._registers.read("key_status")["usable"]
        return {key_id for key_id in range(self.keys) if usable >> key_id & 1}

    def corrected_upsets(self) -> int:
        return self._registers.read("key_status")["corrected"]

    def _receive(self) -> Packet:
        if (packet := self._bus.receive()) is None:
            raise DeviceError("the SDLS design has stopped")
        return packet


class Coprocessor(_Device):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, "coprocessor", "key-manager")

    def encrypt(
        self, nonce: bytes, associated: bytes, text: bytes, key_id: int = 0
    ) -> tuple[bytes, bytes]:
        """The ciphertext and the tag."""
        return self._run(self._check_id(key_id) * _KEY, nonce, associated, text)

    def decrypt(
        self, nonce: bytes, associated: bytes, text: bytes, tag: bytes, key_id: int = 0
    ) -> bytes:
        """The text streams out before the tag is checked, so it is held back here."""
        return self._run(self._check_id(key_id) * _KEY | _DECRYPTS, nonce, associated, text, tag)[0]

    def _run(self, user: int, *packets: bytes) -> tuple[bytes, bytes]:
        if max(map(len, packets)) > MAX_SECTION_BYTES:
            raise QtrunkError("a message must be smaller than 4 GiB")
        for packet in packets:
            self._bus.send(packet, user)
        text, end = self._receive(), self._receive()
        if (verdict := self._verdicts[end.user]) != "ok":
            raise Refused(verdict)
        return text.data, end.data


class FrameProcessor(_Device):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, "frames")

    def _row(self, index: int) -> str:
        if not 0 <= index < self.associations:
            raise QtrunkError(f"associations go from 0 to {self.associations - 1}")
        return f"sas.sa[{index}]."

    def start(
        self, index: int, association: Association, direction: Direction, key_id: int
    ) -> None:
        """Makes an association serve one direction under a key that is installed apart."""
        row, channel, sa = self._row(index), association.channel, association.sa
        if sa.cipher != self.cipher:
            raise QtrunkError(f"this build has {self.cipher}, not {sa.cipher}")
        counters, write = association.counters(direction), self._registers.write
        self.stop(index)
        write(
            row + "shape",
            frame_bytes=channel.frame_len or 0,
            secondary_bytes=channel.secondary_header_len,
            mac_bytes=sa.mac_len,
            key=self._check_id(key_id),
        )
        write(
            row + "security",
            spi=sa.spi,
            encrypts=sa.encrypts,
            long_iv=sa.iv_len == 16,
            iv_field_bytes=sa.iv_field_len,
            sn_field_bytes=sa.sn_field_len,
            pad_field_bytes=sa.pad_field_len,
        )
        write(row + "window", frames=association.window)
        self._registers.write_bytes(row + "iv", counters.iv.to_bytes(16, "little"))
        self._registers.write_bytes(row + "sn", counters.sn.to_bytes(8, "little"))
        self._registers.write_bytes(row + "mask", association.mask)
        write(
            row + "channel",
            enabled=True,
            receives=direction == "unprotect",
            telemetry=association.type == "tm",
            spacecraft=channel.scid,
            virtual_channel=channel.vcid,
            segment_header=channel.segment_header,
            one_map=channel.map is not None,
            map=channel.map or 0,
            ocf=channel.ocf,
            fecf=channel.fecf,
            ignores_fecf=not channel.check_fecf,
        )

    def stop(self, index: int) -> None:
        self._registers.write(self._row(index) + "channel", enabled=False)

    def counters(self, index: int) -> Counters:
        """The next values. They take several reads, so no frame may be under way."""
        iv = self._registers.read_bytes(self._row(index) + "iv", 4)
        sn = self._registers.read_bytes(self._row(index) + "sn", 2)
        return Counters(int.from_bytes(iv, "little"), int.from_bytes(sn, "little"))

    def process(self, frames: Sequence[bytes], kind: str, direction: Direction) -> list[Outcome]:
        """`kind` is tc or tm. The logic finds each frame's association."""
        user = _TELEMETRY * (kind == "tm") | _DECRYPTS * (direction == "unprotect")
        for frame in frames:
            self._bus.send(frame, user)
        packets = (self._receive() for _ in frames)
        return [Outcome(self._verdicts[packet.user], packet.data) for packet in packets]
