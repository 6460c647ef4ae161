"""A board's upsets, on a file in place of its register window."""

import os
import struct

from qtrunk_fpga import register_map
from qtrunk_fpga.vcu108 import registers
from qtrunk_lab.ports import reserve_address
from qtrunk_lab.testing import wait_for

from .pair import LINK


def test_upsets_become_metrics_alarms_and_entries(pair):
    alice, shell, card = pair.alice, register_map.load(), registers.load()
    window = pair.enter_context((alice.folder / "window").open("wb"))
    window.truncate(0x2000)

    def write(block, name, value):
        register = next(r for r in block.registers(unroll=True) if r.inst_name == name)
        os.pwrite(window.fileno(), struct.pack("<I", value), register.absolute_address)

    write(shell, "magic", int.from_bytes(b"qtrk"))
    write(card, "card_magic", int.from_bytes(b"v108"))
    write(card, "layout", registers.layout(card))
    write(card, "life", 1)
    alice.tables["line"][0].update(engine={"kind": "fpga", "device": "window"}, link={"id": LINK})
    alice.tables["metrics"] = {"listen": reserve_address(pair), "clients": ["controller"]}
    alice.start()

    def samples(name):
        lines = alice.scrape(pair.controller).splitlines()
        return [line.split()[-1] for line in lines if line.startswith(f"qtrunk_agent_{name}")]

    assert samples("key_table_upsets_total") == ["0"] * 3
    # A file gives this for every counter.
    write(shell, "counter_value", 2)
    wait_for(lambda: samples("key_table_upsets_total"), lambda values: values == ["2"] * 3)
    wait_for(alice.log, lambda log: "ALARM illegal_state" in log)
    alice.process.stop()
    reasons = {a["alarm"]: a["reason"] for a in alice.audit("--kind=alarm") if a["raised"]}
    for alarm in ("upset_corrected", "upset_uncorrectable", "illegal_state"):
        assert reasons[alarm].endswith(": 2 in all")
