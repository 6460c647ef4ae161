"""`qtrunk doctor`. The agent does the work, with the code that carries the link."""

import os
from pathlib import Path

import click

from qtrunk.programs import find_program


@click.command("doctor", context_settings={"show_default": True})
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    default="/etc/qtrunk/agent.toml",
    help="The agent's configuration file.",
)
@click.option(
    "--wait",
    type=click.IntRange(0, 3600),
    default=0,
    metavar="SECONDS",
    help="How long to wait for the doctor at the other site.",
)
def command(config: Path, wait: int) -> None:
    """Check certificates, interfaces, peer, keys and path MTU.

    Run it at both sites with --wait, or only at the leading site while the other's agent runs. It
    uses one QKD key for each line. The exit status is 1 if a check fails.
    """
    agent = find_program("qtrunk-agent")
    os.execv(agent, [str(agent), f"--config={config}", f"--doctor={wait}"])
