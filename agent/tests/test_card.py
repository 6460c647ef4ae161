"""An agent with the `fpga` engine, on a file in place of a card's window."""

import struct

from qtrunk_fpga import register_map
from qtrunk_fpga.vcu108 import registers

from .pair import refusal


def test_an_agent_starts_without_its_card_and_says_what_is_wrong_with_it(pair):
    window = pair.folder / "alice/window"
    pair.alice.tables["line"][0]["engine"] = {"kind": "fpga", "device": "window"}
    pair.start()
    with refusal("ENGINE", "no card at"):
        pair.alice.apply()

    content = bytearray(b"\xff" * 0x2000)
    window.write_bytes(content)
    with refusal("ENGINE", "all ones"):
        pair.alice.apply()

    content = bytearray(0x2000)
    shell, card = register_map.load(), registers.load()
    for block, name, value in (
        (shell, "magic", int.from_bytes(b"qtrk")),
        (card, "card_magic", int.from_bytes(b"v108")),
        (card, "layout", registers.layout(card)),
        (card, "life", 1),
    ):
        struct.pack_into("<I", content, block.get_child_by_name(name).absolute_address, value)
    window.write_bytes(content)
    with refusal("MODULE_MISSING"):
        pair.alice.apply()
