"""The RTL, the cpu engine and the Python model read the same cells in the same way."""

import json
import random
import subprocess

from line_format import Key, Receiver, by_port
from payloads import random_cells, rules, with_line_faults
from shell import Shell
from streams import check

from qtrunk_fpga.paths import ROOT


def cpu_engine(steps):
    """The frames by port and the counts, for keys to install and cells to receive."""
    lines = [
        f"key {step.number} {step.cipher} {step.secret.hex()}\n"
        if isinstance(step, Key)
        else f"cell {step.hex()}\n"
        for step in steps
    ]
    probe = ROOT / "target/release/cell-probe"
    report = json.loads(subprocess.check_output([probe], input="".join(lines), text=True))
    frames = [(port, bytes.fromhex(data)) for port, data in report["frames"]]
    return by_port(frames), {name: count for name, count in report["counters"].items() if count}


@check()
async def the_cpu_engine_keeps_each_rule_for_records(_):
    key = Key("aes-256-gcm", random.randbytes(32), 0)
    for name, payloads, frames, counts in rules():
        cells = [key.seal(pn, clear) for pn, clear in enumerate(payloads, 1) if clear]
        expected = by_port(frames), {**counts, "accepted_cells": len(cells)}
        assert cpu_engine([key, *cells]) == expected, name


@check()
async def all_three_agree_on_random_cells_under_changing_keys(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    model, steps, cells = Receiver(), [], []
    for cipher in random.sample(("xor", "aes-128-gcm", "aes-192-gcm", "aes-256-gcm") * 2, 8):
        number = random.choice(list({0, 1, 2, 3} - {key.number for key in model.keys}))
        key = await shell.install("receive", number, int(cipher != "xor"), cipher)
        # The key before has cells still to come, and some of them come too late.
        late, cells = cells, with_line_faults(random_cells(key, 130, random.randint(0, 3)), 0.1)
        line, cells = [*late[:10], *cells[:5], *late[10:], *cells[5:-20]], cells[-20:]
        model.keys.append(key)
        model.receive(*line)
        steps += [key, *line]
        shell.line_in.put(*line)
        await shell.settle()

    assert len(model.counts) == 9 and len(model.frames) > 500
    expected = by_port(model.frames), dict(model.counts)
    assert cpu_engine(steps) == expected
    delivered, counts = await shell.receive()
    assert delivered == expected[0]
    # A forged cell whose key is retired while it is inside the module has both faults.
    for tally in (counts, expected[1]):
        tally["cells_dropped_no_key"] += tally.pop("cells_dropped_bad_tag")
    assert counts == expected[1]
