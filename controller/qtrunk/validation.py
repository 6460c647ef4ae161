"""Checked kinds of text, and one-line accounts of what pydantic refuses."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"
_PORT = "[0-5]?[0-9]{1,4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]"
_ADDRESS = r"^([A-Za-z0-9][A-Za-z0-9._-]{0,252}|\[[0-9A-Fa-f:.]{2,45}\]):" + f"({_PORT})$"
_SHOWN_COMPLAINTS = 5


def check_name(text: str) -> str:
    if not re.fullmatch(_NAME, text):
        raise ValueError(
            "must be 1 to 128 letters, digits, dots, hyphens or underscores, "
            "and start with a letter or digit"
        )
    return text


def split_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(_ADDRESS, text)
    if match is None:
        raise ValueError("must be HOST:PORT, with an IPv6 address in brackets")
    return match[1].strip("[]"), int(match[2])


def _check_address(text: str) -> str:
    split_address(text)
    return text


Name = Annotated[str, Field(json_schema_extra={"pattern": _NAME}), AfterValidator(check_name)]
Address = Annotated[
    str, Field(json_schema_extra={"pattern": _ADDRESS}), AfterValidator(_check_address)
]


def shown(text: object) -> str:
    """A user's text, cut short and escaped so that it is safe in a message."""
    return ascii(str(text)[:128])[1:-1]


def printable(text: str, limit: int = 1000) -> str:
    """Outside text on one line, with nothing in it that steers a terminal or reorders a page."""
    text = " ".join(text[:limit].split())
    return text if text.isprintable() else "".join(c if c.isprintable() else shown(c) for c in text)


def complaints(errors: Iterable[Mapping[str, Any]]) -> str:
    """Names each refused field and why, without repeating its value."""
    lines = []
    for error in list(errors)[:_SHOWN_COMPLAINTS]:
        reason = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if error["type"] == "extra_forbidden":
            reason = "is not a known field"
        elif error["type"] == "missing":
            reason = "is missing"
        field = ".".join(shown(part) for part in error["loc"])
        lines.append(f"{field}: {reason}" if field else reason)
    return "; ".join(lines)
