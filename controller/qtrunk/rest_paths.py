"""Paths of the REST face. Apart from the client, so that a command's help needs no HTTP library."""

from urllib.parse import quote


def path_of(*segments: str) -> str:
    """A path under /v1 in which each segment stays one segment."""
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in segments)
