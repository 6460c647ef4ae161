"""QBER and secret key rate against loss, calibrated on four measured BB84 paths.

Dark counts stay the same while the signal fades, so QBER is linear in attenuation. The key rate is
transmittance times the secret fraction 1 - 2h(QBER), times a factor for the device. QBER and that
factor are interpolated between the measured points, so the model passes through each of them.
"""

import bisect
import math
from collections.abc import Sequence

# Loss in dB, QBER in percent, secret key rate in bits per second.
MEASURED = (
    (5.19, 1.30564, 1762.06),
    (5.7, 1.43335, 1414.15),
    (7.0, 1.90579, 895.541),
    (9.14, 3.02854, 430.564),
)
MAX_QBER_PERCENT = 50.0
MAX_LOSS_DB = 100.0


def _attenuation(loss_db: float) -> float:
    return math.pow(10, loss_db / 10)


def _secret_fraction(qber_percent: float) -> float:
    """What error correction and privacy amplification leave; nothing from about 11% on."""
    error = qber_percent / 100
    if error == 0:
        return 1.0
    entropy = -error * math.log2(error) - (1 - error) * math.log2(1 - error)
    return max(0.0, 1 - 2 * entropy)


_ATTENUATIONS = [_attenuation(loss) for loss, _, _ in MEASURED]
_QBERS = [qber for _, qber, _ in MEASURED]
_FACTORS = [rate * _attenuation(loss) / _secret_fraction(qber) for loss, qber, rate in MEASURED]


def _interpolate(attenuation: float, values: Sequence[float]) -> float:
    """Follows the segments between the measured points, and the outer ones beyond them."""
    right = bisect.bisect(_ATTENUATIONS, attenuation, lo=1, hi=len(_ATTENUATIONS) - 1)
    start, end = _ATTENUATIONS[right - 1], _ATTENUATIONS[right]
    share = (attenuation - start) / (end - start)
    return values[right - 1] + share * (values[right] - values[right - 1])


def qber_percent(loss_db: float) -> float:
    return min(MAX_QBER_PERCENT, _interpolate(_attenuation(loss_db), _QBERS))


def key_rate_bps(loss_db: float, qber_percent: float) -> float:
    attenuation = _attenuation(loss_db)
    within_measured = min(max(attenuation, _ATTENUATIONS[0]), _ATTENUATIONS[-1])
    return _interpolate(within_measured, _FACTORS) / attenuation * _secret_fraction(qber_percent)
