"""NETCONF sessions, and the base protocol's operations."""

import asyncio
import itertools
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from pydantic import ValidationError

from qtrunk.control import problems
from qtrunk.control.netconf import schema, wire
from qtrunk.control.netconf.datastore import MONITORING, Datastore
from qtrunk.control.netconf.schema import Module
from qtrunk.control.netconf.wire import BASE, Element, FramingError, RpcError
from qtrunk.control.request import Request
from qtrunk.control.service import Controller
from qtrunk.control.tokens import Caller
from qtrunk.listening import Connection
from qtrunk.validation import complaints, shown

MAX_SESSIONS = 64
MAX_FILTER_ELEMENTS = 512
HELLO_TIMEOUT_S = 30.0

# ncclient reads this much each time its socket is ready, and stalls on a longer TLS record.
_RECORD_BYTES = 4096

_BASE_1_0 = "urn:ietf:params:netconf:base:1.0"
_BASE_1_1 = "urn:ietf:params:netconf:base:1.1"

_OPERATIONS = (
    *("get", "get-config", "get-schema", "edit-config"),
    *("lock", "unlock", "close-session", "kill-session"),
)

# Any other problem is an operation-failed.
_TAGS: dict[type[problems.Problem], str] = {
    problems.Unauthenticated: "access-denied",
    problems.Forbidden: "access-denied",
    problems.NotFound: "invalid-value",
    problems.Invalid: "invalid-value",
    problems.Conflict: "in-use",
    problems.NotSupported: "operation-not-supported",
    problems.StorageFailed: "resource-denied",
}
_LAYERS = {
    "malformed-message": "rpc",
    "missing-attribute": "rpc",
    "too-big": "rpc",
    "lock-denied": "protocol",
}


def _describe(error: RpcError) -> Element:
    element = wire.new(BASE, "rpc-error")
    wire.add(element, "error-type", _LAYERS.get(error.tag, "application"))
    wire.add(element, "error-tag", error.tag)
    wire.add(element, "error-severity", "error")
    if error.app_tag:
        wire.add(element, "error-app-tag", error.app_tag)
    wire.add(element, "error-message", str(error))
    if error.info:
        info = wire.add(element, "error-info")
        for name, text in error.info.items():
            wire.add(info, name.replace("_", "-"), text)
    return element


def _require_running(operation: Element, name: str) -> None:
    chosen = wire.parameter(operation, name)
    if chosen is None:
        raise RpcError("missing-element", f"{name} is missing", bad_element=name)
    if [wire.name_of(datastore) for datastore in chosen] != ["running"]:
        raise RpcError("invalid-value", "the only datastore is running")


def _option(operation: Element, name: str, *allowed: str) -> str:
    """A parameter's value. The first allowed one is its default."""
    value = wire.text_of(wire.parameter(operation, name)) or allowed[0]
    if value not in allowed:
        raise RpcError("invalid-value", f"{name} must be {' or '.join(allowed)}")
    return value


def _selection(operation: Element) -> Element | None:
    selection = wire.parameter(operation, "filter")
    if selection is not None:
        kind = selection.get("type") or selection.get(f"{{{BASE}}}type") or "subtree"
        if kind != "subtree":
            raise RpcError("operation-not-supported", "only subtree filters are supported")
        if sum(1 for _ in selection.iterdescendants()) > MAX_FILTER_ELEMENTS:
            raise RpcError("too-big", f"a filter may have {MAX_FILTER_ELEMENTS} elements")
    return selection


class _Session(NamedTuple):
    name: str
    writer: asyncio.StreamWriter


