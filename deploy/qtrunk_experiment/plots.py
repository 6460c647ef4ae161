"""The results beside the published figures. Each kind of figure has its own look."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from qtrunk_experiment import published
from qtrunk_experiment.results import Kind, Result, select
from qtrunk_experiment.summary import number

_STYLE: dict[Any, object] = {
    "text.parse_math": False,  # a dollar sign in a name stays one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
}
_SHADES = {
    Kind.SIMULATED: ("#0b559f", "#4f9bcb", "#b0d2e8"),
    Kind.MEASURED: ("#c44e00", "#fdae6b"),
    Kind.CALCULATED: ("#2a8f4f", "#a1d99b"),
}
_THEIRS = "#9a9a9a"
_HEADROOM = 40  # leaves the darkest shades unused, so that black figures can be read


def _bars(axes: Axes, series: Mapping[str, Mapping[str, Result]], log: bool = False) -> None:
    """`series` has each legend entry's results, by group. Calculated ones are hatched."""
    groups = list(dict.fromkeys(group for bars in series.values() for group in bars))
    present = {group: [name for name in series if group in series[name]] for group in groups}
    width = 0.85 / max(map(len, present.values()))
    shades = {kind: iter(colours) for kind, colours in _SHADES.items()}
    for name, bars in series.items():
        first = next(iter(bars.values()))
        places = [
            groups.index(group)
            + (present[group].index(name) - (len(present[group]) - 1) / 2) * width
            for group in bars
        ]
        drawn = axes.bar(
            places,
            [result.value for result in bars.values()],
            width,
            label=f"{name} ({first.kind})",
            color=_THEIRS if first.platform == published.PLATFORM else next(shades[first.kind]),
            hatch="//" if first.kind is Kind.CALCULATED else None,
            edgecolor="white",
            log=log,
        )
        axes.bar_label(drawn, [number(result.value) for result in bars.values()], fontsize=7)
    axes.set_xticks(range(len(groups)), groups)
    axes.set_ylabel(f"{first.unit}, log scale" if log else first.unit)
    axes.margins(y=0.1)
    axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.tick_params(axis="y", which="minor", labelleft=False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=2, fontsize=8)


def _goodput(figure: Figure, results: list[Result]) -> None:
    figure.suptitle("Goodput of each cipher, with ten ports at full load")
    ours = select(results, "goodput", kind=Kind.SIMULATED)
    series: dict[str, dict[str, Result]] = {}
    for result in ours:
        size = f"{result.frame_size}-byte" if result.frame_size.isdigit() else "IMIX"
        series.setdefault(f"qtrunk, {size} frames", {})[result.cipher] = result
    theirs = select(results, "goodput", kind=Kind.PUBLISHED)
    series["2021, with frame errors"] = {f"{result.cipher}-gcm": result for result in theirs}
    _bars(figure.subplots(), series)


def _matrix(axes: Axes, changes: Sequence[Result], scale: LogNorm) -> None:
    ciphers = list(dict.fromkeys(change.from_cipher for change in changes))
    grid = [[float("nan")] * len(ciphers) for _ in ciphers]
    for change in changes:
        row, column = ciphers.index(change.from_cipher), ciphers.index(change.cipher)
        grid[row][column] = change.value
        text = f"{change.value:.1f}" if change.value < 100 else number(change.value)
        axes.text(column, row, text, ha="center", va="center", fontsize=8)
    axes.imshow(grid, norm=scale, cmap="Oranges", aspect="auto")
    axes.set_xticks(range(len(ciphers)), ciphers, rotation=40, ha="right")
    axes.set_yticks(range(len(ciphers)), ciphers)
    axes.set(xlabel="to", ylabel="from")


def _changes(figure: Figure, results: list[Result]) -> None:
    figure.suptitle("Time to change cipher, ms")
    *matrices, others = figure.subplots(1, 3, width_ratios=(3, 3, 2))
    times = [change.value for change in select(results, "change_time")]
    scale = LogNorm(min(times), _HEADROOM * max(times))
    titles = {"rtl": "Agents with simulated boards", "cpu": "Agents with the cpu engine"}
    for axes, (engine, title) in zip(matrices, titles.items(), strict=True):
        axes.set_title(f"{title} (measured)")
        _matrix(axes, select(results, "change_time", platform=engine), scale)
    others.set_title("On a VCU108")
    theirs = select(results, "change_time", kind=Kind.PUBLISHED)
    loads = select(results, "load_time")
    series = {
        "2021": {change.note: change for change in theirs},
        "qtrunk": {f"load: {load.note.partition(',')[0]}": load for load in loads},
    }
    _bars(others, series, log=True)
    others.set_xticks(others.get_xticks(), others.get_xticklabels(), rotation=40, ha="right")
    others.legend(loc="lower center", bbox_to_anchor=(0.5, 1.06), fontsize=8)


def _by_platform(results: list[Result], group: str) -> dict[str, dict[str, Result]]:
    series: dict[str, dict[str, Result]] = {}
    for result in results:
        name = "2021" if result.platform == published.PLATFORM else f"qtrunk, {result.platform}"
        series.setdefault(name, {})[str(getattr(result, group))] = result
    return series


def _installs(figure: Figure, results: list[Result]) -> None:
    figure.suptitle("Time to install keys")
    titles = {
        "install_time": "From end to end",
        "board_install_time": "The FPGA's share (ours without PCIe)",
    }
    for axes, (quantity, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        _bars(axes, _by_platform(select(results, quantity), "keys"), log=True)
        axes.set(title=title, xlabel="keys")


def _volumes(figure: Figure, results: list[Result]) -> None:
    figure.suptitle("Keys, and the traffic that each would cover on a full 100G line")
    spans, rates, fastest = figure.subplots(1, 3, width_ratios=(2, 1, 1))
    on_spans = [result for result in select(results, "volume_per_key") if result.path]
    _bars(spans, _by_platform(on_spans, "path"))
    spans.set(title="Traffic per key, using all that a path makes", xlabel="path")
    for axes, quantity, title in (
        (rates, "key_use", "Highest use of keys"),
        (fastest, "volume_per_key", "Traffic per key at that rate"),
    ):
        _bars(axes, _by_platform(select(results, quantity, path=""), "platform"), log=True)
        axes.set_title(title)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), fontsize=8)


def draw_all(folder: Path, results: list[Result], run: Mapping[str, object]) -> None:
    label = "".join(c if c.isprintable() else " " for c in str(run["label"]))[:80]
    machine = f"{run['machine']}, load average {run['load_average']:.1f}"
    caption = f"commit {run['commit']}, seed {run['seed']}, {machine}    {label}"
    plots = {"goodput": _goodput, "changes": _changes, "installs": _installs, "keys": _volumes}
    with matplotlib.rc_context(_STYLE):
        for name, draw in plots.items():
            figure = Figure((12, 5), layout="constrained")
            draw(figure, results)
            figure.supxlabel(caption, fontsize=7, color="#666666")
            figure.savefig(folder / f"{name}.png", dpi=120)
