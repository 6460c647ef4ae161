"""python -m qtrunk_faults"""

import resource
import sys
import time

import click

from qtrunk.errors import QtrunkError
from qtrunk_faults import sandbox
from qtrunk_faults.report import describe, summarise
from qtrunk_faults.suite import PAIRINGS, Suite
from qtrunk_faults.trial import Outcome


@click.command()
@click.option("--trials", default=1000, type=click.IntRange(1), help="In all. [default: 1000]")
@click.option("--seed", default=1, help="Of the faults, their lengths and the requests.")
@click.option(
    "--engines",
    multiple=True,
    default=PAIRINGS,
    type=click.Choice(PAIRINGS),
    help="The leader's and the follower's. Each use adds a link beside the others.",
)
@click.option("--limit-s", default=2.0, help="By when a link must be back. [default: 2]")
@click.option("--only", default="", metavar="REGEX", help="Faults to choose from, such as 'kill'.")
@click.option("--verbose", is_flag=True, help="Show each trial.")
def main(
    trials: int, seed: int, engines: tuple[str, ...], limit_s: float, only: str, verbose: bool
) -> None:
    """Injects faults into running links, and checks from outside what they send and deliver."""
    if not sandbox.is_possible():
        raise click.ClickException("this needs user namespaces, iproute2 and /dev/net/tun")
    outcomes: list[Outcome] = []

    def take(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if verbose or outcome.findings:
            click.echo(describe(outcome))
        elif len(outcomes) % 100 == 0:
            click.echo(f"{len(outcomes)} trials", err=True)

    start = time.monotonic()
    try:
        Suite(trials, seed, engines, limit_s, only).run(take)
    except QtrunkError as error:
        raise click.ClickException(str(error)) from None
    if not outcomes:
        raise click.ClickException(f"no fault matches {only!r}")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    click.echo("\n".join(summarise(outcomes)))
    click.echo(f"{time.monotonic() - start:.0f} s, {used.ru_utime + used.ru_stime:.0f} CPU-s")
    sys.exit(any(outcome.findings for outcome in outcomes))


if __name__ == "__main__":
    main()
