"""Reads the register description. Run as a program, it prints the driver's constants as Rust."""

from collections.abc import Iterator
from pathlib import Path

from systemrdl.compiler import RDLCompiler
from systemrdl.node import AddrmapNode, RegNode
from systemrdl.udp import UDPDefinition

from qtrunk_fpga.shell import REGISTER_DESCRIPTION


def load(*properties: type[UDPDefinition], source: Path = REGISTER_DESCRIPTION) -> AddrmapNode:
    compiler = RDLCompiler()
    for definition in properties:
        compiler.register_udp(definition)
    compiler.compile_file(str(source))
    return compiler.elaborate().top


def encodings(top: AddrmapNode) -> dict[str, tuple[int, dict[str, int]]]:
    """The width and the codes of each enumeration that a field uses."""
    found = {}
    for register in top.registers():
        for field in register.fields():
            if encoding := field.get_property("encode"):
                codes = {name: member.value for name, member in encoding.members.items()}
                found[encoding.type_name] = (field.width, codes)
    return found


def rust_register(register: RegNode) -> Iterator[str]:
    yield f"pub mod {register.inst_name} {{"
    if register.array_dimensions:
        count, stride = register.array_dimensions[0], register.array_stride or 0
        addresses = [register.raw_address_offset + index * stride for index in range(count)]
        yield f"    pub const AT: [u32; {count}] = {addresses};"
    else:
        yield f"    pub const AT: u32 = {register.raw_address_offset};"
    for field in register.fields():
        name = field.inst_name.upper()
        yield f"    pub const {name}: crate::Field = crate::Field::new({field.low}, {field.width});"
        if field.get_property("reset"):
            yield f"    pub const {name}_RESET: u32 = {field.get_property('reset')};"
    yield "}"


def rust_module(top: AddrmapNode) -> Iterator[str]:
    for register in top.registers():
        yield from rust_register(register)
    for name, (_, codes) in encodings(top).items():
        yield f"pub mod {name} {{"
        for code, value in codes.items():
            yield f"    pub const {code.upper()}: u32 = {value};"
        yield "}"


if __name__ == "__main__":
    print("\n".join(rust_module(load())))
