"""Measures two agents with `cpu` engines under traffic, keyed over ETSI 014 from the emulator.

Run it from the repository's root: python -m agent.benches.rekeying
"""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from agent.tests.pair import LINK, Agent, Pair, emulator
from qtrunk.programs import find_program

CALLS = 500
AUDIT_S = 3.0
IDLE_S = 10.0
SAMPLES = 10


def cpu_seconds(agent: Agent) -> float:
    threads = Path(f"/proc/{agent.process.pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def call_times(call: Callable[[int], object]) -> list[float]:
    times = []
    for count in range(CALLS):
        start = time.perf_counter()
        call(count)
        times.append(1e3 * (time.perf_counter() - start))
    return times


def time_calls(pair: Pair) -> None:
    alice = pair.alice
    calls: dict[str, Callable[[int], object]] = {
        "GetLink": lambda _: alice.call("GetLink", id=LINK),
        "RotateKey": lambda _: alice.call("RotateKey", id=LINK),
        "ApplyLink, AES variant": lambda n: alice.apply(cipher=f"aes-{(128, 256)[n % 2]}-gcm"),
    }
    click.echo(f"{'gRPC call from Python':<24}{'median, ms':>12}{'99%, ms':>10}")
    for name, call in calls.items():
        times = call_times(call)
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


def rotation_cost(pair: Pair, with_audit: bool) -> tuple[float, float, float]:
    """Keys a second at full speed, the leader's µs of CPU for each, and RotateKey's median ms."""
    for end in pair.ends:
        end.tables["audit"] = {"enabled": with_audit}
    pair.secure(rekey_interval_s=0)
    call_ms = statistics.median(call_times(lambda _: pair.alice.call("RotateKey", id=LINK)))
    first = pair.alice.apply(rekey_interval_s=0.0001).keys.consumed
    start, cpu = time.perf_counter(), cpu_seconds(pair.alice)
    time.sleep(AUDIT_S)
    done = pair.alice.apply(rekey_interval_s=0).keys.consumed - first
    return (
        done / (time.perf_counter() - start),
        1e6 * (cpu_seconds(pair.alice) - cpu) / done,
        call_ms,
    )


def audit(pair: Pair) -> None:
    # In turns, so that a drift of the machine's speed meets both.
    rounds = [[rotation_cost(pair, setting) for setting in (False, True)] for _ in range(3)]
    click.echo(
        f"\n{'audit log':<10}{'keys a second':>15}{'CPU, µs a key':>15}{'RotateKey, ms':>15}"
    )
    for name, runs in zip(("off", "on"), zip(*rounds, strict=True), strict=True):
        rate, cpu, call = map(statistics.median, zip(*runs, strict=True))
        click.echo(f"{name:<10}{rate:>15,.0f}{cpu:>15.1f}{call:>15.2f}")

    pair.alice.process.stop()
    folder = pair.alice.folder / "state/audit"
    size = sum(file.stat().st_size for file in folder.iterdir())
    command = [find_program("qtrunk-audit"), "verify", folder, "--ca", pair.controller.ca]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    if pair.alice.audit("--kind=lost"):
        raise click.ClickException("the audit log did not keep up")
    click.echo(f"No entry was lost. `verify` took {seconds:.2f} s for {size / 2**20:.0f} MiB")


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
    """Time rotations, changes of cipher and the audit log, and watch the agents' memory."""
    with (
        tempfile.TemporaryDirectory() as folder,
        emulator(Path(folder, "qkd")) as network,
        Pair(Path(folder), network) as pair,
    ):
        pair.secure()
        time_calls(pair)
        rotate(pair, rotations)
        audit(pair)
        idle(pair)


if __name__ == "__main__":
    main()
