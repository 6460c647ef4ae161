"""Seeded trials on several links side by side, each in its own sandbox."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from random import Random

from qtrunk_faults import sandbox
from qtrunk_faults.catalogue import Fault, catalogue
from qtrunk_faults.observer import Breach, Finding
from qtrunk_faults.rig import running_rig
from qtrunk_faults.trial import Outcome, Trials

PAIRINGS = ("rtl+rtl", "cpu+cpu", "rtl+cpu", "cpu+rtl", "cpu+cpu")


@dataclass(frozen=True)
class Suite:
    trials: int
    seed: int
    pairings: Sequence[str]
    """For each link, the leader's engine and the follower's."""
    limit_s: float
    only: str = ""

    def run(self, take: Callable[[Outcome], None]) -> None:
        def run_link(index: int) -> None:
            for outcome in sandbox.run(self.try_link, index):
                take(outcome)

        with ThreadPoolExecutor(len(self.pairings)) as pool:
            list(pool.map(run_link, range(len(self.pairings))))

    def try_link(self, index: int) -> Iterator[Outcome]:
        """It ends early if the link stays away."""
        links, seed = len(self.pairings), f"{self.seed} {index}"
        # The wire and the faults draw as often as timing has it, so each has its own generator.
        with running_rig(self.pairings[index].split("+"), Random(f"wire {seed}")) as rig:
            faults = catalogue(rig, Random(f"faults {seed}"))
            faults = [fault for fault in faults if re.search(self.only, str(fault))]
            trials = Trials(rig, Random(f"trials {seed}"), self.limit_s)
            schedule = _schedule(faults[index::links], faults, Random(seed))
            count = len(range(index, self.trials, links))
            for number, chosen in enumerate(islice(schedule, count), 1):
                outcome = trials.run(chosen)
                if number == count:
                    faulty = rig.audit_faults()
                    outcome.findings += (Finding(Breach.BROKEN_AUDIT_LOG, why) for why in faulty)
                yield outcome
                if outcome.back_s is None:
                    return


def _schedule(share: list[Fault], faults: list[Fault], random: Random) -> Iterator[list[Fault]]:
    """This link's share of the catalogue, and then any fault, now and then with a second."""
    yield from ([fault] for fault in random.sample(share, len(share)))
    while faults:
        first, second = random.choices(faults, [fault.weight for fault in faults], k=2)
        fit = first.takes and second.takes and first.takes != second.takes
        yield [first, second] if random.random() < 0.25 and fit else [first]
