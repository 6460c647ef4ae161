"""`python -m qtrunk_qkd` is `qtrunk emulator run`."""

import sys

from qtrunk.cli.main import main

sys.argv[1:1] = ["emulator", "run"]
main()
