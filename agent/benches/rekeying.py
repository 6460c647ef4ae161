"""Measures two agents with `cpu` engines under traffic, keyed over ETSI 014 from the emulator.

Run it from the repository's root: python -m agent.benches.rekeying
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from agent.tests.pair import LINK, Agent, Pair, emulator

CALLS = 500
IDLE_S = 10.0
SAMPLES = 10


def cpu_seconds(agent: Agent) -> float:
    threads = Path(f"/proc/{agent.process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def time_calls(pair: Pair) -> None:
    alice = pair.alice
    calls: dict[str, Callable[[int], object]] = {
        "GetLink": lambda _: alice.call("GetLink", id=LINK),
        "RotateKey": lambda _: alice.call("RotateKey", id=LINK),
        "ApplyLink, AES variant": lambda n: alice.apply(cipher=f"aes-{(128, 256)[n % 2]}-gcm"),
    }
    click.echo(f"{'gRPC call from Python':<24}{'median, ms':>12}{'99%, ms':>10}")
    for name, call in calls.items():
        times = []
        for count in range(CALLS):
            start = time.perf_counter()
            call(count)
            times.append(1e3 * (time.perf_counter() - start))
        tail = statistics.quantiles(times, n=100)[-1]
        click.echo(f"{name:<24}{statistics.median(times):>12.2f}{tail:>10.2f}")


def rotate(pair: Pair, rotations: int) -> None:
    first = pair.alice.apply(rekey_interval_s=0.0001).keys.consumed
    start, cpu = time.perf_counter(), [cpu_seconds(end) for end in pair.ends]
    click.echo(f"\n{'rotations':>10}{'a second':>10}{'leader, MiB':>13}{'follower, MiB':>15}")
    done = 0
    for sample in range(1, SAMPLES + 1):
        while done < rotations * sample / SAMPLES:
            time.sleep(0.2)
            done = pair.alice.link().keys.consumed - first
        rate = done / (time.perf_counter() - start)
        leader, follower = map(Agent.resident_mib, pair.ends)
        click.echo(f"{done:>10,}{rate:>10,.0f}{leader:>13.1f}{follower:>15.1f}")
    leader, follower = (
        1e6 * (cpu_seconds(end) - before) / done for end, before in zip(pair.ends, cpu, strict=True)
    )
    click.echo(f"CPU per rotation, traffic included: {leader:.0f} and {follower:.0f} µs")

    keys = pair.alice.apply().keys
    if faults := pair.faults():
        raise click.ClickException(f"frames were lost: {faults}")
    frames = sum(end.traffic().checker.good_frames for end in pair.ends)
    click.echo(f"{frames:,} frames crossed, none lost; {keys.discarded} QKD keys discarded")


def idle(pair: Pair) -> None:
    for end in pair.ends:
        end.tables["line"][0]["engine"]["traffic"] = 0
    pair.secure()
    before = cpu_seconds(pair.alice)
    time.sleep(IDLE_S)
    share = (cpu_seconds(pair.alice) - before) / IDLE_S
    click.echo(f"\nWith no traffic and a key a second, the leader takes {share:.2%} of a core")


@click.command()
@click.option("--rotations", type=click.IntRange(1), default=1_000_000, show_default=True)
def main(rotations: int) -> None:
    """Time rotations and changes of cipher, and watch the agents' memory."""
    with (
        tempfile.TemporaryDirectory() as folder,
        emulator(Path(folder, "qkd")) as network,
        Pair(Path(folder), network) as pair,
    ):
        pair.secure()
        time_calls(pair)
        rotate(pair, rotations)
        idle(pair)


if __name__ == "__main__":
    main()
