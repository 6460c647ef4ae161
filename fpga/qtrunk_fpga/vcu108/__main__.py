"""`python -m qtrunk_fpga.vcu108 generate|lint`, for make."""

import sys

from qtrunk_fpga import verilate
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.vcu108 import design, registers


def lint() -> None:
    module = Module.read(MODULES / "plain").sources
    sources = [*design.sources(), *design.models(), *module, design.REGION]
    verilate.lint(design.TOP, [*design.LINT_WAIVERS, *dict.fromkeys(sources)])


try:
    {"generate": registers.generate, "lint": lint}[sys.argv[1]]()
except verilate.BuildError as error:
    sys.exit(str(error))
