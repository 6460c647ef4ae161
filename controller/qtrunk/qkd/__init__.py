"""The controller's view of a QKD network: its spans, and the path of each pair of SAEs."""

from qtrunk.qkd.adapter import (
    KeyDeliveryOnly,
    NotSupported,
    QkdError,
    QkdNetwork,
    Route,
    Span,
    Unavailable,
    UnknownSpan,
)
from qtrunk.qkd.managed import ManagedNetwork

__all__ = [
    "KeyDeliveryOnly",
    "ManagedNetwork",
    "NotSupported",
    "QkdError",
    "QkdNetwork",
    "Route",
    "Span",
    "Unavailable",
    "UnknownSpan",
]
