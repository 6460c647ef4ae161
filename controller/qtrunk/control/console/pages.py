"""Serves the console's files, and the form that a browser without credentials is refused with."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from string import Template

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from qtrunk import generated
from qtrunk.control.problems import NotFound
from qtrunk.validation import shown

PATH = "/console"
# It holds a token's hash, which opens pages and no call. The prefix keeps it to this host and TLS.
COOKIE = "__Host-qtrunk-pages"

_HERE = Path(__file__).parent
_FOLDERS = (_HERE / "static", Path(generated.__file__).with_name("console"))
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def _headers(
    script: str = "'self'", style: str = "'self'", image: str = "'self'"
) -> dict[str, str]:
    policy = (
        f"default-src 'none'; script-src {script}; style-src {style}; img-src {image}; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _sign_in() -> tuple[str, dict[str, str]]:
    """All in one document, since its reader can load nothing else."""
    script = (_HERE / "sign-in.js").read_text("utf-8")
    style = (_HERE / "static" / "theme.css").read_text("utf-8")
    page = Template((_HERE / "sign-in.template").read_text("utf-8"))
    headers = _headers(_hash_source(script), _hash_source(style), "data:")
    return page.substitute(script=script, style=style), headers


def sign_in_page(status: int) -> Response:
    page, headers = _sign_in()
    return Response(page, status, headers, "text/html")


@cache
def _files() -> dict[str, Path]:
    paths = (path for folder in _FOLDERS for path in folder.glob("*"))
    return {path.name: path for path in paths if path.suffix in _TYPES}


def routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @router.get("/")
    async def show_sign_in() -> Response:
        return sign_in_page(200)

    @router.get(PATH)
    async def find_console() -> Response:
        return RedirectResponse(f"{PATH}/")

    @router.get(f"{PATH}/session")
    async def sign_in(request: Request) -> Response:
        caller = request.scope["request"].caller
        reply = JSONResponse({"name": caller.name, "role": caller.role}, headers=_headers())
        reply.set_cookie(COOKIE, caller.digest.hex(), secure=True, httponly=True, samesite="strict")
        return reply

    @router.delete(f"{PATH}/session")
    async def sign_out() -> Response:
        reply = Response(status_code=204)
        reply.delete_cookie(COOKIE, secure=True)
        return reply

    @router.get(PATH + "/{name:path}")
    async def show_console(name: str) -> Response:
        path = _files().get(name or "index.html")
        if path is None:
            raise NotFound(f"the console has no file {shown(name)}")
        return Response(path.read_bytes(), headers=_headers(), media_type=_TYPES[path.suffix])

    return router
