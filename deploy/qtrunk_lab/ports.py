"""Loopback ports that stay free until a part of the lab binds them, and across its restarts."""

import secrets
import socket
from contextlib import ExitStack

from qtrunk.errors import QtrunkError

HOST = "127.0.0.1"
# Under the range from which Linux gives ports to outgoing connections.
_RANGE = range(10_000, 32_768)
_ATTEMPTS = 200


def reserve_address(stack: ExitStack) -> str:
    """HOST:PORT, free for TCP and UDP, and kept from other labs until the stack closes."""
    for _ in range(_ATTEMPTS):
        address = (HOST, secrets.choice(_RANGE))
        holder = socket.socket()
        try:
            holder.bind(address)
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(address)
        except OSError as error:
            holder.close()
            cause = error.strerror
            continue
        # Set only after binding, this lets a server listen here while the bind above still fails.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        stack.enter_context(holder)
        return f"{HOST}:{address[1]}"
    raise QtrunkError(f"found no free port on {HOST}: {cause}")
