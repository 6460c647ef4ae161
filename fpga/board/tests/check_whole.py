"""The whole board: the real driver on its bus, and real frames on its ports."""

import hashlib
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import cocotb
from card import ALL_PORTS, PORTS, Card, cycles, until
from icap import BLANK, bitstream

from qtrunk.library import Bundle, Manifest, Target
from qtrunk.library.manifest import Artifact
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.vcu108 import image

OLD, NEW = 0xA0A0A0A0, 0xB1B1B1B1


def build(folder, identity):
    """`xor` under another identity, for the stamp that test_benches.py gives the top."""
    packed = image.pack(
        image.Bitstreams(
            partial=bitstream(slot, identity, frame_words=600),
            clearing=bitstream(slot, identity, clearing=True),
            blank_clearing=bitstream(slot, BLANK, clearing=True),
        )
        for slot in (0, 1)
    )
    manifest = Manifest(
        format=1,
        name="xor",
        version=1,
        identity=identity,
        target=Target(board="vcu108", shell="00000000000051a7"),
        image=Artifact(
            file=image.FILE, bytes=len(packed), sha256=hashlib.sha256(packed).hexdigest()
        ),
        ciphers=Module.read(MODULES / "xor").description.ciphers,
    )
    Bundle(manifest.encode(), b"", packed).write(folder)
    return folder


async def serve(card, stream, dies):
    """The board's end of agent/shell/src/socket.rs, until the driver leaves or `dies()`."""
    while count := stream.read(4):
        values, finished = [], 1
        request = stream.read(4 * int.from_bytes(count, "little"))
        for kind, address, value, mask in struct.iter_unpack("<4I", request):
            if dies():
                return
            if kind == 0:
                await card.access(address, value)
            elif kind == 1:
                values.append(await card.access(address))
            else:
                for _ in range(2000):
                    if await card.access(address) & mask == value:
                        break
                else:
                    finished = 0
                    break
        stream.write(struct.pack(f"<{len(values) + 2}I", len(values) + 1, *values, finished))
        stream.flush()


async def selftest(card, folder, identity, *options, dies=lambda: False):
    """Returns the command's status and output, and what the configuration engine did."""
    card.icap.events, card.icap.words = [], 0
    with socket.socket(socket.AF_UNIX) as listener:
        (folder / "bus").unlink(missing_ok=True)
        listener.bind(str(folder / "bus"))
        listener.listen()
        listener.settimeout(300)
        command = [sys.executable, "-m", "qtrunk", "board", "selftest", folder / "bus"]
        command += [build(folder / "module", identity), "--state-dir", folder / "state"]
        command += ["--frames=20", "--wait=600", *options]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            with listener.accept()[0] as connection, connection.makefile("rwb") as stream:
                await serve(card, stream, dies)
            output = process.communicate()[0]
    return process.returncode, output, card.icap.events


@cocotb.test
async def the_self_test_passes_with_empty_cages_and_later_loads_clear_the_right_module(dut):
    card = await Card(dut).start()
    dut.qsfp_present_n.value, dut.qsfp_rx_p.value, dut.fmc_rx_p.value = 1, 0, 0
    await cycles(20)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        status, output, events = await selftest(card, folder, OLD)
        assert status == 0, output
        assert "no signal; the cage is empty" in output
        assert output.endswith("Passed: shell 00000000000051a7 on vcu108\n")
        assert events == [
            (*it, slot, who) for slot in (0, 1) for *it, who in (("clear", BLANK), ("start", OLD))
        ]
        assert await card.read("loopback", "on") == 0

        dut.qsfp_rx_p.value = 0xF
        await until(lambda: dut.leds.value[1])

        # Each driver dies: in the middle of a partial bitstream, then twice before the verdict.
        def has_started():
            return card.icap.events and card.icap.events[-1][0] == "start"

        for identity, dies, expected in (
            (NEW, lambda: card.icap.words > 100, [("clear", 0, OLD)]),
            (NEW, has_started, ["abort", ("clear", 0, OLD), ("start", 0, NEW)]),
            (OLD, has_started, ["abort", ("clear", 0, NEW), ("start", 0, OLD)]),
        ):
            status, output, events = await selftest(card, folder, identity, "--external", dies=dies)
            await cycles(40)
            assert (status, events) == (1, expected), output
        assert dut.u_slot_0.identity.value == OLD


async def secure(card):
    """Puts a key into slot 1, which the bench fills directly."""
    card.dut.u_slot_1.identity.value = OLD
    while await card.read("protection", "erasing"):
        await cycles(200)
    for action in ("test", "commission"):
        await card.write("slot_command", action=action, slot=1)
        await cycles(30)
    for direction in ("receive", "transmit"):
        for word in range(8):
            await card.write("key_data", word=0x1234567 * (word + 1))
        await card.write("key_command", action="install", direction=direction, slot=1)
        await cycles(30)
    await card.write("key_lifetime", ticks=10**6)
    await card.write("key_command", action="send")
    await cycles(30)
    assert await card.read("key_status", "sending")


class Traffic:
    def __init__(self, card):
        self.ends = [card.mac(port).u_far_end for port in range(PORTS)]

    def counts(self, name):
        return [int(getattr(end, name).value) for end in self.ends]

    async def offer(self, frames, size):
        """Returns how many each port got back."""
        before = self.counts("good")
        for end in self.ends:
            end.frame_bytes.value, end.wanted.value = size, int(end.offered.value) + frames
        await cycles(2)
        await until(lambda: self.counts("offered") == self.counts("wanted"), 100_000, step=100)
        good = None
        while good != (good := self.counts("good")):
            await cycles(2500)
        return [now - then for now, then in zip(good, before, strict=True)]


@cocotb.test
@cocotb.parametrize(ppm=[-100, 100])
async def ten_full_ports_lose_nothing(dut, ppm):
    card = await Card(dut, fmc=ppm, qsfp=-ppm).start()
    await secure(card)
    traffic = Traffic(card)
    assert await traffic.offer(400, size=61) == [400] * PORTS
    assert await traffic.offer(60, size=0) == [60] * PORTS
    assert await traffic.offer(2, size=9596) == [2] * PORTS
    assert traffic.counts("bad") == traffic.counts("spoilt") == [0] * PORTS


@cocotb.test
async def traffic_comes_back_under_the_same_key_after_cables_were_pulled(dut):
    card = await Card(dut).start()
    await secure(card)
    traffic = Traffic(card)

    offering = cocotb.start_soon(traffic.offer(20, size=0))
    await cycles(700)
    dut.fmc_rx_p.value = ALL_PORTS ^ 1 << 4
    got = await offering
    assert got.pop(4) < 20 and got == [20] * (PORTS - 1)

    offering = cocotb.start_soon(traffic.offer(20, size=0))
    await cycles(700)
    dut.qsfp_rx_p.value = 0
    assert max(await offering) < 20
    assert await card.read("cell_levels", "to_send") == 0, "cells wait for a line that is down"

    dut.qsfp_rx_p.value, dut.fmc_rx_p.value = 0xF, ALL_PORTS
    await until(card.links_up)
    assert await traffic.offer(5, size=0) == [5] * PORTS
    assert traffic.counts("bad") == [0] * PORTS

    await card.write("carrier", mode="while_sending")
    await cycles(10)
    assert dut.fmc_tx_p.value == ALL_PORTS
    await card.write("key_command", action="zeroize")
    await cycles(20)
    assert dut.fmc_tx_p.value == 0
