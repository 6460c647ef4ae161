"""A host and a disk on the two sides of the simulated bridge."""

from collections.abc import Sequence

from qtrunk_companions.bus import DeviceError, Packet, Registers
from qtrunk_companions.simulator import Simulator
from qtrunk_companions.xts import frames
from qtrunk_companions.xts.design import XTS
from qtrunk_companions.xts.frames import ACTIVATE, BUSY, DATA, READY, SECTOR_BYTES, Opcodes

HOST, DISK = 0, 1  # streams
BROKEN, RESET = 1, 2  # in a packet's user

_PATIENCE = 300  # cycles


def pieces(data: bytes, size: int = frames.MAX_DATA_BYTES) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


class Rig:
    """Each side answers in the cycle after a frame has reached it."""

    def __init__(self, board: Simulator) -> None:
        self.board = board
        self.registers = Registers(board, XTS)
        self.words = 0  # sent so far: the cycles that a plain cable would have taken

    def erase(self) -> None:
        self.registers.write("command", erase=1)
        self.registers.wait("status", key="empty")

    def load(self, key: bytes) -> None:
        self.erase()
        self.registers.write_bytes("key", key)
        self.registers.wait("status", 1000, key="ready")

    def send(self, side: int, frame: bytes, user: int = 0) -> None:
        self.words += len(frame) // 4
        self.board.send(frame, user, side)

    def receive(self, side: int) -> Packet:
        packet = self.board.receive(side, patience=_PATIENCE)
        if packet is None or packet.user:
            raise DeviceError(f"side {side} expected a whole frame, and got {packet}")
        return packet

    def drain(self) -> list[Packet]:
        return list(iter(lambda: self.board.receive(HOST, DISK, patience=_PATIENCE), None))

    def cross(self, side: int, *sent: bytes) -> None:
        """Sends frames that must arrive as they are."""
        for frame in sent:
            self.send(side, frame)
        if (arrived := tuple(self.receive(1 - side).data for _ in sent)) != sent:
            raise DeviceError(f"{sent} arrived as {arrived}")

    def _payload(self, side: int) -> bytes:
        frame = self.receive(side).data
        if frame[:4] != DATA or not 0 < len(frame) - 4 <= frames.MAX_DATA_BYTES:
            raise DeviceError(f"side {side} expected data, and got {frame.hex()}")
        return frame[4:]

    def to_disk(self, parts: Sequence[bytes], invited: bool = False, pio: bool = False) -> bytes:
        """The data phase of a write. Gives what the disk got."""
        got = []
        for n, part in enumerate(parts):
            if n or not invited:
                self.cross(DISK, frames.pio_setup(True, len(part), BUSY) if pio else ACTIVATE)
            self.send(HOST, DATA + part)
            got.append(self._payload(DISK))
        return b"".join(got)

    def to_host(self, parts: Sequence[bytes], before: bytes = b"", after: bytes = b"") -> bytes:
        """The data phase of a DMA read, back to back with the frames around it."""
        for frame in filter(None, [before, *(DATA + part for part in parts), after]):
            self.send(DISK, frame)
        self._expect(before)
        got, missing = [], sum(map(len, parts))
        while missing > 0:
            got.append(self._payload(HOST))
            missing -= len(got[-1])
        self._expect(after)
        return b"".join(got)

    def _expect(self, frame: bytes) -> None:
        if frame and (arrived := self.receive(HOST).data) != frame:
            raise DeviceError(f"{frame.hex()} arrived as {arrived.hex()}")

    def write(self, way: Opcodes, sector: int, parts: Sequence[bytes]) -> bytes:
        size, queued = sum(map(len, parts)), way.protocol == "queued"
        self.cross(HOST, frames.sector_command(way, True, sector, size // SECTOR_BYTES))
        if queued:
            self.cross(DISK, frames.status(), frames.dma_setup(0, True, size, activates=True))
        stored = self.to_disk(parts, invited=queued, pio=way.protocol == "pio")
        self.cross(DISK, frames.device_bits(1) if queued else frames.status())
        return stored

    def read(self, way: Opcodes, sector: int, parts: Sequence[bytes]) -> bytes:
        size = sum(map(len, parts))
        self.cross(HOST, frames.sector_command(way, False, sector, size // SECTOR_BYTES))
        if way.protocol == "dma":
            return self.to_host(parts, after=frames.status())
        if way.protocol == "queued":
            self.cross(DISK, frames.status())
            return self.to_host(parts, frames.dma_setup(0, False, size), frames.device_bits(1))
        endings = [BUSY] * (len(parts) - 1) + [READY]
        return b"".join(
            self.to_host([part], frames.pio_setup(False, len(part), ending))
            for part, ending in zip(parts, endings, strict=True)
        )
