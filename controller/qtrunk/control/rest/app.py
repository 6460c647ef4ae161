"""The REST calls. Each hands its request to the service layer."""

from collections.abc import AsyncIterator
from importlib.metadata import version
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer
from fastapi.sse import KEEPALIVE_COMMENT, EventSourceResponse, format_sse_event
from fastapi_offline import FastAPIOffline
from pydantic import Base64Bytes, Field, NonNegativeInt
from pydantic.json_schema import SkipJsonSchema

from qtrunk.control import metrics, model
from qtrunk.control.console import pages
from qtrunk.control.model import Cipher, Link, LinkChange, Module, NewLink, NewNode, Node
from qtrunk.control.problems import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    NotSupported,
    Refused,
    StorageFailed,
    TooLarge,
    Unauthenticated,
    Unreachable,
)
from qtrunk.control.rest.errors import documented, report_as_problems
from qtrunk.control.rest.gate import HEALTH_PATH, METRICS_PATH, Gate
from qtrunk.control.service import Controller
from qtrunk.control.tokens import Caller
from qtrunk.qkd import Span
from qtrunk.validation import Address

_Sequence = NonNegativeInt | SkipJsonSchema[None]
_Encoded = Annotated[Base64Bytes, Field(strict=False)]


class NewModule(model.Request):
    """The three files of a signed module, each in base64."""

    manifest: _Encoded
    signature: _Encoded
    image: _Encoded


class NodeChange(model.Request):
    address: Annotated[Address, Field(examples=["127.0.0.1:7400"])]


class _AdmittedCaller(HTTPBearer):
    """Names the scheme in the OpenAPI document. The gate has checked the token already."""

    async def __call__(self, request: HTTPConnection) -> None:
        return None


async def _caller(request: Request) -> Caller:
    caller: Caller = request.scope["request"].caller
    return caller


Who = Annotated[Caller, Depends(_caller)]
LinkId = Annotated[str, Path(examples=["alice-bob"])]
NodeName = Annotated[str, Path(examples=["alice"])]
SpanId = Annotated[str, Path(examples=["L1"])]

_LOOK_UP = documented(NotFound)
_CHANGE = documented(
    Forbidden, NotFound, Conflict, Refused, NotSupported, Unreachable, StorageFailed
)


def create_app(controller: Controller) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="qtrunk controller",
        version=version("qtrunk"),
        summary="Steers the ciphers, keys and QKD paths of qtrunk links.",
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Gate, controller=controller)
    report_as_problems(app)

    @app.get(HEALTH_PATH, tags=["health"])
    async def check_health() -> dict[str, str]:
        """The one call that needs no token."""
        return {"status": "ok"}

    @app.get(METRICS_PATH, include_in_schema=False)
    async def scrape_metrics() -> Response:
        return Response(controller.metrics.render(), media_type=metrics.CONTENT_TYPE)

    app.include_router(pages.routes())
    for routes in (_links, _nodes, _ciphers, _spans, _events):
        app.include_router(
            routes(controller),
            prefix="/v1",
            tags=[routes.__name__.removeprefix("_")],
            dependencies=[Depends(_AdmittedCaller(scheme_name="token"))],
            responses=documented(Unauthenticated, TooLarge, Invalid),
        )
    return app


def _links(controller: Controller) -> APIRouter:
    router, links = APIRouter(prefix="/links"), controller.links

    @router.get("")
    async def list_links() -> list[Link]:
        return await links.list()

    @router.post("", status_code=201, responses=_CHANGE)
    async def create_link(caller: Who, link: NewLink, response: Response) -> Link:
        created = await links.create(caller, link)
        response.headers["Location"] = f"/v1/links/{created.id}"
        return created

    @router.get("/{id}", responses=_LOOK_UP)
    async def get_link(id: LinkId) -> Link:
        return await links.get(id)

    @router.patch("/{id}", responses=_CHANGE)
    async def change_link(caller: Who, id: LinkId, change: LinkChange) -> Link:
        """Changes both ends or neither, and answers once both send with the new settings."""
        return await links.change(caller, id, change)

    @router.delete("/{id}", status_code=204, responses=_CHANGE)
    async def delete_link(caller: Who, id: LinkId) -> None:
        await links.delete(caller, id)

    @router.post("/{id}/rotate", responses=_CHANGE)
    async def rotate_key(caller: Who, id: LinkId) -> Link:
        """Answers once both ends send with a new QKD key."""
        return await links.rotate(caller, id)

    @router.post("/{id}/zeroize", responses=_CHANGE)
    async def zeroize_link(caller: Who, id: LinkId) -> Link:
        """Erases all keys at both ends, and blocks the link until it is resumed."""
        return await links.zeroize(caller, id)

    @router.post("/{id}/resume", responses=_CHANGE)
    async def resume_link(caller: Who, id: LinkId) -> Link:
        return await links.resume(caller, id)

    return router


