"""A real OpenDaylight over two controllers. The first run fetches Java and builds it."""

import json
import os
import re
import select
import socket
import ssl
import subprocess
import tomllib
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import pytest
import tomli_w
from cryptography.hazmat.primitives import serialization

from qtrunk.control.tokens import Role
from qtrunk.pki import Authority
from qtrunk.validation import split_address
from qtrunk_lab.opendaylight.restconf import MOUNT_SETTINGS, TOPOLOGY, Restconf, mounted
from qtrunk_lab.options import Options
from qtrunk_lab.plan import tls_table
from qtrunk_lab.testing import PATIENCE_S, LabUnderTest, lab_fixture, qtrunk, wait_for

MANUAL = Path(__file__).parents[2] / "docs/opendaylight.md"
READ_FROM_LAB_JSON = ("ca", "token", "restconf")

west = lab_fixture(engine="cpu", traffic=False, pairs=(("alice", "bob"),))


@pytest.fixture(scope="module")
def lab(relay, tmp_path_factory):
    options = Options(**relay.options, opendaylight=True)
    with LabUnderTest(tmp_path_factory.mktemp("lab"), options) as lab:
        yield lab


def call(lab, operation, mount="lab", **inputs):
    path = f"/operations/{mounted(mount)}:{operation}"
    reply = lab.restconf.http.post(path, json={"input": {"link": "alice-bob", **inputs}})
    return reply.raise_for_status().json()["qtrunk-controller:output"]


def by_operation(lab, cipher):
    assert call(lab, "change-cipher", cipher=cipher)["cipher"] == cipher


def by_edit_with_curl(lab, cipher):
    described = lab.description
    command = ["curl", "-sS", "--fail", "--noproxy", "*", "--cacert", described["ca"], "-X", "PUT"]
    command += ["--oauth2-bearer", described["token"], "--json", json.dumps({"cipher": cipher})]
    url = f"{described['restconf']}/data/{mounted('lab')}:links/link=alice-bob/cipher"
    subprocess.run([*command, url], check=True)


@pytest.mark.parametrize("way", [by_operation, by_edit_with_curl])
def test_the_cells_change_with_the_cipher(lab, relay, way):
    relay.check_that_cells_follow(partial(way, lab))


def test_the_manuals_commands_work(lab):
    script = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    members = "".join(f"{name}) echo '{lab.description[name]}';; " for name in READ_FROM_LAB_JSON)
    script = re.sub(r"lab\(\) .*", f"lab() {{ case $1 in {members}esac; }}", script)  # needs no jq
    shown = subprocess.check_output(["bash", "-ec", script], env=os.environ | {"no_proxy": "*"})
    assert shown.count(b'"secured"') == 3
    assert (lab.link()["cipher"], lab.link()["rekey_interval_s"]) == ("ascon-aead128", "auto")


def test_rotate_zeroize_and_resume(lab):
    before = lab.api.patch("/v1/links/alice-bob", {"rekey_interval_s": 0})["key_id"]
    assert before != call(lab, "rotate")["key-id"] == lab.link()["key_id"]
    assert call(lab, "zeroize")["state"] == lab.link()["state"] == "blocked"
    call(lab, "resume")
    lab.await_state("secured")


def test_the_whole_model_can_be_read_and_a_refusal_keeps_its_reason(lab):
    for part, expected in (("links", "secured"), ("nodes", "carol"), ("spans", "qber-percent")):
        assert expected in lab.restconf.http.get(f"/data/{mounted('lab')}:{part}").text
    with pytest.raises(httpx.HTTPStatusError, match="400") as refusal:
        call(lab, "change-cipher", cipher="des")
    assert "the known ones are aes-128-gcm" in refusal.value.response.text


def test_restconf_needs_tls_and_a_token_with_the_right_role(lab):
    url, file = httpx.URL(lab.description["restconf"]), lab.plan.opendaylight_file
    read, rotate = f"/data/{mounted('lab')}:links", f"/operations/{mounted('lab')}:rotate"
    with pytest.raises(httpx.TransportError):
        httpx.get(url.copy_with(scheme="http"), trust_env=False)

    token = qtrunk("opendaylight", "token", "create", "viewer", "--config", file).stdout.strip()
    with Restconf(str(url), token, Path(lab.description["ca"])).http as http:
        assert http.get(read).status_code == 200
        assert http.post(rotate, json={"input": {"link": "alice-bob"}}).status_code == 403
        listed = qtrunk("opendaylight", "token", "list", "--config", file).stdout
        assert "viewer\tread-only\t" in listed and token not in listed
        qtrunk("opendaylight", "token", "revoke", "viewer", "--config", file)
        assert http.get(read).status_code == 401
        del http.headers["authorization"]
        for path in (f"{url}{read}", "/.well-known/host-meta", "/healthz/../restconf/data", "/"):
            assert http.get(url.join(path)).status_code == 401
        assert http.get(url.join("/healthz")).status_code == 200
    assert lab.restconf.http.post(rotate, json="x" * (1 << 20)).status_code == 413


