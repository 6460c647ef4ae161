"""The file that describes a QKD network."""

import re
import tomllib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from qtrunk.errors import QtrunkError
from qtrunk.validation import shown
from qtrunk_qkd import optics
from qtrunk_qkd.inputs import KeyRate, Qber, first_fault, read_text

FORMAT = 1
RING = Path(__file__).with_name("ring.toml")
MAX_FILE_MIB = 4
MAX_NODES = 2000
MAX_SPANS = 20_000


def _check_id(text: str) -> str:
    """IDs become folder names and certificate names."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}", text):
        rule = "1 to 60 ASCII letters, digits and _.- that start with a letter or digit"
        raise ValueError(f"'{shown(text)}' is not {rule}")
    return text


Id = Annotated[str, AfterValidator(_check_id)]
Loss = Annotated[float, Field(ge=0, le=optics.MAX_LOSS_DB)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _ignore_letter_case(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        _check_unique("name", map(shown, table))
        return {name.lower(): value for name, value in table.items()}


class Node(_Table):
    id: Id
    saes: Annotated[list[Id], Field(max_length=MAX_NODES)] = []

    @property
    def sae_ids(self) -> list[str]:
        return self.saes or [self.id]


class Span(_Table):
    id: Id
    ends: Annotated[list[Id], Field(min_length=2, max_length=2)]
    loss_db: Loss
    length_km: Annotated[float, Field(ge=0)] = 0
    qber_percent: Qber | None = None
    key_rate_bps: KeyRate | None = None

    @property
    def usual_qber_percent(self) -> float:
        if self.qber_percent is None:
            return optics.qber_percent(self.loss_db)
        return self.qber_percent


class Topology(_Table):
    format: Literal[1]
    junction_saving_db: Loss = 0
    nodes: Annotated[list[Node], Field(min_length=2, max_length=MAX_NODES)]
    spans: Annotated[list[Span], Field(min_length=1, max_length=MAX_SPANS)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_unique("node", (node.id for node in self.nodes))
        _check_unique("SAE", (sae for node in self.nodes for sae in node.sae_ids))
        _check_unique("span", (span.id for span in self.spans))
        nodes = {node.id.lower(): node.id for node in self.nodes}
        for span in self.spans:
            for end in span.ends:
                if end.lower() not in nodes:
                    known = ", ".join(islice(nodes.values(), 20))
                    raise ValueError(f"span {span.id} ends at {end}, which is not one of {known}")
            span.ends = [nodes[end.lower()] for end in span.ends]
            if span.ends[0] == span.ends[1]:
                raise ValueError(f"span {span.id} has both ends at {span.ends[0]}")
            if span.loss_db < self.junction_saving_db:
                raise ValueError(f"span {span.id} has a loss_db below junction_saving_db")
            if span.key_rate_bps and not optics.key_rate_bps(span.loss_db, span.usual_qber_percent):
                raise ValueError(f"span {span.id} needs a qber_percent below 11 to have a key rate")
        return self


def _check_unique(kind: str, ids: Iterable[str]) -> None:
    seen = set()
    for name in ids:
        if name.lower() in seen:
            raise ValueError(f"the {kind} {name} appears twice (letter case aside)")
        seen.add(name.lower())


def load(path: Path) -> Topology:
    try:
        document = tomllib.loads(read_text(path, MAX_FILE_MIB))
        version = document.get("format")
        if isinstance(version, int) and version > FORMAT:
            raise QtrunkError(f"{path}: format {version} is newer than this release's {FORMAT}")
        if isinstance(version, str):
            raise QtrunkError(f"{path}: format: write numbers without quotes")
        return Topology.model_validate(document)
    except ValidationError as error:
        raise QtrunkError(f"{path}: {first_fault(error)}") from None
    except ValueError as error:
        raise QtrunkError(f"{path}: {error}") from None
    except RecursionError:
        raise QtrunkError(f"{path}: nested too deeply") from None
