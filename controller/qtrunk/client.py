"""A client of the controller's REST face."""

import base64
import json
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import httpx

from qtrunk.errors import QtrunkError

if TYPE_CHECKING:
    from qtrunk.library import Bundle

# A change may wait for an earlier one, then for a module's download, then for both ends.
_TIMEOUT = httpx.Timeout(200, connect=10)


class ApiError(QtrunkError):
    """The controller's refusal. `problem` is its RFC 9457 body."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(problem["detail"])
        self.status = status
        self.problem = problem


class Client:
    def __init__(self, url: str, token: str, ca: Path | None) -> None:
        if not url.lower().startswith("https://"):
            raise QtrunkError(f"the controller's address must start with https://, not {url!r}")
        if not (token.isascii() and token.isprintable() and token.strip()):
            raise QtrunkError("the token is empty, or has characters that no token has")
        try:
            self.http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {token.strip()}"},
                verify=ssl.create_default_context(cafile=ca),
                timeout=_TIMEOUT,
                trust_env=False,
            )
        except ssl.SSLError:
            raise QtrunkError(f"{ca}: not a PEM certificate") from None
        except OSError as error:
            raise QtrunkError(f"{ca}: {error.strerror}") from None
        except httpx.InvalidURL as error:
            raise QtrunkError(f"the controller's address {url!r} is wrong: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def set_timeout(self, seconds: float) -> None:
        self.http.timeout = httpx.Timeout(seconds)

    def get(self, path: str) -> Any:
        return self.call("GET", path)

    def post(self, path: str, body: object = None) -> Any:
        return self.call("POST", path, body)

    def patch(self, path: str, body: object) -> Any:
        return self.call("PATCH", path, body)

    def delete(self, path: str) -> None:
        self.call("DELETE", path)

    def add_module(self, bundle: "Bundle") -> Any:
        files = {"manifest": bundle.manifest, "signature": bundle.signature, "image": bundle.image}
        encoded = {name: base64.b64encode(content).decode() for name, content in files.items()}
        return self.post("/v1/modules", encoded)

    def call(self, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body)
        with self._reached():
            response = self.http.request(method, path, content=content)
            _check(response)
            return response.json() if response.content else None

    def events(self, after: int | None = None) -> Iterator[Any]:
        """Yields events until the controller ends the stream."""
        query = {} if after is None else {"after": after}
        with self._reached(), self.http.stream("GET", "/v1/events", params=query) as response:
            _check(response)
            for line in response.iter_lines():
                if line.startswith("data:"):
                    yield json.loads(line.removeprefix("data:"))

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, json.JSONDecodeError) as error:
            cause = str(error) or type(error).__name__
            raise QtrunkError(f"no controller answers at {self.http.base_url}: {cause}") from None


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    if response.headers.get("content-type") == "application/problem+json":
        raise ApiError(response.status_code, response.json())
    raise ApiError(response.status_code, {"detail": f"{response.url}: {response.reason_phrase}"})