def listeners(pid):
    owned = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            owned.add(str(descriptor.readlink()))
    return [
        (fields[1].partition(":")[0], int(fields[1].partition(":")[2], 16))
        for table in Path(f"/proc/{pid}/net").glob("[tu][cd]p*")
        for fields in map(str.split, table.read_text().splitlines()[1:])
        if f"socket:[{fields[9]}]" in owned and fields[3] in ("0A", "07")  # TCP or UDP, unconnected
    ]


def test_it_listens_on_loopback_only_and_akka_admits_nobody(lab):
    found = listeners(lab.parts["opendaylight"].pid)
    assert {host for host, _ in found} <= {"0100007F", "0000000000000000FFFF00000100007F"}
    [akka] = {port for _, port in found} - {split_address(lab.plan.restconf)[1]}

    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    with socket.create_connection(("127.0.0.1", akka), PATIENCE_S) as plain:
        # A plain Akka port would wait for more after these, the first bytes of its protocol.
        plain.sendall(b"AKKA\x01" + bytes(4))
        with suppress(ConnectionResetError):
            assert plain.recv(1) in (b"", b"\x15")  # the end, or a TLS alert
    with (
        socket.create_connection(("127.0.0.1", akka), PATIENCE_S) as plain,
        pytest.raises((ssl.SSLError, ConnectionResetError)),
    ):
        trusting.wrap_socket(plain)


def private_key(path, encoding, form):
    key = serialization.load_pem_private_key(path.read_bytes(), None)
    return key.private_bytes(encoding, form, serialization.NoEncryption())


def add_to_keystore(lab, name, files):
    """With OpenDaylight's own operations."""
    forms = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL)
    key = {"data": private_key(files.key, *forms).decode()}
    key["certificate-chain"] = [files.certificate.read_text()]
    entries = {"private-key": key, "trusted-certificate": {"certificate": files.ca.read_text()}}
    for kind, entry in entries.items():
        body = {"input": {kind: [{"name": name, **entry}]}}
        add = partial(lab.restconf.http.post, f"/operations/netconf-keystore:add-{kind}", json=body)
        wait_for(add, lambda reply: reply.is_success)  # they appear a little after the start


def mount(lab, name, address, key, **others):
    settings = dict(zip(("host", "port"), address, strict=True))
    settings |= {"protocol": {"name": "TLS"}, "key-based": {"username": name, "key-id": key}}
    body = {"node": [{"node-id": name, MOUNT_SETTINGS: settings | others}]}
    lab.restconf.http.put(f"/data/{TOPOLOGY}/node={name}", json=body).raise_for_status()


