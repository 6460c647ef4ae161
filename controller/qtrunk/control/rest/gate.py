"""Checks a request's token, role and size before anything reads its body."""

import base64
from contextlib import suppress

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import cookie_parser
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from qtrunk.control.console import pages
from qtrunk.control.problems import Problem, TooLarge, Unauthenticated
from qtrunk.control.rest.errors import problem_response
from qtrunk.control.service import Controller
from qtrunk.control.tokens import Caller
from qtrunk.library.manifest import MAX_IMAGE_BYTES
from qtrunk.listening import Connection

HEALTH_PATH = "/healthz"
METRICS_PATH = "/metrics"
MODULES_PATH = "/v1/modules"
MAX_BODY_BYTES = 64 << 10
MAX_MODULE_BODY_BYTES = MAX_IMAGE_BYTES * 4 // 3 + (1 << 20)


class Gate:
    def __init__(self, app: ASGIApp, controller: Controller) -> None:
        self._app = app
        self._controller = controller

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        connection: Connection = scope["state"]["connection"]
        with self._controller.serving("rest", connection.host) as request:
            scope["request"] = request
            try:
                await self._pass(scope, receive, send)
            finally:
                request.operation = getattr(scope.get("route"), "name", request.operation)

    async def _pass(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path == HEALTH_PATH:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        try:
            caller = scope["request"].identify(self._authenticate(path, headers))
            scope["state"]["connection"].admit(caller.name)
            large = path == MODULES_PATH and scope["method"] == "POST"
            if large:
                scope["request"].operation = "add_module"
                caller.require_operator()
            body = await _read(headers, receive, MAX_MODULE_BODY_BYTES if large else MAX_BODY_BYTES)
        except Problem as problem:
            return await _refusal(scope, headers, problem)(scope, receive, send)
        if body is None:
            return None

        # Every body is JSON, so `curl -d` needs no further header.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _authenticate(self, path: str, headers: Headers) -> Caller:
        tokens, authorization = self._controller.tokens, headers.get("authorization")
        if _is_page(path):
            authorization = _password_as_token(authorization)
            if authorization is None:
                with suppress(KeyError, ValueError):
                    cookie = cookie_parser(headers["cookie"])[pages.COOKIE]
                    if caller := tokens.hashed(bytes.fromhex(cookie)):
                        return caller
        return tokens.authenticate(authorization)


def _is_page(path: str) -> bool:
    """A browser sends passwords and cookies unasked, so they open only what holds no data."""
    return not path.startswith(("/v1", METRICS_PATH))


def _refusal(scope: Scope, headers: Headers, problem: Problem) -> Response:
    refusal = problem_response(scope, problem)
    if isinstance(problem, Unauthenticated):
        console = scope["path"] == "/" or scope["path"].startswith(pages.PATH)
        if console and "text/html" in headers.get("accept", ""):
            refusal = pages.sign_in_page(problem.status)
        # Basic makes a browser ask for a password, where there is no form to do so.
        scheme = "Basic" if _is_page(scope["path"]) and not console else "Bearer"
        refusal.headers["WWW-Authenticate"] = f'{scheme} realm="qtrunk"'
    return refusal


def _password_as_token(authorization: str | None) -> str | None:
    scheme, _, encoded = (authorization or "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return f"Bearer {base64.b64decode(encoded).decode().partition(':')[2]}"
    return authorization


async def _read(headers: Headers, receive: Receive, limit: int) -> bytes | None:
    """The whole body, or None if the client left before its end."""
    body = bytearray()
    too_large = int(headers.get("content-length", 0)) > limit
    while not too_large:
        message = await receive()
        if message["type"] != "http.request":
            return None
        body += message.get("body", b"")
        too_large = len(body) > limit
        if not too_large and not message.get("more_body"):
            return bytes(body)
    raise TooLarge(f"the body is over the limit of {limit:,} bytes")
