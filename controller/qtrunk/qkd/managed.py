"""The adapter for a network with the emulator's management API."""

import ssl
from collections.abc import Sequence
from typing import TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ValidationError

from qtrunk.pki import Credentials
from qtrunk.qkd.adapter import Route, Span, SpanStatus, Unavailable, UnknownSpan
from qtrunk_qkd import etsi015

TIMEOUT_SECONDS = 10

_Reply = TypeVar("_Reply", bound=BaseModel)


class ManagedNetwork:
    def __init__(self, url: str, credentials: Credentials) -> None:
        if not url.startswith("https://"):
            raise Unavailable(f"the QKD network's address must start with https://, not {url!r}")
        self._url = url
        self._client = self._new_client(credentials.client_context())
        self._outdated: list[httpx.AsyncClient] = []
        self._calls = 0

    def renew(self, tls: ssl.SSLContext) -> None:
        """Calls that are under way end on their old connections."""
        self._outdated.append(self._client)
        self._client = self._new_client(tls)

    def _new_client(self, tls: ssl.SSLContext) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=self._url,
            verify=tls,
            timeout=TIMEOUT_SECONDS,
            trust_env=False,
            headers={"content-type": "application/json"},
        )

    async def spans(self) -> list[Span]:
        links = await self._call("GET", etsi015.LINKS, None, etsi015.Links)
        return [_span(link) for link in links.qkd_links]

    async def start(self, span_id: str) -> Span:
        return await self.change(span_id, etsi015.LinkChange(qkdl_enable=True))

    async def stop(self, span_id: str) -> Span:
        return await self.change(span_id, etsi015.LinkChange(qkdl_enable=False))

    async def change(self, span_id: str, change: etsi015.LinkChange) -> Span:
        # Dots are escaped too, or an ID of ".." would name another resource.
        path = f"{etsi015.LINKS}/{quote(span_id[:200], safe='').replace('.', '%2E')}"
        try:
            return _span(await self._call("PATCH", path, change, etsi015.Link))
        except Unavailable:
            known = [span.id for span in await self.spans()]
            if span_id in known:
                raise
            listed = ", ".join(known[:20]) + (", ..." if known[20:] else "")
            raise UnknownSpan(f"there is no span {span_id[:200]!r}, only {listed}") from None

    async def route(self, pairs: Sequence[tuple[str, str]]) -> list[Route]:
        routes: list[Route] = []
        for start in range(0, len(pairs), etsi015.MAX_APPLICATIONS):
            applications = [
                etsi015.Application(server_app_id=source, client_app_id=target)
                for source, target in pairs[start : start + etsi015.MAX_APPLICATIONS]
            ]
            states = await self._paths(applications)
            for application, state in zip(applications, states, strict=True):
                # Among equals the present path wins, so that nothing flaps.
                best = max([state.qtrunk_path, *state.qtrunk_candidates], key=_rate)
                if best is not state.qtrunk_path:
                    application.backing_qkdl_id = best.backing_qkdl_id
            if any(application.backing_qkdl_id for application in applications):
                states = await self._paths(applications)
            routes += map(_route, states)
        return routes

    async def aclose(self) -> None:
        for client in (*self._outdated, self._client):
            await client.aclose()

    async def _paths(self, pairs: list[etsi015.Application]) -> list[etsi015.ApplicationPaths]:
        request = etsi015.Applications(qkd_applications=pairs)
        return (await self._call("POST", etsi015.PATHS, request, etsi015.Paths)).qkd_applications

    async def _call(
        self, method: str, path: str, request: BaseModel | None, reply: type[_Reply]
    ) -> _Reply:
        body = request.model_dump_json(exclude_none=True) if request else None
        while self._outdated and not self._calls:
            await self._outdated.pop().aclose()
        self._calls += 1
        try:
            response = await self._client.request(method, path, content=body)
            if response.is_success:
                return reply.model_validate_json(response.content)
            cause = f"answered {response.status_code}: {response.text[:200]!r}"
        except (httpx.HTTPError, OSError) as error:
            cause = f"cannot be reached: {str(error) or type(error).__name__}"
        except ValidationError:
            cause = "answered in an unknown form"
        finally:
            self._calls -= 1
        raise Unavailable(f"the QKD network at {self._url} {cause}")


def _rate(path: etsi015.Path) -> float:
    return path.qkdl_performance.skr


def _span(link: etsi015.Link) -> Span:
    performance = link.qkdl_performance
    status: SpanStatus = "active" if link.qkdl_status == "ACTIVE" else "off"
    if link.qkdl_status == "PENDING":
        status = "cut" if link.qtrunk_cut else "no_key"
    return Span(
        id=link.qkdl_id,
        ends=[link.qkdl_local.qkdn_id, link.qkdl_remote.qkdn_id],
        enabled=link.qkdl_enable,
        status=status,
        length_km=link.qtrunk_length_km,
        loss_db=link.phys_channel_att,
        qber_percent=performance.phys_perf[0].value,
        key_rate_bps=performance.skr,
    )


def _route(state: etsi015.ApplicationPaths) -> Route:
    path = state.qtrunk_path
    if not _rate(path):
        return Route(stored_keys=state.qtrunk_stored_keys)
    return Route(
        spans=path.backing_qkdl_id,
        key_rate_bps=_rate(path),
        qber_percent=path.qkdl_performance.phys_perf[0].value,
        loss_db=path.phys_channel_att,
        stored_keys=state.qtrunk_stored_keys,
    )
