import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from cpu_bench import peers, sites
from cpu_bench.agents import Agents, Setup, key_managers
from cpu_bench.loads import Loads
from cpu_bench.sites import A, B
from qtrunk.errors import QtrunkError
from qtrunk_lab.bench.measure import report, resident_mib
from qtrunk_qkd.ready import Ready

JUMBO, STANDARD = 9202, 1500
CIPHERS = ("aes-128-gcm", "aes-192-gcm", "camellia-256-gcm", "ascon-aead128", "xor", "plain")
PROGRAMS = {
    "ip": "iproute2",
    "unshare": "util-linux",
    "ping": "iputils-ping",
    "iperf3": "iperf3",
    "openvpn": "openvpn",
}
TCP, FRAMES, PING = "TCP Gb/s", "64 B kframes/s", "ping µs"
COLUMNS = (TCP, "CPU ns/B", FRAMES, "CPU µs/frame", PING, "idle %")
WIREGUARD, OPENVPN, QTRUNK = "wireguard-go", "OpenVPN TAP", "qtrunk"
SMALL_MTU = ", line MTU 1,500"


@dataclass(frozen=True)
class Case:
    name: str
    start: Callable[[Path], AbstractContextManager[list[int]]]
    line_mtu: int = JUMBO
    ports: int = 1
    headline: bool = False


@contextmanager
def agents(setup: Setup, network: Ready, folder: Path) -> Iterator[list[int]]:
    with ExitStack() as stack:
        yield Agents(setup, network, folder, stack).pids


def cases(wireguard: Path, network: Ready) -> Iterator[Case]:
    def ours(name: str, setup: Setup) -> Case:
        return Case(name, partial(agents, setup, network), ports=setup.ports)

    for suffix, mtu in (("", JUMBO), (SMALL_MTU, STANDARD)):
        start = partial(peers.wireguard, wireguard, line_mtu=mtu)
        yield Case(WIREGUARD + suffix, start, mtu, headline=True)
        yield replace(ours(QTRUNK + suffix, Setup()), line_mtu=mtu, headline=True)
    yield Case(OPENVPN, peers.openvpn, headline=True)
    yield ours("qtrunk, raw Ethernet line", Setup(udp=False))
    yield ours("qtrunk, interface as client", Setup(taps=False))
    yield ours("qtrunk, 10 ports", Setup(ports=10))
    yield from (ours(f"qtrunk, {cipher}", Setup(cipher)) for cipher in CIPHERS)


def measure(case: Case, seconds: int, folder: Path) -> list[float]:
    sites.set_line_mtu(case.line_mtu)
    with case.start(folder) as pids:
        loads = Loads(pids, case.ports, seconds, folder)
        loads.await_hosts()
        ping, idle = loads.ping_us(), loads.idle_percent()
        tcp, frames = loads.tcp_bytes(), loads.smallest_frames()
    return [tcp.per_s * 8e-9, tcp.cpu_ns, frames.per_s / 1e3, frames.cpu_ns / 1e3, ping, idle]


def compare(chosen: list[Case], short: bool, folder: Path) -> None:
    runs = defaultdict(list)
    # Rounds take the cases in turn, so that a drift of the machine's speed meets them all.
    for round_number in range(3):
        for case in chosen:
            if case.headline or not short or round_number == 0:
                seconds = (2 if case.headline else 1) if short else 5
                runs[case.name].append(measure(case, seconds, Path(tempfile.mkdtemp(dir=folder))))
                click.echo(".", nl=False, err=True)
    table = {
        name: dict(zip(COLUMNS, map(statistics.median, zip(*rows, strict=True)), strict=True))
        for name, rows in runs.items()
    }
    title = "Measured medians. Unless named: AES-256-GCM, one TAP client, UDP line of MTU 9,202"
    report(title, ("", *COLUMNS), ((name, *row.values()) for name, row in table.items()))
    targets = [
        (TCP, QTRUNK, [WIREGUARD], max, "at least 2"),
        (TCP, QTRUNK + SMALL_MTU, [WIREGUARD + SMALL_MTU], max, "over 1"),
        (FRAMES, QTRUNK, [WIREGUARD, OPENVPN], max, "at least 2"),
        (PING, QTRUNK, [WIREGUARD, OPENVPN], min, "at most 1"),
    ]
    ratios = [
        (f"{column}: {own}", table[own][column] / best(table[o][column] for o in others), target)
        for column, own, others, best, target in targets
        if all(name in table for name in (own, *others))
    ]
    report("Against the best peer", ("", "ratio", "target"), ratios)


def rotate(network: Ready, total: int, folder: Path) -> None:
    """Rotates as fast as the agents can, with numbered frames on nine ports and TCP on one."""
    sites.set_line_mtu(JUMBO)
    setup = Setup(numbered_frames_per_s=100_000, rekey_interval_s=0.0001)
    rows: list[tuple[str | float, ...]] = []
    with ExitStack() as stack:
        pair = Agents(setup, network, folder, stack)
        loads = Loads(pair.pids, 1, 3, folder)

        def phase(name: str, action: Callable[[], object]) -> None:
            start, before = time.monotonic(), pair.link(A).keys.consumed
            action()
            keys = pair.link(A).keys.consumed
            rate = (keys - before) / (time.monotonic() - start)
            ends = [pair.link(site).traffic.checker for site in (A, B)]
            good = sum(end.good_frames for end in ends)
            bad = sum(end.lost_frames + end.corrupt_frames + end.reordered_frames for end in ends)
            memory = max(map(resident_mib, pair.pids))
            rows.append((name, f"{rate:,.0f}", f"{keys:,}", f"{good:,}", f"{bad:,}", memory))

        def reach(keys: int) -> None:
            while (before := pair.link(A).keys.consumed) < keys:
                time.sleep(1)
                if pair.link(A).keys.consumed == before:
                    raise QtrunkError(f"the agents stopped rotating: {pair.link(A).reason}")

        phase("and 1 Gb/s of TCP", partial(loads.tcp_bytes, "-b", "1G"))
        phase("and unlimited TCP", loads.tcp_bytes)
        for _ in range(4):
            phase("alone", partial(reach, pair.link(A).keys.consumed + total // 4))
    title = "Rotations on fresh ETSI 014 keys, under 100,000 numbered frames/s each way"
    report(title, ("", "keys/s", "keys so far", "good frames", "bad or lost", "agent MiB"), rows)


@click.command()
@click.option("--wireguard", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--short", is_flag=True, help="Take under three minutes.")
@click.option("--only", help="Run the cases with these names, between semicolons, or 'rotations'.")
def main(wireguard: Path, short: bool, only: str | None) -> None:
    """Compares the cpu engine with wireguard-go and OpenVPN. Needs a quiet machine."""
    if missing := {package for name, package in PROGRAMS.items() if not shutil.which(name)}:
        raise click.ClickException(f"install these packages first: {' '.join(sorted(missing))}")
    names = only.split(";") if only else None
    try:
        sites.isolate()
        with tempfile.TemporaryDirectory() as name, key_managers(Path(name) / "qkd") as network:
            every = cases(wireguard.resolve(), network)
            if chosen := [case for case in every if names is None or case.name in names]:
                compare(chosen, short, Path(name))
            if names is None or "rotations" in names:
                rotate(network, 20_000 if short else 1_000_000, Path(name) / "rotations")
    except QtrunkError as error:
        raise click.ClickException(str(error)) from None


main()
