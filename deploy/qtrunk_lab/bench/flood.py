"""The emulator's memory, and a new client's wait, while connections flood one of its KMEs."""

import resource
import socket
import statistics
from contextlib import ExitStack

import httpx

from qtrunk_lab.bench.measure import report, resident_mib, temporary_lab, timed
from qtrunk_lab.options import Options
from qtrunk_qkd.ready import Sae

STAGES = (0, 1000, 10_000)
_BETWEEN_REQUESTS = 200
# The header of a TLS record of 16 KiB, and nearly all of its body.
_UNFINISHED_HELLO = b"\x16\x03\x01\x40\x00" + bytes(16_000)


def _request_ms(sae: Sae) -> float:
    with httpx.Client(verify=sae.credentials.client_context(), trust_env=False) as client:
        url = f"{sae.kme}/api/v1/keys/bob/status"
        return 1000 * timed(lambda: client.get(url).raise_for_status())


def run() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows: list[list[str | float]] = []
    with temporary_lab(Options(engine="cpu", traffic=False)) as lab, ExitStack() as stack:
        sae, opened = lab.network.saes["alice"], 0
        address = (httpx.URL(sae.kme).host, httpx.URL(sae.kme).port)
        for stage in STAGES:
            waits = [_request_ms(sae) for _ in range(5)] if stage == opened else []
            while opened < stage:
                stack.enter_context(socket.create_connection(address)).sendall(_UNFINISHED_HELLO)
                opened += 1
                if opened % _BETWEEN_REQUESTS == 0:
                    waits.append(_request_ms(sae))
            memory = resident_mib(lab.parts["emulator"].pid)
            rows.append([str(stage), memory, statistics.median(waits), max(waits)])
    report(
        "Unfinished TLS handshakes at a KME, and an SAE's request on a new connection: measured",
        ("connections", "emulator, MiB", "median, ms", "slowest, ms"),
        rows,
    )
