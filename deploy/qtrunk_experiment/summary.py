"""The main results beside the published ones, for the terminal."""

from collections.abc import Iterator

from qtrunk_experiment import published
from qtrunk_experiment.results import Kind, Result, select
from qtrunk_experiment.settings import KEY_COUNTS, USUAL_FRAME_SIZE
from qtrunk_lab.bench.measure import report


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}" if value >= 10 else f"{value:.3g}"


def _range(results: list[Result]) -> str:
    if not results:
        return ""
    values = [result.value for result in results]
    ends = dict.fromkeys(map(number, (min(values), max(values))))
    return f"{' to '.join(ends)} {results[0].unit}, {results[0].kind}"


def _rows(results: list[Result]) -> Iterator[tuple[str, list[Result]]]:
    goodput = select(results, "goodput")
    sizes = ("", USUAL_FRAME_SIZE)
    yield f"Goodput, {USUAL_FRAME_SIZE} bytes", [r for r in goodput if r.frame_size in sizes]
    changes = select(results, "change_time")
    variants = [
        change
        for change in changes
        if change.note == published.VARIANT_CHANGE
        or (change.cipher.startswith("aes-") and change.from_cipher.startswith("aes-"))
    ]
    yield "Change of AES variant", variants
    yield "Any other change", [change for change in changes if change not in variants]
    for count in KEY_COUNTS:
        yield f"Installing keys: {count}", select(results, "install_time", keys=count)
    yield "Highest use of keys", select(results, "key_use", path="")
    for path in dict.fromkeys(result.path for result in select(results, "volume_per_key")):
        where = f"on {path}" if path else "then"
        yield f"Per key at 100G {where}", select(results, "volume_per_key", path=path)


def show(results: list[Result]) -> None:
    platforms = (published.PLATFORM, "rtl", "cpu")
    report(
        "Results",
        ("", "2021", "rtl engine", "cpu engine"),
        [
            [title, *(_range([r for r in row if r.platform == name]) for name in platforms)]
            for title, row in _rows(results)
        ],
    )
    for kind in (Kind.SIMULATED, Kind.MEASURED):
        harmed, intact = (
            sum(result.value for result in select(results, quantity, kind=kind))
            for quantity in ("frames_harmed", "frames_checked")
        )
        print(f" Frames, {kind}: {intact:,.0f} intact; {harmed:,.0f} lost, damaged or reordered")
