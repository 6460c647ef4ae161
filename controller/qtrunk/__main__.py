"""`python -m qtrunk` is the `qtrunk` command."""

from qtrunk.cli.main import main

main()
