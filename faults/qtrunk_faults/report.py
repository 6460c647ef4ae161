"""Outcomes in words and figures."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from qtrunk_faults.observer import Breach
from qtrunk_faults.trial import Outcome


def describe(outcome: Outcome) -> str:
    faults = " and ".join(map(" ".join, outcome.faults))
    moment = "in" if outcome.mid_request else "after"
    back = "never" if outcome.back_s is None else f"in {outcome.back_s:.2f} s"
    lines = [
        f"{outcome.engines}: {faults} for {outcome.lasted_s:.2f} s, {moment} a {outcome.request}: "
        f"back {back}, {outcome.lost_frames} frames lost",
        *(f"  {finding.breach.upper()}: {finding.detail}" for finding in outcome.findings[:5]),
        *(f"    {line}" for line in outcome.logs.splitlines()),
    ]
    return "\n".join(lines)


def summarise(outcomes: list[Outcome]) -> Iterable[str]:
    by_kind = defaultdict(list)
    for outcome in outcomes:
        for kind, target in outcome.faults:
            by_kind[f"{kind} {target.split(' of ')[0].split('-')[0]}"].append(outcome)
    yield f"{'fault':26}{'trials':>7}{'lossless':>10}{'median s':>10}{'worst s':>9}"
    for kind, some in [*sorted(by_kind.items()), ("all", outcomes)]:
        times = [float("inf") if each.back_s is None else each.back_s for each in some]
        lossless = sum(not each.lost_frames for each in some)
        yield f"{kind:26}{len(some):7}{lossless:10}{median(times):10.2f}{max(times):9.2f}"
    yield (
        f"\n{sum(len(each.faults) for each in outcomes)} faults in {len(outcomes)} trials; "
        f"{sum(each.mid_request for each in outcomes)} struck before a request was answered, and "
        f"{sum(each.lossless for each in outcomes)} were allowed no loss"
    )
    cells, frames = sum(each.cells for each in outcomes), sum(each.frames for each in outcomes)
    yield f"{cells} cells and {frames} delivered frames checked"
    for breach in Breach:
        count = sum(finding.breach == breach for each in outcomes for finding in each.findings)
        yield f"{breach}: {count}"
