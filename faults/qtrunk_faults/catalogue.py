"""The faults. Each strikes as its context is entered, and has ended once it is left."""

import errno
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import httpx

from qtrunk.client import ApiError
from qtrunk.generated import agent_pb2 as pb
from qtrunk.pki import Authority, read_certificates
from qtrunk_faults import meddling
from qtrunk_faults.rig import CLOCKS, DISKS, LINK, POOL_KEYS, SPAN, Rig, tls_files
from qtrunk_faults.wire import PEERS, Meddler, Path, Route
from qtrunk_lab.folder import PARTS
from qtrunk_lab.testing import wait_for
from qtrunk_qkd.etsi015 import LINKS

_DAY_S = 86_400
# The first stay within the dates of all certificates, and the second leave them.
_STEPS_S = (-1800, -2, 2, 3 * 3600, 30 * _DAY_S)
_LEAPS_S = (-4000 * _DAY_S, 4000 * _DAY_S)


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    strike: Callable[[], AbstractContextManager[None]]
    weight: float
    longest_s: float = 1.0
    loses_frames: bool = False
    takes: str | None = None
    """What it cannot share with another fault. One that names nothing comes alone."""

    def __str__(self) -> str:
        return f"{self.kind} {self.target}"


def catalogue(rig: Rig, random: Random) -> list[Fault]:
    """In the same order for all rigs, with the faults of boards last."""
    return [
        Fault("empty", "key pool", partial(_empty_pool, rig), 4, 2, takes="emulator"),
        Fault("outlast", "key's age", partial(_outlast_key, rig), 1.5, 0.5, loses_frames=True),
        *_of_paths(rig, random),
        *_of_hosts(rig, random),
        *_of_processes(rig),
    ]


def _of_processes(rig: Rig) -> Iterator[Fault]:
    for name in sorted(rig.parts, key=lambda name: name.startswith("board")):
        kind, _, node = name.partition("-")
        carries = kind == "board" or (kind == "agent" and rig.options.engine_of(node) == "cpu")
        fault = partial(Fault, target=name, loses_frames=carries, takes=name)
        weight = {"agent": 7, "board": 1}.get(kind, 2.5)
        yield fault("kill", strike=partial(_end, rig, name, signal.SIGKILL), weight=weight)
        yield fault("freeze", strike=partial(_freeze, rig, name), weight=0.7)
        if kind in ("agent", "controller"):
            crowded = partial(_end_on_full_disk, rig, name, node or name)
            yield fault("fill disk, kill", strike=crowded, weight=1, takes=None)
        if kind == "agent":
            yield fault("stop", strike=partial(_end, rig, name, signal.SIGTERM), weight=1)
            # Its peer gets no word of it, and is left with a connection that is half open.
            vanish = partial(_vanish, rig, name)
            yield fault("vanish", strike=vanish, weight=2.5, longest_s=2, takes=None)


def _of_paths(rig: Rig, random: Random) -> Iterator[Fault]:
    wire = rig.wire
    routes = {"peer channel": wire.channel} | {f"KME of {n}": r for n, r in wire.kme.items()}
    for name, path in (routes | {"line": wire.line}).items():
        fault = partial(Fault, target=name, takes=name, weight=1.5 if "KME" in name else 5)
        cut = partial(meddle, path, partial(meddling.cut, random))
        yield fault("cut", strike=cut, longest_s=7, loses_frames=path is wire.line)
        yield fault("delay", strike=partial(_delay, path, random), longest_s=2)
        if isinstance(path, Route):
            yield fault("reset", strike=partial(_reset, path), longest_s=0.3)
    yield Fault("sever", "peer channel", partial(_sever, rig), 1.5, 5)
    for kind, meddler, loses_frames in (
        ("damage", partial(meddling.damage, random), True),
        ("reorder", partial(meddling.reorder, random), True),
        ("repeat", partial(meddling.repeat, random, wire.old_cells), False),
        ("forge", partial(meddling.forge, random, wire.old_cells), False),
    ):
        strike = partial(meddle, wire.line, meddler)
        yield Fault(kind, "cells", strike, 4, loses_frames=loses_frames, takes="line")


def _of_hosts(rig: Rig, random: Random) -> Iterator[Fault]:
    for name in DISKS:
        yield Fault("fill", f"disk of {name}", partial(_fill_disk, rig, name), 2, takes="disk")
    for name in CLOCKS:
        near = partial(_step_clock, rig, name, random, _STEPS_S)
        yield Fault("step", f"clock of {name}", near, 1, takes="clock")
        far = partial(_step_clock, rig, name, random, _LEAPS_S)
        yield Fault("leap", f"clock of {name}", far, 0.5)
    for node in PEERS:
        for purpose in ("peer", "KME"):
            expire = partial(_expire, rig, node, purpose)
            yield Fault("expire", f"{purpose} certificate of {node}", expire, 0.7, 1.5)


@contextmanager
def _end(rig: Rig, name: str, number: int) -> Iterator[None]:
    rig.parts[name].send_signal(number)
    yield
    wait_for(lambda: not rig.parts[name].running)
    rig.parts[name].start()


@contextmanager
def _freeze(rig: Rig, name: str) -> Iterator[None]:
    rig.parts[name].send_signal(signal.SIGSTOP)
    yield
    rig.parts[name].send_signal(signal.SIGCONT)


