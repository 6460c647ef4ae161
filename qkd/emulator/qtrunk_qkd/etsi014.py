"""The key delivery API of ETSI GS QKD 014 V1.1.1."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, StrictInt
from pydantic_core import to_json

from qtrunk_qkd.errors import new_app
from qtrunk_qkd.kme import KeyManager, Keys, Refusal
from qtrunk_qkd.network import Network
from qtrunk_qkd.quirks import Quirks
from qtrunk_qkd.serving import caller_of, read_body

_EXTRA_MEMBERS = {"vendor_trace": {"hops": [1, None, "x"]}}


class _KeyRequest(BaseModel):
    number: StrictInt | None = None
    size: StrictInt | None = None
    additional_slave_SAE_IDs: list[str] | None = None
    extension_mandatory: list[dict[str, Any]] | None = None
    extension_optional: list[dict[str, Any]] | None = None


class _KeyId(BaseModel):
    key_ID: str


class _KeyIds(BaseModel):
    key_IDs: list[_KeyId]


def _query(request: Request, *allowed: str) -> dict[str, str]:
    items = request.query_params.multi_items()
    query = dict(items)
    if len(query) < len(items) or not query.keys() <= set(allowed):
        raise Refusal(400, f"the query may hold {' and '.join(allowed)}, once, and nothing else")
    return query


def _integer(query: dict[str, str], name: str) -> int | None:
    try:
        return int(query[name]) if name in query else None
    except ValueError:
        raise Refusal(400, f"{name} shall be an integer") from None


def create_app(network: Network, quirks: Quirks) -> FastAPI:
    """One application for all KMEs: the listener's name is the node."""
    app = new_app(quirks.error_body)
    manager = KeyManager(network, quirks)
    base = quirks.url_prefix + "/api/v1/keys/{peer}"
    methods = ["GET"] if quirks.get_only else ["GET", "POST"]
    extra = _EXTRA_MEMBERS if quirks.extra_members else {}
    turns: dict[str, Iterator[bool]] = defaultdict(lambda: itertools.cycle((False, True)))

    def caller(request: Request) -> str:
        known = caller_of(request)
        sae = known.common_name
        if sae is None or network.node_of.get(sae) != known.listener:
            raise Refusal(401, f"the certificate's common name {sae!r} is no SAE of this KME")
        if quirks.fail_with and next(turns[f"fail {sae}"]):
            raise Refusal(quirks.fail_with, "emulated fault")
        return sae

    def container(request: Request, sae: str, keys: Keys) -> Response:
        if quirks.lose_replies and next(turns[f"lose {sae}"]):
            caller_of(request).transport.abort()
            return Response()
        entries = [{"key_ID": key_id, "key": key, **extra} for key_id, key in keys]
        body = to_json({"keys": entries, **extra})
        return Response(body, media_type="application/json", headers={"cache-control": "no-store"})

    @app.get(base + "/status")
    async def status(request: Request, peer: str) -> Response:
        return JSONResponse({**manager.status(caller(request), peer), **extra})

    @app.api_route(base + "/enc_keys", methods=methods)
    async def enc_keys(request: Request, peer: str) -> Response:
        sae = caller(request)
        if request.method == "GET":
            query = _query(request, "number", "size")
            asked = _KeyRequest(number=_integer(query, "number"), size=_integer(query, "size"))
        else:
            asked = await read_body(request, _KeyRequest)
        if asked.additional_slave_SAE_IDs:
            raise Refusal(400, "this KME has no multicast: max_SAE_ID_count is 0")
        if any(asked.extension_mandatory or ()):
            raise Refusal(400, "not all extension_mandatory parameters are supported")
        number = 1 if asked.number is None else asked.number
        return container(request, sae, manager.draw(sae, peer, number, asked.size))

    @app.api_route(base + "/dec_keys", methods=methods)
    async def dec_keys(request: Request, peer: str) -> Response:
        sae = caller(request)
        if request.method == "GET":
            key_ids = list(_query(request, "key_ID").values())
        else:
            key_ids = [entry.key_ID for entry in (await read_body(request, _KeyIds)).key_IDs]
        if not key_ids:
            raise Refusal(400, "the request names no key_ID")
        return container(request, sae, manager.collect(sae, peer, key_ids))

    return app
