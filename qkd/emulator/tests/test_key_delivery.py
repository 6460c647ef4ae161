"""ETSI GS QKD 014 as clients see it, two independent ones included."""

import base64
import socket
import ssl
import subprocess
import sys
import uuid
from contextlib import ExitStack
from itertools import cycle, islice

import httpx
import pytest
from etsi_qkd_014_client import QKD014Client
from qkdsec.client import ETSI014Client, KMEHTTPError

from qtrunk.listening import MAX_STRANGERS
from qtrunk.pki import Credentials

NOT_FOUND = "one or more keys specified are not found on KME"


@pytest.fixture(scope="module")
def ready(emulator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    with emulator(folder, "--key-rate", "0", "--initial-keys", "2000") as ready:
        yield ready


def connect(sae, kme=None, tls=None):
    url = f"{kme or sae.kme}/api/v1/keys/"
    tls = tls or sae.credentials.client_context()
    return httpx.Client(base_url=url, verify=tls, timeout=60, trust_env=False)


@pytest.fixture(scope="module")
def saes(ready):
    clients = [connect(ready.saes[name]) for name in ("alice", "bob", "carol")]
    yield clients
    for client in clients:
        client.close()


def id_list(*keys):
    return {"key_IDs": [{"key_ID": key["key_ID"]} for key in keys]}


def test_etsi_qkd_014_client(ready):
    alice, bob = (
        QKD014Client(
            sae.kme.removeprefix("https://"), str(sae.certificate), str(sae.key), str(sae.ca)
        )
        for sae in (ready.saes["alice"], ready.saes["bob"])
    )
    code, status = alice.get_status("bob")
    assert (code, status.source_kme_id, status.slave_sae_id) == (200, "kme-alice", "bob")
    for options, count, size in (({}, 1, 32), ({"number": 3, "size": 512}, 3, 64)):
        _, drawn = alice.get_key("bob", **options)
        assert [len(base64.b64decode(key.key)) for key in drawn.keys] == [size] * count
        ids = [key.key_id for key in drawn.keys]
        _, collected = bob.get_key_with_key_IDs("alice", ids)
        assert [key.key for key in collected.keys] == [key.key for key in drawn.keys]
        code, error = bob.get_key_with_key_IDs("alice", ids)
        assert (code, error.message) == (400, NOT_FOUND)


@pytest.mark.parametrize(("method", "number"), [("GET", 1), ("POST", 4)])
def test_qkdsec(ready, method, number):
    carol, bob = (
        ETSI014Client(sae.kme, client_cert=(str(sae.certificate), str(sae.key)), verify=str(sae.ca))
        for sae in (ready.saes["carol"], ready.saes["bob"])
    )
    with carol, bob:
        before = bob.status("carol").stored_key_count
        drawn = carol.get_enc_keys("bob", number=number, method=method)
        ids = [key.key_id for key in drawn]
        assert bob.get_dec_keys("carol", key_ids=ids) == drawn
        assert bob.status("carol").stored_key_count == before - number
        with pytest.raises(KMEHTTPError):
            bob.get_dec_keys("carol", key_ids=ids)


def test_keys_are_distinct_and_named_by_uuids(saes):
    alice, bob, _ = saes
    keys = (
        bob.get("alice/enc_keys?number=1024").json()["keys"]
        + bob.post("alice/enc_keys").json()["keys"]
    )
    assert len({key["key"] for key in keys}) == len({uuid.UUID(k["key_ID"]) for k in keys}) == 1025
    assert all(str(uuid.UUID(key["key_ID"], version=4)) == key["key_ID"] for key in keys)
    assert alice.post("bob/dec_keys", json=id_list(*keys[1:])).json()["keys"] == keys[1:]
    shouted = {"key_ID": keys[0]["key_ID"].upper()}
    assert alice.get("bob/dec_keys", params=shouted).json()["keys"] == keys[:1]


def test_only_the_slave_collects_and_a_failed_request_takes_nothing(saes):
    alice, bob, carol = saes
    (key,) = alice.get("bob/enc_keys").json()["keys"]
    for client, master, keys, status in (
        (carol, "alice", [key], 401),
        (alice, "bob", [key], 401),
        (bob, "carol", [key], 400),
        (bob, "alice", [key, key], 400),
        (bob, "alice", [key, {"key_ID": str(uuid.uuid4())}], 400),
    ):
        reply = client.post(f"{master}/dec_keys", json=id_list(*keys))
        assert (reply.status_code, list(reply.json())) == (status, ["message"])
    assert bob.post("alice/dec_keys", json=id_list(key)).json()["keys"] == [key]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("carol/enc_keys?size=100", None, 400, "size shall be a multiple of 8"),
        ("carol/enc_keys?size=-8", None, 400, "size shall be from"),
        ("carol/enc_keys?number=0", None, 400, "from 1 to 1024"),
        ("carol/enc_keys?number=many", None, 400, "number shall be an integer"),
        ("carol/enc_keys?number=1&number=2", None, 400, "once"),
        ("carol/enc_keys?colour=red", None, 400, "nothing else"),
        ("carol/enc_keys?number=1000&size=1024", None, 503, "holds 500 keys"),
        ("carol/enc_keys", '{"number": "2"}', 400, "number"),
        ("carol/enc_keys", '{"additional_slave_SAE_IDs": ["bob"]}', 400, "multicast"),
        ("carol/enc_keys", '{"extension_mandatory": [{"x_y": 1}]}', 400, "not all extension_man"),
        ("carol/enc_keys", "[" * 100_000, 400, "Invalid JSON"),
        ("carol/enc_keys", " " * 270_000, 400, "is over 262144 bytes"),
        ("carol/dec_keys", None, 400, "names no key_ID"),
        ("carol/dec_keys", '{"key_IDs": ["bare"]}', 400, "key_IDs[0]"),
        ("nobody/status", None, 400, "'nobody' is not known"),
        ("alice/status", None, 400, "names the peer"),
        ("carol/other", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_requests_are_explained_and_take_nothing(saes, path, body, status, message):
    alice = saes[0]
    reply = alice.request("POST" if body else "GET", path, content=body)
    assert reply.status_code == status
    assert message in reply.json()["message"]
    assert alice.get("carol/status").json()["stored_key_count"] == 2000


def test_the_certificate_decides_who_is_served(ready):
    alice, manager = ready.saes["alice"], ready.management
    with connect(ready.saes["bob"], kme=alice.kme) as visitor:
        assert visitor.get("carol/enc_keys").status_code == 401
    for url, tls in (
        (alice.kme, ssl.create_default_context(cafile=alice.ca)),
        (alice.kme, Credentials(manager.certificate, manager.key, alice.ca).client_context()),
        (manager.url, ssl.create_default_context(cafile=manager.ca)),
        (manager.url, Credentials(alice.certificate, alice.key, manager.ca).client_context()),
    ):
        with connect(alice, url, tls) as stranger, pytest.raises(httpx.TransportError):
            stranger.get("bob/status")


def has_ended(connection):
    connection.setblocking(False)
    try:
        return connection.recv(1) == b""
    except BlockingIOError:
        return False
    except ConnectionResetError:
        return True


@pytest.mark.parametrize("opening", [b"", b"\x16\x03\x01\x3f\xff" + bytes(1000)], ids=len)
def test_a_flood_of_all_kmes_has_few_places_and_displaces_no_sae(ready, opening):
    ports = [httpx.URL(sae.kme).port for sae in ready.saes.values()]
    with ExitStack() as stack, connect(ready.saes["alice"]) as early:
        stream = early.get("bob/status").extensions["network_stream"]
        flood = []
        for port in islice(cycle(ports), MAX_STRANGERS + 300):
            flood.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            flood[-1].sendall(opening)
        # Each KME accepts in order, so once it has answered it has seen its share of the flood.
        for sae in ready.saes.values():
            with connect(sae) as late:
                assert late.get("nobody/status").status_code == 400
        assert sum(map(has_ended, flood)) >= 300
        assert early.get("bob/status").extensions["network_stream"] is stream


def test_a_restart_keeps_addresses_and_certificates(emulator, tmp_path):
    with emulator(tmp_path) as first:
        files = {file: file.read_bytes() for file in tmp_path.rglob("*.pem")}
        command = [sys.executable, "-m", "qtrunk_qkd", "--dir", tmp_path]
        rival = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert rival.stderr == f"qtrunk: another emulator is running in {tmp_path}\n"
    with emulator(tmp_path) as second, connect(second.saes["alice"]) as alice:
        assert alice.get("bob/status").json()["stored_key_count"] >= 100
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.pem")} == files
    assert second == first