@contextmanager
def _vanish(rig: Rig, name: str) -> Iterator[None]:
    with meddle(rig.wire.channel, lambda: meddling.lose), _end(rig, name, signal.SIGKILL):
        yield


@contextmanager
def _sever(rig: Rig) -> Iterator[None]:
    """A cut that lasts at least until both ends have found it out."""
    with meddle(rig.wire.channel, lambda: meddling.lose):
        wait_for(lambda: all("timed out" in rig.link_at(node).reason for node in PEERS))
        yield


@contextmanager
def meddle(path: Path, newmeddler: Callable[[], Meddler]) -> Iterator[None]:
    path.meddler = newmeddler()
    yield
    path.meddler = None


@contextmanager
def _delay(path: Path, random: Random) -> Iterator[None]:
    path.delay_s = random.choice((0.02, 0.1, 0.4))
    yield
    path.delay_s = 0
    wait_for(lambda: not path.waiting)


@contextmanager
def _reset(route: Route) -> Iterator[None]:
    route.resets = 1 << 30
    yield
    route.resets = 0


@contextmanager
def _fill_disk(rig: Rig, name: str) -> Iterator[None]:
    ballast = rig.disk(name) / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    yield
    ballast.unlink()


@contextmanager
def _end_on_full_disk(rig: Rig, name: str, disk: str) -> Iterator[None]:
    """It has a change to store, and starts again before there is room."""
    with _fill_disk(rig, disk):
        with suppress(ApiError):
            rig.api.patch(LINK, {"min_strength_bits": 1 - rig.api.get(LINK)["min_strength_bits"]})
        with _end(rig, name, signal.SIGKILL):
            yield


@contextmanager
def _step_clock(rig: Rig, name: str, random: Random, steps_s: tuple[int, ...]) -> Iterator[None]:
    rig.set_clock(name, random.choice(steps_s))
    if name in PEERS and steps_s == _LEAPS_S:
        _await_refusal(rig, rig.wire.channel, "certificate")
    routes = (rig.wire.channel, *rig.wire.kme.values())
    for route in routes:
        route.resets = 1  # only a new connection looks at the date
    yield
    rig.set_clock(name, 0)
    for route in routes:
        route.resets = 0


@contextmanager
def _empty_pool(rig: Rig) -> Iterator[None]:
    management, sae = rig.network.management, rig.network.saes["alice"]
    connect = partial(httpx.Client, trust_env=False, timeout=60)
    with connect(verify=management.credentials.client_context()) as manager:
        span = f"{management.url}{LINKS}/{SPAN}"
        manager.patch(span, json={"qkdl_enable": False}).raise_for_status()
        with connect(verify=sae.credentials.client_context()) as kme:
            keys = f"{sae.kme}/api/v1/keys/bob"
            while stored := kme.get(f"{keys}/status").json()["stored_key_count"]:
                kme.get(f"{keys}/enc_keys", params={"number": min(stored, POOL_KEYS)})
        yield
        manager.patch(span, json={"qkdl_enable": True}).raise_for_status()


@contextmanager
def _outlast_key(rig: Rig) -> Iterator[None]:
    """The pool stays empty until the link is blocked."""
    rig.api.patch(LINK, {"max_key_age_s": 1})
    with _empty_pool(rig):
        wait_for(lambda: all(rig.link_at(n).state == pb.LINK_STATE_BLOCKED for n in PEERS))
        yield
        rig.api.patch(LINK, {"max_key_age_s": 3600})


@contextmanager
def _expire(rig: Rig, node: str, purpose: str) -> Iterator[None]:
    """The certificate runs out while in use. Then its files are replaced, with no signal."""
    tables, is_peer = rig.tables[node], purpose == "peer"
    files = tls_files(tables["tls" if is_peer else "kme"])
    home = rig.folder / PARTS / "pki/peers" if is_peer else rig.emulator_folder / "keys-ca"
    issue = partial(Authority.open(home).issue, node, files.certificate.parent)

    # An agent takes no certificate that has run out by the time it looks.
    life_s, taken = 1.5, False
    while not taken:
        issue(days=life_s / _DAY_S)
        end = read_certificates(files.certificate)[0].not_valid_after_utc.timestamp()
        rig.parts[f"agent-{node}"].send_signal(signal.SIGHUP)
        time.sleep(max(0, end + 1 - time.time()))
        agent = rig.agent(node)
        taken = agent is not None and any(c.expires_unix_s == end for c in agent.certificates)
        life_s *= 2

    if is_peer:
        _await_refusal(rig, rig.wire.channel, "certificate")
    else:
        rig.api.patch(LINK, {"rekey_interval_s": 0.1})  # or it would want no key
        _await_refusal(rig, rig.wire.kme[node], "key manager")
    yield
    issue()


def _await_refusal(rig: Rig, route: Route, words: str) -> None:
    """Resets a connection until the link's reason shows that no new one can be made."""

    def reason() -> str:
        link = rig.link_at("alice")
        route.resets = int(link.state == pb.LINK_STATE_SECURED)
        return link.reason

    wait_for(reason, lambda reason: words in reason)
    route.resets = 0
