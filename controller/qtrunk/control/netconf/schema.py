"""The YANG model, and the translation between its XML and the service layer's members.

A leaf has its member's name, with hyphens for underscores.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from pyang import context, repository

from qtrunk.control.netconf import wire
from qtrunk.control.netconf.wire import Element, RpcError
from qtrunk.validation import shown

MODULE_FILE = Path(__file__).with_name("qtrunk-controller.yang")

Statement = Any  # pyang has no type annotations


@dataclass(frozen=True)
class Module:
    name: str
    revision: str
    namespace: str
    text: str
    root: Statement

    @classmethod
    def load(cls, path: Path = MODULE_FILE) -> "Module":
        text = path.read_text("utf-8")
        parser = context.Context(repository.FileRepository(str(path.parent), use_env=False))
        root = parser.add_module(path.name, text)
        if path == MODULE_FILE:  # the others are only handed out
            parser.validate()
        assert not parser.errors, parser.errors
        revision, namespace = (root.search_one(word).arg for word in ("revision", "namespace"))
        return cls(root.arg, revision, namespace, text, root)

    def child(self, parent: Statement, element: Element) -> Statement:
        """The schema of an element that a client sent."""
        name = wire.name_of(element)
        if wire.namespace_of(element) != self.namespace:
            raise RpcError(
                "unknown-namespace",
                f"{shown(name)} is not in the namespace {self.namespace}",
                bad_element=name,
                bad_namespace=wire.namespace_of(element) or "",
            )
        found = named(parent, name)
        if found is None:
            raise RpcError(
                "unknown-element", f"{parent.arg} has no element {shown(name)}", bad_element=name
            )
        return found


def standard_modules() -> list[Module]:
    """The model of `netconf-state` and `get-schema`, and its imports, as pyang installs them."""
    wanted = ("ietf-netconf-monitoring.yang", "ietf-inet-types.yang", "ietf-yang-types.yang")
    installed = metadata.files("pyang") or []
    return [Module.load(Path(file.locate())) for file in installed if file.name in wanted]


def named(parent: Statement, name: str) -> Statement:
    return next((child for child in parent.i_children if child.arg == name), None)


def member_of(statement: Statement) -> str:
    return str(statement.arg).replace("-", "_")


def write(parent: Element, schema: Statement, members: Mapping[str, Any]) -> None:
    """Adds the members that the model has, in its order."""
    for child in schema.i_children:
        value = members.get(member_of(child))
        if value is None or value == "":
            continue
        for item in value if child.keyword in ("list", "leaf-list") else [value]:
            if child.keyword in ("list", "container"):
                write(wire.add(parent, child.arg), child, item)
            else:
                wire.add(parent, child.arg, _text(child, item))


def read(leaf: Statement, element: Element) -> object:
    """A leaf's value, by its type. The service layer judges its range."""
    text = wire.text_of(element)
    for kind in _types(leaf.search_one("type")):
        if len(element):
            break
        if kind.arg == "string" or kind.search_one("enum", text):
            return text
        if kind.arg == "boolean" and text in ("true", "false"):
            return text == "true"
        if kind.arg.startswith("uint") and re.fullmatch(r"\+?[0-9]{1,20}", text):
            return int(text)
        if kind.arg == "decimal64" and re.fullmatch(r"[+-]?[0-9]{1,19}(\.[0-9]{1,18})?", text):
            return float(text)
    raise RpcError("invalid-value", f"{leaf.arg}: '{shown(text)}' is not a value of its type")


def _types(kind: Statement) -> Iterator[Statement]:
    """The built-in types behind typedefs and unions."""
    if kind.i_typedef is not None:
        yield from _types(kind.i_typedef.search_one("type"))
    elif kind.arg == "union":
        for member in kind.search("type"):
            yield from _types(member)
    else:
        yield kind


def _text(leaf: Statement, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    for kind in _types(leaf.search_one("type")):
        if kind.arg == "decimal64" and isinstance(value, int | float):
            digits = f"{value:.{kind.search_one('fraction-digits').arg}f}"
            return re.sub(r"(?<=\.[0-9])0+$|(?<=[1-9])0+$", "", digits)
    return str(value)
