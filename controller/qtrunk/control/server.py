"""Runs the controller and its faces until SIGINT or SIGTERM."""

import asyncio
import fcntl
import gc
import resource
import signal
import socket
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, closing, contextmanager

from qtrunk.control import grpc_face
from qtrunk.control.config import Config
from qtrunk.control.database import open_database
from qtrunk.control.grpc_relay import relay_in
from qtrunk.control.netconf import server as netconf
from qtrunk.control.rest.app import create_app
from qtrunk.control.service import Controller
from qtrunk.errors import QtrunkError
from qtrunk.http_server import HttpServer
from qtrunk.listening import Listener
from qtrunk.validation import split_address

_GRACE_S = 2


async def serve(config: Config) -> None:
    """Prints `ready` once every face listens."""
    # Each node takes a socket, and the usual soft limit is 1,024 files.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        database = stack.enter_context(closing(open_database(config.database)))
        stack.enter_context(_sole_owner(config))
        controller = Controller(config, database, stack.enter_context(ExitStack()))
        work = asyncio.create_task(controller.run())
        work.add_done_callback(lambda _: stop.set())
        stack.push_async_callback(_end, work)
        await controller.nodes.first_contact()
        await _open_faces(controller, config, stack)
        stack.callback(controller.events.close)
        gc.freeze()  # full collections would otherwise walk every imported module, in mid-request
        print("ready", flush=True)
        await stop.wait()


async def _end(work: asyncio.Task[None]) -> None:
    work.cancel()
    await asyncio.wait([work])
    if not work.cancelled():
        work.result()


@contextmanager
def _sole_owner(config: Config) -> Iterator[None]:
    with (config.state_dir / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise QtrunkError(f"another controller is using {config.state_dir}") from None
        yield


def _listen(field: str, address: str) -> socket.socket:
    host, port = split_address(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise QtrunkError(f"listen.{field}: cannot listen on {address}: {error.strerror}") from None


async def _open_faces(controller: Controller, config: Config, stack: AsyncExitStack) -> None:
    identity, listeners = controller.identity, controller.metrics.listeners
    http = HttpServer(create_app(controller))
    listeners["rest"] = Listener(lambda: identity.loaded.https, http.protocol)
    if config.listen.netconf is not None:
        sessions = netconf.Server(controller)
        listeners["netconf"] = Listener(lambda: identity.loaded.mutual, sessions.protocol)
    if config.listen.grpc is not None:
        relay = stack.enter_context(relay_in(config.state_dir))
        listeners["grpc"] = Listener(lambda: identity.loaded.http2, relay.protocol)
    # On the way out: take no more connections, answer what is under way, and hang up.
    for listener in listeners.values():
        stack.callback(listener.abort_all)
    if config.listen.grpc is not None:
        await stack.enter_async_context(grpc_face.serve(controller, relay))
    stack.push_async_callback(http.finish, _GRACE_S)
    for face, listener in listeners.items():
        listening = stack.enter_context(_listen(face, getattr(config.listen, face)))
        stack.push_async_callback(_end, asyncio.create_task(listener.serve(listening)))
