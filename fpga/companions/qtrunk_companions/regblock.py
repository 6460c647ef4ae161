"""Generates a companion's register block, its reference page and its layout from SystemRDL."""

import json
from collections.abc import Iterator
from pathlib import Path
from string import Template
from typing import Any

from peakrdl_markdown import MarkdownExporter
from peakrdl_regblock import RegblockExporter
from peakrdl_regblock.cpuif.passthrough import PassthroughCpuif
from peakrdl_regblock.udps import ALL_UDPS
from systemrdl.node import AddrmapNode, FieldNode, MemNode, RegfileNode, RegNode

from qtrunk_companions.design import COMMON
from qtrunk_fpga.register_map import load
from qtrunk_fpga.registers import enumerations


def _field(field: FieldNode) -> dict[str, Any]:
    encoding = field.get_property("encode")
    codes = {name: member.value for name, member in encoding.members.items()} if encoding else {}
    return {"low": field.low, "width": field.width, "codes": codes}


def _layout(parent: AddrmapNode | RegfileNode, prefix: str = "") -> dict[str, Any]:
    """Registers within register files have names like `table.row[2].length`."""
    layout: dict[str, Any] = {}
    for file in parent.children(unroll=True):
        if isinstance(file, RegfileNode):
            layout |= _layout(file, f"{prefix}{file.get_path_segment()}.")
    for node in parent.children():
        if isinstance(node, RegNode | MemNode):
            fields = [field for field in node.children() if isinstance(field, FieldNode)]
            layout[prefix + node.inst_name] = {
                "address": parent.absolute_address + node.raw_address_offset,
                "words": node.total_size // 4,
                "fields": {field.inst_name: _field(field) for field in fields},
            }
    return layout


def _table_words(top: AddrmapNode) -> Iterator[str]:
    """PeakRDL leaves an external register file to the RTL, which needs to know its words."""
    for node in top.descendants():
        if isinstance(node, RegNode) and isinstance(node.parent, RegfileNode) and node.external:
            name, fields = node.inst_name, node.fields()
            spare = 31 - fields[-1].high
            members = [(spare, "unused")] * bool(spare)
            members += [(field.width, field.inst_name) for field in reversed(fields)]
            if sum(width for width, _ in members) != 32:
                raise ValueError(f"{name} has a gap between its fields")
            body = " ".join(f"logic [{width - 1}:0] {member};" for width, member in members)
            yield f"  typedef struct packed {{{body}}} {name}_word_t;"
            constant = f"{name}_word".title().replace("_", "")
            yield f"  localparam int {constant} = {node.raw_address_offset // 4};"


def generate(description: Path, folder: Path) -> None:
    name = description.stem
    top = load(*ALL_UDPS, source=description)
    RegblockExporter().export(top, str(folder), cpuif_cls=PassthroughCpuif)
    MarkdownExporter().export(top, str(folder / "registers.md"))
    codes = [f"package {name}_codes_pkg;", *enumerations(top), *_table_words(top), "endpackage\n"]
    (folder / f"{name}_codes_pkg.sv").write_text("\n".join(codes))
    port = Template((COMMON / "port.sv.in").read_text())
    (folder / f"{name}_port.sv").write_text(port.substitute(name=name, NAME=name.upper()))
    (folder / "layout.json").write_text(json.dumps(_layout(top)))