class Server:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._numbers = itertools.count(1)
        self._sessions: dict[int, _Session] = {}

    @cached_property
    def _datastore(self) -> Datastore:
        return Datastore(self._controller, Module.load())

    def protocol(self, connection: Connection) -> asyncio.Protocol:
        reader = asyncio.StreamReader(wire.MAX_MESSAGE_BYTES)
        return asyncio.StreamReaderProtocol(reader, partial(self._accept, connection))

    async def _accept(
        self, connection: Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        number = next(self._numbers)
        try:
            with suppress(OSError, EOFError, FramingError, RpcError, problems.Problem):
                with self._controller.serving("netconf", connection.host, "hello") as request:
                    caller = request.identify(self._holder(writer))
                    self._make_room()
                connection.admit(caller.name)
                self._sessions[number] = _Session(caller.name, writer)
                await self._converse(replace(caller, session=number), reader, writer)
        finally:
            self._end(number)
            writer.close()

    def _holder(self, writer: asyncio.StreamWriter) -> Caller:
        """A certificate acts as the token that its common name names."""
        subject = (writer.get_extra_info("peercert") or {}).get("subject", ())
        name = dict(pair for part in subject for pair in part).get("commonName", "")
        if caller := self._controller.tokens.named(name):
            return caller
        raise problems.Unauthenticated(f"no token is named {shown(name)}")

    def _make_room(self) -> None:
        """Ends the oldest session of the name that has the most, unless it holds the lock."""
        if len(self._sessions) >= MAX_SESSIONS:
            held = Counter(session.name for session in self._sessions.values())
            others = [n for n in self._sessions if n != self._controller.links.locked_by]
            self._end(max(others, key=lambda number: held[self._sessions[number].name]))

    def _end(self, number: int) -> None:
        if self._controller.links.locked_by == number:
            self._controller.links.locked_by = None
        if session := self._sessions.pop(number, None):
            session.writer.close()

    async def _converse(
        self, caller: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.write(wire.frame(self._hello(caller), chunked=False))
        async with asyncio.timeout(HELLO_TIMEOUT_S):
            hello = wire.parse(await wire.read_message(reader, chunked=False))
        offered = set(map(wire.text_of, hello.iterfind("{*}capabilities/{*}capability")))
        if not offered & {_BASE_1_0, _BASE_1_1} or wire.parameter(hello, "session-id") is not None:
            return
        chunked, going_on = _BASE_1_1 in offered, True
        while going_on and caller.session in self._sessions:
            reply = wire.new(BASE, "rpc-reply")
            try:
                message = await wire.read_message(reader, chunked=chunked)
                going_on = await self.answer(caller, message, reply)
            except FramingError as error:
                reply.append(_describe(RpcError("malformed-message", str(error))))
                going_on = False
            framed = wire.frame(reply, chunked=chunked)
            for start in range(0, len(framed), _RECORD_BYTES):
                writer.write(framed[start : start + _RECORD_BYTES])
            await writer.drain()

    def _hello(self, caller: Caller) -> Element:
        hello = wire.new(BASE, "hello")
        capabilities = wire.add(hello, "capabilities")
        for capability in (
            _BASE_1_0,
            _BASE_1_1,
            "urn:ietf:params:netconf:capability:writable-running:1.0",
            *(
                f"{module.namespace}?module={module.name}&revision={module.revision}"
                for module in self._datastore.modules.values()
            ),
        ):
            wire.add(capabilities, "capability", capability)
        wire.add(hello, "session-id", str(caller.session))
        return hello

    async def answer(self, caller: Caller, message: bytes, reply: Element) -> bool:
        """Fills in the reply, and says whether the session goes on."""
        with self._controller.serving("netconf", caller.host) as request:
            request.identify(caller)
            try:
                return await self._try(request, caller, message, reply)
            except RpcError as error:
                reply.append(_describe(error))
                request.problem = problems.Invalid(f"{error.tag}: {error}")
            except ValidationError as error:
                request.problem = problems.Invalid(complaints(error.errors()))
                reply.append(_describe(RpcError("invalid-value", str(request.problem))))
            except problems.Problem as problem:
                request.problem, tag = problem, _TAGS.get(type(problem), "operation-failed")
                reply.append(_describe(RpcError(tag, str(problem), problem.kind)))
            return not isinstance(request.problem, problems.Unauthenticated)

    async def _try(self, request: Request, caller: Caller, message: bytes, reply: Element) -> bool:
        rpc = wire.parse(message)
        reply.attrib.update(dict(rpc.attrib))
        if not self._controller.tokens.is_valid(caller):
            raise problems.Unauthenticated(f"the token {caller.name} is revoked")
        operation = _operation_of(rpc)
        name = wire.name_of(operation)
        if name in _OPERATIONS or schema.named(self._datastore.module.root, name):
            request.operation = name.replace("-", "_")
        closing = operation.tag == f"{{{BASE}}}close-session"
        output = None if closing else await self._perform(caller, operation)
        reply.extend(output or [wire.new(BASE, "ok")])
        return not closing

    async def _perform(self, caller: Caller, operation: Element) -> list[Element] | None:
        datastore = self._datastore
        namespace, name = wire.namespace_of(operation), wire.name_of(operation)
        if namespace == datastore.module.namespace:
            return await datastore.call(caller, operation)
        if (namespace, name) == (MONITORING, "get-schema"):
            return [self._schema(operation)]
        match name if namespace == BASE else None:
            case "get":
                return [await datastore.read(_selection(operation), with_state=True)]
            case "get-config":
                _require_running(operation, "source")
                return [await datastore.read(_selection(operation), with_state=False)]
            case "edit-config":
                _require_running(operation, "target")
                _option(operation, "error-option", "stop-on-error")
                _option(operation, "test-option", "test-then-set", "set")
                default = _option(operation, "default-operation", "merge", "replace", "none")
                if (config := wire.parameter(operation, "config")) is None:
                    raise RpcError("missing-element", "config is missing", bad_element="config")
                await datastore.edit(caller, config, default)
            case "lock" | "unlock":
                _require_running(operation, "target")
                self._set_lock(caller, locked=name == "lock")
            case "kill-session":
                self._kill(caller, wire.text_of(wire.parameter(operation, "session-id")))
            case _:
                raise RpcError("operation-not-supported", f"there is no operation {shown(name)}")
        return None

    def _kill(self, caller: Caller, victim: str) -> None:
        others = {str(number): number for number in self._sessions if number != caller.session}
        with self._controller.audit.request(caller, "kill_session", victim, urgent=True):
            if victim not in others:
                raise problems.NotFound(f"there is no other session {shown(victim)}")
        self._end(others[victim])
        self._controller.events.publish("session.killed", victim, "ended", caller)

    def _set_lock(self, caller: Caller, *, locked: bool) -> None:
        caller.require_operator()
        links = self._controller.links
        if locked and links.locked_by is not None:
            holder = str(links.locked_by)
            raise RpcError("lock-denied", f"session {holder} holds the lock", session_id=holder)
        if not locked and links.locked_by != caller.session:
            raise RpcError("operation-failed", "this session does not hold the lock")
        links.locked_by = caller.session if locked else None

    def _schema(self, operation: Element) -> Element:
        modules = self._datastore.modules
        module = modules.get(wire.text_of(wire.parameter(operation, "identifier")))
        if module is None:
            raise RpcError("invalid-value", f"the only schemas are {', '.join(modules)}")
        _option(operation, "version", module.revision)
        if wire.text_of(wire.parameter(operation, "format")).rpartition(":")[2] not in ("", "yang"):
            raise RpcError("invalid-value", "format must be yang")
        data = wire.new(MONITORING, "data")
        data.text = module.text
        return data


def _operation_of(rpc: Element) -> Element:
    if rpc.tag != f"{{{BASE}}}rpc" or len(rpc) != 1:
        raise RpcError("malformed-message", "a message must be an rpc with one operation")
    if "message-id" not in rpc.attrib:
        raise RpcError(
            "missing-attribute",
            "message-id is missing",
            bad_attribute="message-id",
            bad_element="rpc",
        )
    return rpc[0]
