"""The built-in generator and checker, and the shell under the load that they can bring."""

import random

import cocotb
from line_format import PORTS, audit, by_port, generated, pack
from shell import Shell, frame
from streams import CLIENT_PS, CORE_PS, check

VERDICTS = ("good_frames", "lost_frames", "corrupt_frames", "reordered_frames")
EVERY_PORT = 2**PORTS - 1


def serials(port, frames):
    numbers = [int.from_bytes(data[16:20]) for data in frames]
    assert frames == [generated(port, len(f), n) for f, n in zip(frames, numbers, strict=True)]
    return numbers


async def generate(shell, ports, size, cycles):
    await shell.registers.write("generator", frame_bytes=size)
    await shell.registers.write("generator", frame_bytes=size, ports=ports)
    await shell.cycles(cycles)
    await shell.registers.write("generator", frame_bytes=size)


@check()
async def ten_ports_at_line_rate_lose_nothing(dut):
    shell = await Shell.start(dut, "aes-gcm")
    for number, size in enumerate((60, 61, 0)):
        key = await shell.start_sending(number)
        await generate(shell, EVERY_PORT, size, 1500)
        sent = by_port(audit(await shell.transmit(), [key]))
        assert len(sent) == PORTS
        for port, frames in sent.items():
            assert serials(port, frames) == list(range(len(frames)))
            sizes = set(map(len, frames))
            assert sizes == {size} if size else len(sizes) > 2 and sizes <= set(range(60, 1519))
            # Each frame also takes the time of its FCS, preamble and gap.
            wire_bytes = sum(len(data) + 24 for data in frames)
            assert abs(wire_bytes - 8 * 1500 * CORE_PS / CLIENT_PS) < max(sizes) + 24 + 60


@check()
async def overload_is_shared_fairly_and_spares_a_light_port(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending()
    light = [(0, frame(100)) for _ in range(20)]
    shell.line_out.hold()
    await shell.registers.write("generator", frame_bytes=1000)
    await shell.registers.write("generator", frame_bytes=1000, ports=EVERY_PORT - 1)
    await shell.cycles(9500)
    # Every buffer is full now. The line takes half of what the ports bring.
    shell.line_out.pace(0.75)
    for entry in light:
        shell.offer([entry])
        await shell.cycles(200)
    await shell.registers.write("generator", frame_bytes=1000)
    shell.line_out.pace(0)

    sent = by_port(audit(await shell.transmit(), [key]))
    assert sent.pop(0) == [data for _, data in light]
    shares = [len(frames) for frames in sent.values()]
    assert len(shares) == PORTS - 1 and max(shares) - min(shares) <= 2
    for port, frames in sent.items():
        numbers = serials(port, frames)
        counts = await shell.counted("in_frames", "in_dropped_overflow", port=port)
        assert numbers == sorted(set(numbers)) and counts["in_frames"] == len(frames)
        assert numbers[-1] + 1 - len(frames) <= counts["in_dropped_overflow"]
        assert abs(sum(counts.values()) - 13_500 * 8 * CORE_PS / CLIENT_PS / 1024) < 2


@check()
async def the_generator_needs_a_key_and_pauses_between_bursts(dut):
    shell = await Shell.start(dut, "xor")
    await shell.registers.write("generator_burst", cycles=100, pause_ticks=5)
    await shell.registers.write("generator", frame_bytes=60)
    await shell.registers.write("generator", frame_bytes=60, ports=1 << 8)
    await shell.tick(5)
    await shell.settle()
    assert await shell.counted("in_frames", port=8) == {}
    key, cells, totals = await shell.start_sending(), [], []
    for ticks in (4, 1, 4, 1):
        await shell.tick(ticks)
        cells += await shell.transmit()
        totals.append(len(audit(cells, [key])))
    assert totals[0] == 0 and 4 <= totals[1] == totals[2] <= 6 and 8 <= totals[3] <= 12


@check()
async def the_generator_takes_a_port_and_gives_it_back_between_frames(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending()
    shell.clients_in[4].pace(0.3)
    own = [frame(random.randint(14, 200)) for _ in range(120)]

    async def client():
        for data in own:
            shell.clients_in[4].put(data)
            await shell.clients_in[4].wait()

    sending = cocotb.start_soon(client())
    while not sending.done():
        await generate(shell, 1 << 4, 200, random.randint(1, 200))
        await shell.cycles(random.randint(1, 200))
    sent = [data for _, data in audit(await shell.transmit(), [key])]
    assert serials(4, [data for data in sent if data not in own])
    assert any(data in own for data in sent)
    assert await shell.counted("in_dropped_size", "in_dropped_damaged", port=4) == {}


async def checking(dut):
    shell = await Shell.start(dut, "xor")
    key, pns = await shell.install("receive", 0), iter(range(1, 10_000))

    def send(frames):
        shell.line_in.put(*(key.seal(next(pns), clear) for clear in pack(frames)))

    async def verdicts(frames):
        send(frames)
        await shell.settle()
        return tuple(map((await shell.counted(*VERDICTS)).get, VERDICTS, (0, 0, 0, 0)))

    return shell, send, verdicts


@check()
async def the_checker_tells_good_lost_corrupt_and_reordered_frames_apart(dut):
    shell, _, verdicts = await checking(dut)
    await shell.registers.write("generator", ports=EVERY_PORT - 1)
    shell.clients_out[1].pace(0.4)

    def numbered(port, *numbers):
        return [(port, generated(port, random.randint(60, 130), n)) for n in numbers]

    assert await verdicts([*numbered(0, 5, 3), (0, frame(60))]) == (0, 0, 0, 0)
    every = [entry for port in range(1, PORTS) for entry in numbered(port, *range(70, 80))]
    assert await verdicts(every) == (90, 0, 0, 0)
    assert await verdicts(numbered(1, 83, 82, 83, 84)) == (2, 3, 0, 2)
    assert await verdicts(numbered(1, 0, 1, 2**31, 2**32 - 1, 0, 1)) == (6, 2**32 - 4, 0, 0)
    # The 64-bit counter carries into its high word.
    assert await verdicts(numbered(2, 90)) == (1, 10, 0, 0)

    good = generated(3, 77, 80)
    wrong = [good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(77)]
    wrong += [good[:76], good[:14], good + b"\0", generated(4, 77, 80), generated(3, 59, 80)]
    assert await verdicts([(3, data) for data in (*wrong, good)]) == (1, 0, len(wrong), 0)


@check()
async def the_checker_does_not_blame_a_frame_that_it_joined_halfway(dut):
    shell, send, verdicts = await checking(dut)
    send([(6, generated(6, 1500, serial)) for serial in (1, 2)])
    await shell.cycles(200)
    await shell.registers.write("generator", ports=1 << 6)
    good, *faults = await verdicts([])
    assert good >= 1 and faults == [0, 0, 0]
