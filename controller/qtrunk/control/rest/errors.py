"""Every failure as an RFC 9457 problem."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict
from starlette.exceptions import HTTPException
from starlette.routing import compile_path
from starlette.types import Scope

from qtrunk.control.model import Reply
from qtrunk.control.problems import Invalid, NotFound, Problem
from qtrunk.validation import complaints, shown

MEDIA_TYPE = "application/problem+json"


class ProblemDetails(Reply):
    model_config = ConfigDict(extra="allow")

    type: str
    """`urn:qtrunk:problem:` and the kind, or `about:blank` where the status says it all."""
    title: str
    status: int
    detail: str
    """One line that names the cause."""


def documented(*problems: type[Problem]) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI responses for these problems."""
    content = {MEDIA_TYPE: {"schema": ProblemDetails.model_json_schema()}}
    return {
        int(status): {
            "description": "; ".join(kind.title for kind in problems if kind.status == status),
            "content": content,
        }
        for status in {kind.status for kind in problems}
    }


def problem_response(scope: Scope, problem: Problem) -> Response:
    scope["request"].problem = problem
    details = ProblemDetails(
        type=f"urn:qtrunk:problem:{problem.kind}",
        title=problem.title,
        status=problem.status,
        detail=str(problem),
    )
    return _response(details, problem.members, None)


def _response(
    details: ProblemDetails, members: Mapping[str, object], headers: Mapping[str, str] | None
) -> Response:
    body = json.dumps({**details.model_dump(), **members})
    return Response(body, details.status, headers, MEDIA_TYPE)


def report_as_problems(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def refused(request: Request, problem: Problem) -> Response:
        return problem_response(request.scope, problem)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = error.errors()
        if errors[0]["type"] == "json_invalid":
            position, cause = errors[0]["loc"][1], errors[0]["ctx"]["error"]
            return await refused(
                request, Invalid(f"the body is not JSON: {cause} at byte {position}")
            )
        # A location starts with the part of the request, which matters only where it is all.
        located = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in errors]
        return await refused(request, Invalid(complaints(located)))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        if error.status_code == HTTPStatus.BAD_REQUEST:
            return await refused(request, Invalid("the body is not JSON, or is nested too deeply"))
        details = ProblemDetails(
            type="about:blank",
            title=HTTPStatus(error.status_code).phrase,
            status=error.status_code,
            detail=f"there is no call {shown(request.method)} {shown(request.scope['path'])}",
        )
        request.scope["request"].problem = NotFound(details.detail)
        headers = dict(error.headers or {})
        # Starlette would name only the methods of the path's first route.
        for template, calls in app.openapi()["paths"].items():
            if "Allow" in headers and compile_path(template)[0].match(request.scope["path"]):
                headers["Allow"] = ", ".join(calls).upper()
        return _response(details, {}, headers)
