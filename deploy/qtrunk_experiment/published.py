"""The figures of the 2021 demonstration, on VCU108 boards with BB84 units."""

from functools import partial

from qtrunk_experiment.results import Kind, Result
from qtrunk_experiment.settings import KEY_COUNTS
from qtrunk_qkd.optics import MEASURED

PLATFORM = "2021"
VARIANT_CHANGE, MODULE_CHANGE = "between AES variants", "to another cipher"

_AES_256_GBPS = 90.42
_PATHS = ("L1", "L2", "L3", "L2+L3")
_published = partial(Result, kind=Kind.PUBLISHED, platform=PLATFORM)


def results() -> list[Result]:
    goodput = partial(_published, "goodput", unit="Gb/s", note="with frame errors")
    found = [
        goodput(value=91.91, cipher="aes-128"),
        goodput(value=_AES_256_GBPS, cipher="aes-256"),
        _published("change_time", value=3.01, unit="ms", note=VARIANT_CHANGE),
        _published("change_time", value=11_000, unit="ms", note=MODULE_CHANGE),
        _published("key_use", value=27, unit="keys/s"),
        _published("volume_per_key", value=474, unit="MB"),
    ]
    for quantity, times in (
        ("install_time", (36.9, 180.5, 293.2, 543.7)),
        ("board_install_time", (0.32, 1.29, 2.07, 3.76)),
    ):
        for count, time_ms in zip(KEY_COUNTS, times, strict=True):
            found.append(_published(quantity, value=time_ms, unit="ms", keys=count))
    for path, (_loss, _qber, rate_bps) in zip(_PATHS, MEASURED, strict=True):
        found.append(_published("key_rate", value=rate_bps, unit="b/s", path=path))
    return found