@contextmanager
def probe_mount(lab, key, **others):
    """A mount of a socket of this test."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        mount(lab, "probe", server.getsockname(), key, **others)
        yield server
        lab.restconf.http.delete(f"/data/{TOPOLOGY}/node=probe").raise_for_status()


def trusts(lab, key, files):
    context = files.server_context()
    context.verify_mode = ssl.CERT_NONE
    with probe_mount(lab, key) as server, server.accept()[0] as plain:
        plain.settimeout(PATIENCE_S)
        try:
            context.wrap_socket(plain, server_side=True).close()
        except ssl.SSLError as error:
            assert "CERTIFICATE_UNKNOWN" in str(error)
            return False
    return True


def test_a_mount_checks_the_servers_name_and_has_its_own_ca(lab, tmp_path):
    own, other = lab.plan.operators_ca, Authority.create(tmp_path / "ca", "another domain")
    stranger = other.issue("controller", tmp_path / "stranger", ["127.0.0.1"])
    add_to_keystore(lab, "other", stranger)
    assert trusts(lab, "file:lab", own.issue("controller", tmp_path / "right", ["127.0.0.1"]))
    assert not trusts(lab, "file:lab", own.issue("controller", tmp_path / "wrong", ["127.0.0.2"]))
    assert not trusts(lab, "file:lab", stranger)
    assert trusts(lab, "other", stranger)
    assert "No subject alternative names matching" in lab.parts["opendaylight"].log.read_text()


@pytest.mark.parametrize("unsafe", [{"tcp-only": True}, {"protocol": {"name": "SSH"}}])
def test_there_is_no_mount_over_plain_tcp_or_unverified_ssh(lab, unsafe):
    log = lab.parts["opendaylight"].log
    seen = len(log.read_text())
    with probe_mount(lab, "file:lab", **unsafe) as server:
        wait_for(lambda: log.read_text()[seen:], lambda news: "needs the protocol TLS" in news)
        assert select.select([server], [], [], 0)[0] == []


def test_a_mount_comes_back_with_its_controller(lab):
    lab.parts["controller"].kill()
    wait_for(lambda: lab.restconf.mount_status("lab") == "connecting")
    lab.parts["controller"].start()
    lab.restconf.await_mount("lab", PATIENCE_S)
    by_operation(lab, "aes-256-gcm")


def test_two_controllers_stay_mounted_across_a_crash_and_the_file_is_followed(lab, west, tmp_path):
    west.new_token("northbound", Role.OPERATOR)
    files = west.plan.operators_ca.issue("northbound", tmp_path, rsa_bits=2048)
    add_to_keystore(lab, "west", files)
    mount(lab, "west", split_address(west.description["netconf"]), "west")
    lab.restconf.await_mount("west", PATIENCE_S)
    call(lab, "change-cipher", "west", cipher="ascon-aead128")
    assert (lab.link()["cipher"], west.link()["cipher"]) == ("aes-256-gcm", "ascon-aead128")

    lab.parts["opendaylight"].kill()
    tables = tomllib.loads(lab.plan.opendaylight_file.read_text())
    tables["controller"][0]["name"] = "east"
    address = west.description["netconf"].replace("127.0.0.1", "localhost")
    again = {"name": "west-again", "address": address, "tls": tls_table(files)}
    tables["controller"].append(again)
    lab.plan.opendaylight_file.write_text(tomli_w.dumps(tables))
    lab.parts["opendaylight"].start()

    for name, domain, cipher in (
        ("east", lab, "aes-128-gcm"),
        ("west", west, "aes-192-gcm"),
        ("west-again", west, "camellia-256-gcm"),
    ):
        lab.restconf.await_mount(name, PATIENCE_S)
        call(lab, "change-cipher", name, cipher=cipher)
        assert domain.link()["cipher"] == cipher
    assert lab.restconf.mount_status("lab") is None
    assert "file:lab" not in lab.restconf.http.get("/data/netconf-keystore:keystore").text

    state = lab.plan.opendaylight_file.parent / "state"
    with (state / "journal/member-1-shard-default-config/data-1.log").open("rb") as journal:
        stored = journal.read(1 << 20)
    secret = private_key(files.key, serialization.Encoding.DER, serialization.PrivateFormat.PKCS8)
    assert b"west-again" in stored and secret[-64:] not in stored


def test_what_keeps_it_from_starting_is_said_in_one_line(lab, tmp_path):
    tables = tomllib.loads(lab.plan.opendaylight_file.read_text())

    def complaint(**changes):
        (tmp_path / "file.toml").write_text(tomli_w.dumps(tables | changes))
        done = qtrunk("opendaylight", "serve", "--config", tmp_path / "file.toml", status=1)
        [line] = done.stderr.splitlines()
        return line

    running = lab.plan.opendaylight_file.parent / "state"
    assert "another OpenDaylight is using" in complaint(state_dir=str(running))
    assert "Address already in use" in complaint()
    assert "two controllers are named" in complaint(controller=tables["controller"] * 2)
    tls, members = tables["controller"][0]["tls"], ["a:1", "b:1", "c:1"]
    cluster = {"members": members, "own": "d:1", "keystore_key": tls["ca"], "tls": tls}
    assert "own among them" in complaint(cluster=cluster)
    other_key = {"private_key": lab.description["client_key"]}
    assert "not the key of" in complaint(tls=tables["tls"] | other_key)
    (tmp_path / "state/journal").mkdir()
    (tmp_path / "state/keystore.key").unlink()
    assert "keystore.key is missing" in complaint()
    (tmp_path / "state/format").write_text("2")
    assert "from a newer qtrunk" in complaint()