def _nodes(controller: Controller) -> APIRouter:
    router, nodes = APIRouter(prefix="/nodes"), controller.nodes

    @router.get("")
    async def list_nodes() -> list[Node]:
        return nodes.list()

    @router.post("", status_code=201, responses=_CHANGE)
    async def enrol_node(caller: Who, node: NewNode, response: Response) -> Node:
        """A node that does not answer is enrolled too, and shows why it is down."""
        response.headers["Location"] = f"/v1/nodes/{node.name}"
        return await nodes.enrol(caller, node)

    @router.get("/{name}", responses=_LOOK_UP)
    async def get_node(name: NodeName) -> Node:
        return nodes.get(name)

    @router.patch("/{name}", responses=_CHANGE)
    async def move_node(caller: Who, name: NodeName, change: NodeChange) -> Node:
        return await nodes.move(caller, NewNode.model_construct(name=name, address=change.address))

    @router.delete("/{name}", status_code=204, responses=_CHANGE)
    async def remove_node(caller: Who, name: NodeName) -> None:
        await nodes.remove(caller, name)

    return router


def _ciphers(controller: Controller) -> APIRouter:
    router, ciphers = APIRouter(), controller.ciphers

    @router.get("/ciphers")
    async def list_ciphers() -> list[Cipher]:
        return await ciphers.list()

    @router.get("/modules")
    async def list_modules() -> list[Module]:
        return await ciphers.modules()

    @router.post("/modules", status_code=201, responses=_CHANGE)
    async def add_module(caller: Who, module: NewModule) -> Module:
        """Stores a signed module. Each agent decides for itself whether it trusts the signer."""
        return await ciphers.add_module(caller, module.manifest, module.signature, module.image)

    @router.delete("/modules/{id}", status_code=204, responses=_CHANGE)
    async def remove_module(caller: Who, id: str) -> None:
        await ciphers.remove_module(caller, id)

    return router


def _spans(controller: Controller) -> APIRouter:
    router, paths = APIRouter(prefix="/qkd/spans"), controller.paths

    @router.get("", responses=documented(NotSupported, Unreachable))
    async def list_spans() -> list[Span]:
        return await paths.spans()

    @router.post("/{id}/start", responses=_CHANGE)
    async def start_span(caller: Who, id: SpanId) -> Span:
        return await paths.set_span(caller, id, enabled=True)

    @router.post("/{id}/stop", responses=_CHANGE)
    async def stop_span(caller: Who, id: SpanId) -> Span:
        """Stops key generation, and answers once every link is on its best remaining path."""
        return await paths.set_span(caller, id, enabled=False)

    return router


def _events(controller: Controller) -> APIRouter:
    router = APIRouter()

    @router.get("/events", response_class=StreamingResponse, responses=_EVENT_STREAM)
    async def watch_events(
        caller: Who,
        after: Annotated[_Sequence, Query(description="0 gives all kept events.")] = None,
        once: Annotated[bool, Query(description="End after the kept events.")] = False,
        last_event_id: Annotated[_Sequence, Header()] = None,
    ) -> StreamingResponse:
        """Server-sent events: those after a sequence number, if one is given, then new ones."""
        events = controller.watch(
            caller, after if last_event_id is None else last_event_id, once=once
        )

        async def encoded() -> AsyncIterator[bytes]:
            async for event in events:
                if event is None:
                    yield KEEPALIVE_COMMENT
                else:
                    yield format_sse_event(data_str=event.model_dump_json(), id=str(event.sequence))

        return EventSourceResponse(encoded(), headers={"Cache-Control": "no-store"})

    return router


_EVENT_DATA = {
    "type": "string",
    "contentMediaType": "application/json",
    "contentSchema": model.Event.model_json_schema(mode="serialization"),
}
_MESSAGE = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "data": _EVENT_DATA},
    "required": ["id", "data"],
}
_EVENT_STREAM: dict[int | str, dict[str, object]] = {
    200: {
        "description": "Messages, each with one event as its data",
        "content": {"text/event-stream": {"schema": _MESSAGE}},
    }
}
