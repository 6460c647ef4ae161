"""`qtrunk experiment`."""

import importlib.util
import signal
import time
from dataclasses import replace
from pathlib import Path

import click

from qtrunk.errors import QtrunkError
from qtrunk_experiment.results import Result, select, write_csv
from qtrunk_experiment.settings import USUAL_CIPHER, USUAL_FRAME_SIZE, Settings

RESULTS = "results.csv"
_SHORT_CIPHERS = ("aes-128-gcm", "xor")


def _chosen(names: tuple[str, ...], built: list[str]) -> tuple[str, ...]:
    wanted = {name.strip().lower() for value in names for name in value.split(",")}
    if unknown := sorted(wanted.difference(built)):
        message = f"{unknown[0]!r} is not one of {', '.join(built)}"
        raise click.BadParameter(message, param_hint="'--cipher'")
    if wanted == {USUAL_CIPHER}:
        message = f"{USUAL_CIPHER} always takes part; name another to change to"
        raise click.BadParameter(message, param_hint="'--cipher'")
    return tuple(name for name in built if not names or name in {USUAL_CIPHER, *wanted})


@click.command("experiment")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new or empty folder for the results.  [default: experiment/DATE-TIME]",
)
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=1,
    show_default=True,
    help="Of the simulated frames, and of the order of the trials.",
)
@click.option("--repeats", type=click.IntRange(1, 100), help="Trials of each change.  [default: 3]")
@click.option(
    "--cipher",
    "ciphers",
    multiple=True,
    metavar="NAME,...",
    help=f"Only these, and {USUAL_CIPHER}.  [default: all that are built]",
)
@click.option("--label", default="", help="Your name for this run, for the CSV and the plots.")
@click.option("--short", is_flag=True, help="Three ciphers and short trials, as a quick check.")
def command(
    out: Path | None,
    seed: int,
    repeats: int | None,
    ciphers: tuple[str, ...],
    label: str,
    short: bool,
) -> None:
    """Repeat the 2021 experiment, and plot the results beside its figures."""
    from qtrunk_experiment.run import built_ciphers, run

    modules = built_ciphers()
    if importlib.util.find_spec("matplotlib") is None:
        raise QtrunkError("the plots need matplotlib, which `make setup` installs")
    chosen = _chosen(ciphers or (_SHORT_CIPHERS if short else ()), list(modules))
    settings = Settings(chosen, seed=seed, label=label)
    if short:
        settings = replace(
            settings, repeats=1, simulated_us=60, frame_sizes=(USUAL_FRAME_SIZE,), window_s=1
        )
    settings = replace(settings, repeats=repeats or settings.repeats)
    out = out or Path("experiment", time.strftime("%Y%m%d-%H%M%S"))
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise QtrunkError(f"{out} is not empty; give another --out")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    record = settings.record()
    results: list[Result] = []
    write_csv(out / RESULTS, results, record)
    try:
        run(settings, modules, results)
    finally:
        write_csv(out / RESULTS, results, record)

    from qtrunk_experiment import plots, summary

    plots.draw_all(out, results, record)
    summary.show(results)
    click.echo(f"\n{RESULTS} and the plots are in {out}")
    if harmed := sum(result.value for result in select(results, "frames_harmed")):
        raise QtrunkError(f"{harmed:.0f} frames were lost, damaged or reordered; see {RESULTS}")
