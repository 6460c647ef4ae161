"""Runs the controller and its faces until SIGINT or SIGTERM."""

import asyncio
import fcntl
import gc
import resource
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, contextmanager

import uvicorn

from qtrunk.control import grpc_face
from qtrunk.control.config import Config
from qtrunk.control.database import open_database
from qtrunk.control.netconf import server as netconf
from qtrunk.control.rest.app import create_app
from qtrunk.control.service import Controller
from qtrunk.errors import QtrunkError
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
        controller = Controller(config, database)
        work = asyncio.create_task(controller.run())
        work.add_done_callback(lambda _: stop.set())
        stack.push_async_callback(_end, work)
        await controller.nodes.first_contact()
        await stack.enter_async_context(_rest(controller, config))
        tls, listen = config.tls.credentials, config.listen
        if listen.grpc is not None:
            _listen("grpc", listen.grpc).close()  # gRPC would not say why it cannot listen
            await stack.enter_async_context(grpc_face.serve(controller, listen.grpc, tls))
        if listen.netconf is not None:
            listener = _listen("netconf", listen.netconf)
            await stack.enter_async_context(netconf.serve(controller, listener, tls))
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


class _HttpServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `serve` handles them for all faces


@asynccontextmanager
async def _rest(controller: Controller, config: Config) -> AsyncIterator[None]:
    context = config.tls.credentials.server_context()
    context.verify_mode = ssl.CERT_NONE  # the token says who calls
    server = _HttpServer(
        uvicorn.Config(
            create_app(controller),
            ssl_context_factory=lambda *_: context,
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=60,
            timeout_graceful_shutdown=_GRACE_S,
        )
    )
    serving = asyncio.create_task(server.serve([_listen("rest", config.listen.rest)]))
    try:
        yield
    finally:
        server.should_exit = True
        await serving
