"""`qtrunk audit`: the log's own program does the work, and knows the options."""

import os

import click

from qtrunk.programs import find_program


@click.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
    add_help_option=False,
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Show, verify or export a signed audit log."""
    program = find_program("qtrunk-audit")
    os.execv(program, [str(program), *arguments])
