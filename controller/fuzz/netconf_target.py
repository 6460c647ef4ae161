"""What must hold of NETCONF's framing, filters and operations, whatever a client sends.

An input's first byte picks the part and, for framing, the size of the pieces in which it arrives.
"""

import asyncio
import copy
import re
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from lxml import etree

from qtrunk.control.config import Config
from qtrunk.control.database import open_database
from qtrunk.control.netconf import subtree, wire
from qtrunk.control.netconf.server import Server
from qtrunk.control.service import Controller
from qtrunk.control.tokens import Caller, Role
from qtrunk.pki import Authority

CHUNKED, DELIMITED, FILTER, OPERATION = range(4)

_DATA = etree.fromstring(
    '<data><links xmlns="urn:x"><link><id>a</id><cipher>one</cipher><status><state>up</state>'
    "<path>L2</path><path>L3</path></status></link><link><id>b</id><cipher>two</cipher></link>"
    '</links><nodes xmlns="urn:y"><node><name>a</name><state>up</state></node></nodes></data>'
)
_OURS = 'xmlns="urn:qtrunk:controller"'
_LINK = (
    '<link operation="replace"><id>a</id><first-node>a</first-node><second-node>b</second-node>'
    "<rekey-interval-s>0.5</rekey-interval-s><rekey-bytes>7</rekey-bytes>"
    "<continue-without-qkd>true</continue-without-qkd></link>"
)
_OPERATIONS = (
    f'<get><filter type="subtree"><links {_OURS}><link><id>a</id></link></links></filter></get>',
    "<get-config><source><running/></source></get-config>",
    "<edit-config><target><running/></target><default-operation>none</default-operation>"
    f"<config><links {_OURS}>{_LINK}</links></config></edit-config>",
    "<lock><target><running/></target></lock>",
    "<kill-session><session-id>2</session-id></kill-session>",
    '<get-schema xmlns="urn:ietf:params:xml:ns:yang:ietf-netconf-monitoring">'
    "<identifier>qtrunk-controller</identifier><format>yang</format></get-schema>",
    f"<change-cipher {_OURS}><link>a</link><cipher>xor</cipher></change-cipher>",
    f"<stop-span {_OURS}><span>L1</span></stop-span>",
)
SEEDS = (
    bytes([CHUNKED]) + b"\n#4\n<rpc\n#2\n/>\n##\n\n#1\nx\n##\n",
    bytes([DELIMITED + 8]) + b"<a>]]></a>]]>]]>\n<b/>]]>]]>",
    bytes([FILTER]) + b'<f><links xmlns="urn:x"><link><id>a</id><status/></link></links></f>',
    bytes([FILTER])
    + b"<f><nodes/><links><link><status><path>L2</path></status></link></links></f>",
    *(
        bytes([OPERATION]) + f'<rpc xmlns="{wire.BASE}" message-id="1">{operation}</rpc>'.encode()
        for operation in _OPERATIONS
    ),
)


def _by_the_grammar(stream: bytes, chunked: bool) -> list[bytes]:
    """The whole messages of a stream as RFC 6242 defines them, but for blank lines between them."""
    if not chunked:
        return stream.split(b"]]>]]>")[:-1]
    messages = []
    while start := re.match(rb"(?:[^\S\n]*\n){0,7}[^\S\n]*(?=\n#[1-9])", stream):
        message, stream = b"", stream[start.end() :]
        while chunk := re.match(rb"\n#([1-9][0-9]{0,9})\n", stream):
            end = chunk.end() + int(chunk[1])
            message, stream = message + stream[chunk.end() : end], stream[end:]
        if not stream.startswith(b"\n##\n"):
            break
        messages.append(message)
        stream = stream[4:]
    return messages


async def _check_framing(stream: bytes, chunked: bool, piece_bytes: int) -> None:
    reader, messages = asyncio.StreamReader(wire.MAX_MESSAGE_BYTES), []

    async def read_all() -> None:
        with suppress(EOFError, wire.FramingError):
            while True:
                messages.append(await wire.read_message(reader, chunked=chunked))

    reading = asyncio.create_task(read_all())
    for start in range(0, len(stream), piece_bytes):
        reader.feed_data(stream[start : start + piece_bytes])
        await asyncio.sleep(0)
    reader.feed_eof()
    await reading
    assert messages == _by_the_grammar(stream, chunked), messages


def _leaves(element: wire.Element, path: str = "") -> set[str]:
    """Each leaf's value, under a path that names list entries by their first leaf."""
    if not len(element):
        return {f"{path}/{element.tag!s}={element.text}"} if path else set()
    key = element[0].text if wire.name_of(element) in ("link", "node") else ""
    return {leaf for child in element for leaf in _leaves(child, f"{path}/{element.tag!s}[{key}]")}


def _selected(selection: wire.Element) -> set[str]:
    data = copy.deepcopy(_DATA)
    subtree.prune(data, selection)
    return _leaves(data)


def _check_filter(text: bytes) -> None:
    try:
        selection = wire.parse(text)
    except wire.RpcError:
        return
    selected = _selected(selection)
    assert selected <= _leaves(_DATA), "a filter invented or emptied something"
    if all(len(part) or not wire.text_of(part) for part in selection):
        by_part: set[str] = set()
        for part in selection:
            alone = etree.Element("filter")
            alone.append(copy.deepcopy(part))
            by_part |= _selected(alone)
        assert selected == by_part, "a filter is not the union of its subtrees"


class Target:
    def __init__(self, server: Server, caller: Caller) -> None:
        self._server = server
        self._caller = caller

    async def check(self, data: bytes) -> None:
        size, part = divmod(data[0] if data else 0, 4)
        if part == FILTER:
            _check_filter(data[1:])
        elif part == OPERATION:
            await self._check_operation(data[1:])
        else:
            await _check_framing(data[1:], part == CHUNKED, 1 + size * size)

    async def _check_operation(self, message: bytes) -> None:
        """Every message gets one well-formed reply, in a frame that its own text cannot end."""
        reply = wire.new(wire.BASE, "rpc-reply")
        await self._server.answer(self._caller, message, reply)
        framed, rest = wire.frame(reply, chunked=False).split(b"]]>]]>")
        assert len(etree.fromstring(framed)) and not rest


@asynccontextmanager
async def target_in(folder: Path) -> AsyncIterator[Target]:
    """A real controller that has no nodes and listens nowhere."""
    Authority.create(folder / "ca", "fuzz").issue("controller", folder)
    tables = {
        "format": 1,
        "state_dir": "state",
        "tls": {"certificate": "cert.pem", "private_key": "key.pem", "ca": "ca.pem"},
        "listen": {"rest": "127.0.0.1:0"},
        "audit": {"max_bytes": 16 << 20},
    }
    config = Config.model_validate(tables, context=folder)
    with closing(open_database(config.database)) as database, ExitStack() as stack:
        controller = Controller(config, database, stack)
        token = controller.tokens.create("fuzz", Role.OPERATOR)
        yield Target(Server(controller), controller.tokens.authenticate(f"Bearer {token}"))
