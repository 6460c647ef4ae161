"""The controller's certificates, which follow their files."""

import asyncio
import ssl
import time
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from datetime import UTC, datetime

import grpc

from qtrunk.control.events import Events
from qtrunk.errors import QtrunkError
from qtrunk.pki import Credentials, read_certificates

EXPIRY_WARNING_S = 14 * 86400
_CHECK_S = 1.0


@dataclass(frozen=True)
class Loaded:
    """One consistent reading of the files, in the forms that the libraries take."""

    https: ssl.SSLContext
    http2: ssl.SSLContext
    mutual: ssl.SSLContext
    """Demands a certificate of clients. On the two above, a token says who calls."""
    client: ssl.SSLContext
    channel: grpc.ChannelCredentials
    expires: float


def _contents(files: Credentials) -> tuple[bytes, ...]:
    return tuple(path.read_bytes() for path in astuple(files))


def _load(files: Credentials, contents: tuple[bytes, ...]) -> Loaded:
    https, http2 = files.server_context(), files.server_context()
    https.verify_mode = http2.verify_mode = ssl.CERT_NONE
    http2.set_alpn_protocols(["h2"])
    certificate, key, ca = contents
    # One CA that is left beside its successor stops nothing by running out.
    ends = [max(found.not_valid_after_utc for found in read_certificates(files.ca))]
    ends += [found.not_valid_after_utc for found in read_certificates(files.certificate)]
    return Loaded(
        https=https,
        http2=http2,
        mutual=files.server_context(),
        client=files.client_context(),
        channel=grpc.ssl_channel_credentials(ca, key, certificate),
        expires=min(ends).timestamp(),
    )


class Identity:
    """Connections that are open stay so. Each new one uses `loaded` as it then is."""

    def __init__(self, purpose: str, files: Credentials) -> None:
        self.purpose = purpose
        self.on_renewal: Callable[[], object] = lambda: None
        self._files = files
        self._in_use = self._seen = _contents(files)
        self.loaded = _load(files, self._in_use)
        self._warned = ""

    def check(self, events: Events) -> None:
        try:
            contents, before = _contents(self._files), self._seen
            self._seen = contents
            if contents != before:
                return  # a renewal writes several files, so wait until they rest
            if contents != self._in_use:
                self.loaded, self._in_use = _load(self._files, contents), contents
                self._warned = ""
                self.on_renewal()
                events.publish("certificate.renewed", self.purpose, self._validity())
        except (OSError, QtrunkError) as error:
            self._in_use = ()  # so that even the old files' return ends the alarm
            self._warn(events, "certificate.unusable", f"the old one stays in use: {error}")
            return
        if self.loaded.expires - time.time() < EXPIRY_WARNING_S:
            self._warn(events, "certificate.expiring", self._validity())

    def _validity(self) -> str:
        return f"valid until {datetime.fromtimestamp(self.loaded.expires, UTC):%Y-%m-%d %H:%M} UTC"

    def _warn(self, events: Events, kind: str, message: str) -> None:
        if message != self._warned:
            events.publish(kind, self.purpose, message)
        self._warned = message


async def follow_files(identities: Iterable[Identity], events: Events) -> None:
    while True:
        for identity in identities:
            identity.check(events)
        await asyncio.sleep(_CHECK_S)
