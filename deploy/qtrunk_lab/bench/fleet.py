"""One controller with many real agents, whose links each take a key a second."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import tomli_w

from qtrunk.errors import QtrunkError
from qtrunk_lab.bench.measure import core_percent, cpu_s, report, resident_mib, temporary_lab, timed
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import Options
from qtrunk_lab.part import START_TIMEOUT_S

SIZES = (10, 30, 100)
CIPHERS = ("camellia-256-gcm", "ascon-aead128", "aes-128-gcm", "aes-192-gcm", "aes-256-gcm")
CHANGES = 1500  # at each size, so that each has the same writes to disk in the background
CONNECTIONS = 16
WATCH_S = 5


def _write_topology(path: Path, pairs: tuple[tuple[str, str], ...]) -> None:
    """Two QKD nodes, with every link's ends as SAEs, and a span that has key for them all."""
    sites = zip(("west", "east"), zip(*pairs, strict=True), strict=True)
    span = {"id": "trunk", "ends": ["west", "east"], "loss_db": 5.0, "key_rate_bps": 1e7}
    nodes = [{"id": site, "saes": saes} for site, saes in sites]
    path.write_text(tomli_w.dumps({"format": 1, "nodes": nodes, "spans": [span]}))


def _secure_all(lab: Lab) -> list[str]:
    for pair in lab.options.pairs[1:]:
        lab.api.post("/v1/links", {"nodes": pair})
    deadline = time.monotonic() + START_TIMEOUT_S
    while any(link["state"] != "secured" for link in lab.api.get("/v1/links")):
        if time.monotonic() > deadline:
            raise QtrunkError("not every link became secured")
        time.sleep(0.2)
    return [f"/v1/links/{link['id']}" for link in lab.api.get("/v1/links")]


def _change_all(lab: Lab, pool: ThreadPoolExecutor, paths: list[str], cipher: str) -> None:
    for link in pool.map(partial(lab.api.patch, body={"cipher": cipher}), paths):
        assert (link["state"], link["cipher"]) == ("secured", cipher), link


def _row(links: int, topology: Path) -> list[str | float]:
    pairs = tuple((f"west{number}", f"east{number}") for number in range(links))
    _write_topology(topology, pairs)
    options = Options(engine="cpu", traffic=False, pairs=pairs, topology=topology)
    with temporary_lab(options) as lab, ThreadPoolExecutor(CONNECTIONS) as pool:
        paths, controller = _secure_all(lab), lab.parts["controller"].pid
        before, ciphers = cpu_s(controller), CIPHERS * (CHANGES // links // len(CIPHERS))
        changes = [timed(partial(_change_all, lab, pool, paths, cipher)) for cipher in ciphers]
        busy_s = cpu_s(controller) - before
        listing = [timed(partial(lab.api.get, "/v1/links")) for _ in CIPHERS]
        return [
            str(links),
            1000 * statistics.median(changes),
            1000 * busy_s / len(ciphers) / links,
            1000 * statistics.median(listing),
            resident_mib(controller),
            core_percent({"": [controller]}, WATCH_S)[""],
        ]


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = [_row(links, Path(folder, "topology.toml")) for links in SIZES]
    report(
        "Two cpu agents a link, all on this machine: measured, medians",
        (
            *("links", "change every cipher, ms", "controller's ms a link", "list, ms"),
            *("controller, MiB", "controller at rest, %"),
        ),
        rows,
    )
