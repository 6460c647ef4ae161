"""Error replies, in the form of ETSI GS QKD 014 unless a quirk says otherwise."""

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from qtrunk_qkd.kme import Refusal

_PROXY_PAGE = "<html>\r\n<h1>Error</h1>\r\n" + "<!-- padding -->\r\n" * 200 + "</html>"


def new_app(error_body: str | None = None) -> FastAPI:
    async def reply(request: Request, error: Exception) -> Response:
        status, message = 400, "the request was cut short"
        if isinstance(error, Refusal):
            status, message = error.status, str(error)
        elif isinstance(error, HTTPException):
            status, message = error.status_code, error.detail
        if error_body == "empty":
            return Response(status_code=status)
        if error_body == "html":
            return HTMLResponse(_PROXY_PAGE, status)
        return JSONResponse({"message": message}, status)

    return FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((Refusal, HTTPException, ClientDisconnect), reply),
    )
