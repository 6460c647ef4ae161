"""Paths of the REST face. Apart from the client, so that a command's help needs no HTTP library."""

from urllib.parse import quote


def path_of(*segments: str) -> str:
    """A path under /v1 in which each segment stays one segment."""
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in segments)


def console_link(controller_url: str, token: str) -> str:
    """Opens the console, signed in. A browser sends nothing after the # to any server."""
    return f"{controller_url.rstrip('/')}/#token={quote(token, safe='')}"
