"""NETCONF's two framings (RFC 6242), and its XML."""

import asyncio
import re
from typing import TypeAlias

from lxml import etree

BASE = "urn:ietf:params:xml:ns:netconf:base:1.0"
MAX_MESSAGE_BYTES = 256 << 10
MAX_DEPTH = 32

_END_OF_MESSAGE = b"]]>]]>"
_CHUNK_HEADER = re.compile(rb"#([1-9][0-9]{0,9})\n")
_MAX_BLANK_LINES = 8

Element: TypeAlias = etree._Element


class FramingError(Exception):
    """The stream cannot be followed any further."""


class RpcError(Exception):
    """An rpc-error. `tag` is from RFC 6241 appendix A, and `info` goes into error-info."""

    def __init__(self, tag: str, message: str, app_tag: str = "", **info: str) -> None:
        super().__init__(message)
        self.tag = tag
        self.app_tag = app_tag
        self.info = info


def _too_big() -> FramingError:
    return FramingError(f"the message is over the limit of {MAX_MESSAGE_BYTES:,} bytes")


async def read_message(reader: asyncio.StreamReader, *, chunked: bool) -> bytes:
    """The reader's own limit must be MAX_MESSAGE_BYTES."""
    try:
        if not chunked:
            return (await reader.readuntil(_END_OF_MESSAGE)).removesuffix(_END_OF_MESSAGE)
        return await _read_chunks(reader)
    except asyncio.LimitOverrunError:
        raise _too_big() from None


async def _read_chunks(reader: asyncio.StreamReader) -> bytes:
    # Some clients end the hello's line, which leaves a blank one before the first chunk.
    blank_lines = 0
    while (line := await reader.readuntil(b"\n")).isspace() and blank_lines < _MAX_BLANK_LINES:
        blank_lines += 1
    message, on_new_line = bytearray(), blank_lines > 0
    while on_new_line and (header := _CHUNK_HEADER.fullmatch(line)):
        if len(message) + int(header[1]) > MAX_MESSAGE_BYTES:
            raise _too_big()
        message += await reader.readexactly(int(header[1]))
        if await reader.readexactly(1) != b"\n":
            raise FramingError("a chunk is longer than its header says")
        if (line := await reader.readuntil(b"\n")) == b"##\n":
            return bytes(message)
    raise FramingError("a chunk's header is malformed")


def frame(message: Element, *, chunked: bool) -> bytes:
    content = etree.tostring(message, xml_declaration=True, encoding="UTF-8")
    if chunked:
        return b"\n#%d\n%b\n##\n" % (len(content), content)
    return content + _END_OF_MESSAGE


def parse(message: bytes) -> Element:
    # NETCONF is UTF-8 and has no DTD, so no entity can be declared that this does not see.
    if b"<!DOCTYPE" in message:
        raise RpcError("malformed-message", "document types and entities are not allowed")
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True
    )
    try:
        root = etree.fromstring(message.strip(), parser)
    except etree.XMLSyntaxError as error:
        raise RpcError("malformed-message", f"the message is not XML: {error.msg}") from None
    # lxml overlooks an error in a name or namespace if a mere warning comes after it.
    if overlooked := parser.error_log.filter_from_errors():
        raise RpcError("malformed-message", f"the message is not XML: {overlooked[0].message}")
    if root.xpath("boolean(" + "/*" * (MAX_DEPTH + 1) + ")"):
        raise RpcError("too-big", f"the message is nested more than {MAX_DEPTH} deep")
    return root


def name_of(element: Element) -> str:
    return etree.QName(element).localname


def namespace_of(element: Element) -> str | None:
    return etree.QName(element).namespace


def text_of(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


def parameter(operation: Element, name: str) -> Element | None:
    """Clients often leave a parameter's namespace out, so any will do."""
    return operation.find(f"{{*}}{name}")


def new(namespace: str, name: str) -> Element:
    return etree.Element(f"{{{namespace}}}{name}", nsmap={None: namespace})


def add(parent: Element, name: str, text: str | None = None) -> Element:
    """Adds a child in its parent's namespace."""
    child = etree.SubElement(parent, f"{{{namespace_of(parent)}}}{name}")
    if text is not None:
        child.text = re.sub("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]", "\ufffd", text)
    return child
