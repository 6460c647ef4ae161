"""The gRPC face. Each call hands its request to the service layer."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from pydantic import BaseModel, ValidationError

from qtrunk.control import problems
from qtrunk.control.grpc_relay import Relay
from qtrunk.control.model import Link, LinkChange, LinkSettings, NewLink, NewNode
from qtrunk.control.request import Request
from qtrunk.control.service import Controller
from qtrunk.control.tokens import Caller
from qtrunk.errors import QtrunkError
from qtrunk.generated import controller_pb2 as pb
from qtrunk.library.manifest import MAX_IMAGE_BYTES
from qtrunk.validation import complaints

SERVICE = pb.DESCRIPTOR.services_by_name["Controller"]
MAX_MESSAGE_BYTES = 2 << 20
MAX_STREAMS = 128
MAX_OPEN_CHECKS = 4
_EOF = grpc.aio.EOF

_CODES: dict[type[problems.Problem], grpc.StatusCode] = {
    problems.Unauthenticated: grpc.StatusCode.UNAUTHENTICATED,
    problems.Forbidden: grpc.StatusCode.PERMISSION_DENIED,
    problems.NotFound: grpc.StatusCode.NOT_FOUND,
    problems.Invalid: grpc.StatusCode.INVALID_ARGUMENT,
    problems.TooLarge: grpc.StatusCode.RESOURCE_EXHAUSTED,
    problems.Conflict: grpc.StatusCode.ABORTED,
    problems.Refused: grpc.StatusCode.FAILED_PRECONDITION,
    problems.Unreachable: grpc.StatusCode.UNAVAILABLE,
    problems.NotSupported: grpc.StatusCode.UNIMPLEMENTED,
    problems.StorageFailed: grpc.StatusCode.RESOURCE_EXHAUSTED,
}

_Context = grpc.aio.ServicerContext[Any, Any]
_Operation = Callable[[Caller, Any], Awaitable[Any]]


def _operations(controller: Controller) -> dict[str, _Operation]:
    links, nodes = controller.links, controller.nodes
    ciphers, paths = controller.ciphers, controller.paths

    async def at_hand(reply: object) -> object:
        return reply

    async def add_module(caller: Caller, pieces: AsyncIterator[pb.ModulePiece]) -> object:
        caller.require_operator()
        manifest, signature, image = files = bytearray(), bytearray(), bytearray()
        async for piece in pieces:
            manifest += piece.manifest
            signature += piece.signature
            image += piece.image
            if sum(map(len, files)) > MAX_IMAGE_BYTES + MAX_MESSAGE_BYTES:
                raise problems.TooLarge(
                    f"the module is over the limit of {MAX_IMAGE_BYTES:,} bytes"
                )
        return await ciphers.add_module(caller, bytes(manifest), bytes(signature), bytes(image))

    return {
        "ListLinks": lambda caller, _: links.list(),
        "GetLink": lambda caller, link: links.get(link.id),
        "CreateLink": lambda caller, link: links.create(caller, _new_link(link)),
        "ChangeLink": lambda caller, link: links.change(
            caller, link.id, LinkChange.model_validate(_settings(link.settings))
        ),
        "DeleteLink": lambda caller, link: links.delete(caller, link.id),
        "RotateKey": lambda caller, link: links.rotate(caller, link.id),
        "ZeroizeLink": lambda caller, link: links.zeroize(caller, link.id),
        "ResumeLink": lambda caller, link: links.resume(caller, link.id),
        "ListNodes": lambda caller, _: at_hand(nodes.list()),
        "GetNode": lambda caller, node: at_hand(nodes.get(node.name)),
        "EnrolNode": lambda caller, node: nodes.enrol(caller, _node(node)),
        "MoveNode": lambda caller, node: nodes.move(caller, _node(node)),
        "RemoveNode": lambda caller, node: nodes.remove(caller, node.name),
        "ListCiphers": lambda caller, _: ciphers.list(),
        "ListModules": lambda caller, _: ciphers.modules(),
        "AddModule": add_module,
        "RemoveModule": lambda caller, module: ciphers.remove_module(caller, module.id),
        "ListSpans": lambda caller, _: paths.spans(),
        "StartSpan": lambda caller, span: paths.set_span(caller, span.id, enabled=True),
        "StopSpan": lambda caller, span: paths.set_span(caller, span.id, enabled=False),
    }


def _node(node: pb.NodeAddress) -> NewNode:
    return NewNode(name=node.name, address=node.address)


def _settings(settings: pb.LinkSettings) -> dict[str, Any]:
    given = {field.name: value for field, value in settings.ListFields()}
    if "rekey_auto" in given:
        if not given.pop("rekey_auto"):
            raise problems.Invalid("rekey_auto: to leave auto, give rekey_interval_s")
        given["rekey_interval_s"] = "auto"
    return given


def _new_link(link: pb.NewLink) -> NewLink:
    place = {"nodes": list(link.nodes), "id": link.id if link.HasField("id") else None}
    return NewLink.model_validate(place | _settings(link.settings))


def _members(reply: BaseModel) -> dict[str, Any]:
    members = reply.model_dump(mode="json", exclude_none=True)
    if isinstance(reply, Link):
        settings = {name: members.pop(name) for name in LinkSettings.model_fields}
        if settings["rekey_interval_s"] == "auto":
            del settings["rekey_interval_s"]
            settings["rekey_auto"] = True
        members |= {"cipher": reply.cipher, "settings": settings}
    return members


def _message(kind: type[Message], reply: BaseModel | list[BaseModel] | None) -> Message:
    if isinstance(reply, list):
        return kind(**{kind.DESCRIPTOR.fields[0].name: [_members(row) for row in reply]})
    return kind() if reply is None else kind(**_members(reply))


def _decode(kind: type[Message], message: Any) -> Any:
    try:
        return kind.FromString(b"" if message is _EOF else message)
    except DecodeError:
        raise problems.Invalid(f"the message is no {kind.DESCRIPTOR.name}") from None


class _Gate(grpc.aio.ServerInterceptor):
    """Checks the token before any message is read, and then routes the controller's calls."""

    def __init__(self, controller: Controller, relay: Relay) -> None:
        self._controller = controller
        self._relay = relay
        self._operations = _operations(controller)

    async def intercept_service(self, continuation: Any, handler_call_details: Any) -> Any:
        service, _, method = handler_call_details.method.removeprefix("/").partition("/")
        if service == health.SERVICE_NAME and method == "Check":
            return self._health_check(await continuation(handler_call_details))
        ours = service == SERVICE.full_name and method in SERVICE.methods_by_name
        try:
            authorization = dict(handler_call_details.invocation_metadata).get("authorization")
            caller = self._controller.tokens.authenticate(authorization)
        except problems.Problem as problem:
            return self._refusal(method if ours else "unknown", problem)
        return self._handler(method, caller) if ours else await continuation(handler_call_details)

    @asynccontextmanager
    async def _serving(
        self, method: str, context: _Context, caller: Caller | None
    ) -> AsyncIterator[Request]:
        client = self._relay.clients.get(context.peer())
        operation = re.sub("(?<=.)(?=[A-Z])", "_", method).lower()
        try:
            with self._controller.serving("grpc", client.host if client else "", operation) as call:
                if caller is not None:
                    call.identify(caller)
                    if client is not None:
                        client.admit(caller.name)
                try:
                    yield call
                except ValidationError as error:
                    raise problems.Invalid(complaints(error.errors())) from None
        except problems.Problem as problem:
            trailers = (("qtrunk-problem", problem.kind),)
            await context.abort(_CODES[type(problem)], str(problem), trailers)

    def _handler(self, name: str, caller: Caller) -> Any:
        method = SERVICE.methods_by_name[name]
        reply_kind = GetMessageClass(method.output_type)
        request_kind = GetMessageClass(method.input_type)

        async def pieces(context: _Context) -> AsyncIterator[Any]:
            while (message := await context.read()) is not _EOF:
                yield _decode(request_kind, message)

        async def answer(_: object, context: _Context) -> Message:
            async with self._serving(name, context, caller) as call:
                assert call.caller is not None
                streams = method.client_streaming
                request = (
                    pieces(context) if streams else _decode(request_kind, await context.read())
                )
                return _message(reply_kind, await self._operations[name](call.caller, request))

        async def watch(_: object, context: _Context) -> None:
            async with self._serving(name, context, caller):
                request = _decode(request_kind, await context.read())
                after = request.after if request.HasField("after") else None
                events = self._controller.watch(caller, after, once=request.once)
                await context.send_initial_metadata(())  # says that the client will miss nothing
                async for event in events:
                    if event is not None:
                        await context.write(_message(reply_kind, event))

        # Each reads for itself, since the connection must be admitted before a long message fits.
        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(watch, None, reply_kind.SerializeToString)
        return grpc.stream_unary_rpc_method_handler(answer, None, reply_kind.SerializeToString)

    def _refusal(self, method: str, problem: problems.Problem) -> Any:
        async def refuse(_: object, context: _Context) -> None:
            async with self._serving(method, context, None):
                raise problem

        return grpc.stream_stream_rpc_method_handler(refuse)

    def _health_check(self, handler: Any) -> Any:
        """Anyone may begin this call and hold its message back, so few may wait at once."""

        async def check(_: object, context: _Context) -> Any:
            client = self._relay.clients.get(context.peer())
            if client is None or client.open_checks >= MAX_OPEN_CHECKS:
                await context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "too many checks at once")
            client.open_checks += 1
            try:
                # The library leaks the memory of a read that is cancelled. This one ends by itself.
                message = await asyncio.shield(context.read())
            finally:
                client.open_checks -= 1
            try:
                request = _decode(health_pb2.HealthCheckRequest, message)
            except problems.Problem as problem:
                await context.abort(_CODES[type(problem)], str(problem))
            client.refund_check()
            return await handler.unary_unary(request, context)

        return grpc.stream_unary_rpc_method_handler(check, None, handler.response_serializer)


@asynccontextmanager
async def serve(controller: Controller, relay: Relay) -> AsyncIterator[None]:
    options = (
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        ("grpc.max_concurrent_streams", MAX_STREAMS),
    )
    server = grpc.aio.server(interceptors=[_Gate(controller, relay)], options=options)
    checks = health.aio.HealthServicer()
    await checks.set(SERVICE.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        (SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME), server
    )
    try:
        server.add_insecure_port(f"unix:{relay.path}")
    except RuntimeError:
        raise QtrunkError("listen.grpc: cannot make the socket grpc.sock in state_dir") from None
    os.chmod(relay.path, 0o600)
    await server.start()
    try:
        yield
    finally:
        await server.stop(grace=2)
