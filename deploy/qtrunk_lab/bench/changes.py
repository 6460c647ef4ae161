"""The phases of a change of cipher, on simulated boards under traffic."""

import statistics
from collections import defaultdict
from dataclasses import replace
from functools import partial

from qtrunk.library import signing
from qtrunk_lab.bench.measure import report, temporary_lab, timed
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import FIRST_LINK, Options

ROUNDS = 5
# With three modules and two slots, each change of this round has to load one.
MODULES = {"camellia-256-gcm": "camellia-gcm", "ascon-aead128": "ascon", "aes-256-gcm": "aes-gcm"}
PREPARATION = ("download", "verify", "load", "test")

# The XCVU095's whole bitstream, of which a slot is taken to be a quarter. A load first writes the
# old module's clearing bitstream, which is under a tenth of a partial one.
FULL_BITSTREAM_BYTES = 286_746_912 / 8
LOAD_BYTES = FULL_BITSTREAM_BYTES / 4 * 1.1
PORT_BYTES_PER_S = {
    "ICAPE3 at its limit, 32 bits at 200 MHz": 800e6,
    "register writes over PCIe, assumed 10 MB/s": 10e6,
}


def _change(lab: Lab, cipher: str) -> list[float]:
    """Milliseconds for each phase, at the slower end, and for the whole request."""
    path = f"/v1/links/{FIRST_LINK}"
    request_s = timed(partial(lab.api.patch, path, {"cipher": cipher}))
    made = lab.api.get(path)["last_change"]
    prepared = [
        max(made[end][f"{phase}_s"] for end in ("leader", "follower")) for phase in PREPARATION
    ]
    return [1000 * seconds for seconds in (*prepared, made["key_s"], made["switch_s"], request_s)]


def _release(lab: Lab, module: str, versions_ahead: int) -> None:
    """Adds a newer version, which the agents will have to download."""
    bundle = lab.signed_module(module)
    manifest = bundle.describe()
    newer = manifest.model_copy(update={"version": manifest.version + versions_ahead})
    key = signing.load_key(lab.plan.signer_key)
    lab.api.add_module(signing.sign(replace(bundle, manifest=newer.encode()), key))


def run() -> None:
    samples: dict[str, list[list[float]]] = defaultdict(list)
    with temporary_lab(Options(engine="rtl")) as lab:
        for count in range(1, ROUNDS + 1):
            for cipher, module in MODULES.items():
                _release(lab, module, count)
                samples[f"to {cipher}, new module"].append(_change(lab, cipher))
            for cipher in MODULES:
                samples[f"to {cipher}, cached module"].append(_change(lab, cipher))
            for cipher in ("aes-128-gcm", "aes-256-gcm"):
                samples["between AES variants"].append(_change(lab, cipher))
    report(
        f"A change of cipher on simulated boards: measured wall-clock ms, median of {ROUNDS}",
        ("change", *PREPARATION, "key", "switch", "REST request"),
        [
            [name, *map(statistics.median, zip(*rows, strict=True))]
            for name, rows in samples.items()
        ],
    )
    report(
        f"The load phase on a VCU108: CALCULATED for {LOAD_BYTES / 1e6:.1f} MB, not measured",
        ("configuration port", "load, ms"),
        [[port, 1000 * LOAD_BYTES / rate] for port, rate in PORT_BYTES_PER_S.items()],
    )
