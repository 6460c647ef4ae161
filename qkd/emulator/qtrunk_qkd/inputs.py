"""What the emulator's readers of files and requests share."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from qtrunk.errors import QtrunkError
from qtrunk_qkd import optics

MAX_KEY_RATE_BPS = 1e12

KeyRate = Annotated[float, Field(ge=0, le=MAX_KEY_RATE_BPS, allow_inf_nan=False)]
Qber = Annotated[float, Field(ge=0, le=optics.MAX_QBER_PERCENT, allow_inf_nan=False)]


def read_text(path: Path, max_mib: int) -> str:
    with path.open("rb") as file:
        content = file.read((max_mib << 20) + 1)
    if len(content) > max_mib << 20:
        raise QtrunkError(f"{path}: larger than {max_mib} MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise QtrunkError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def first_fault(error: ValidationError) -> str:
    """One line that names the field. A misspelt name explains a missing one, so it comes first."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    message = "unknown name" if fault["type"] == "extra_forbidden" else fault["msg"]
    message = message.removeprefix("Value error, ")
    return f"{field.removeprefix('.')[:200]}: {message}" if field else message
