"""The NETCONF face, through ncclient."""

import socket
import ssl

import pytest
from lxml import etree
from ncclient import manager
from ncclient.operations import RPCError
from ncclient.transport import TransportError

from qtrunk.client import ApiError
from qtrunk.control.netconf.schema import MODULE_FILE
from qtrunk.control.netconf.wire import MAX_MESSAGE_BYTES
from qtrunk.control.tokens import Role
from qtrunk.pki import Authority
from qtrunk.validation import split_address
from qtrunk_lab.testing import LINK, NO_FAULTS, PATIENCE_S, lab_fixture, qtrunk, wait_for

NAMESPACE = "urn:qtrunk:controller"
BASE = "urn:ietf:params:xml:ns:netconf:base:1.0"

lab = lab_fixture(engine="cpu")


def connect(lab, name="lab", authority=None):
    credentials = (authority or lab.plan.operators_ca).issue(
        name, lab.folder / f"{name}-{bool(authority)}"
    )
    host, port = split_address(lab.description["netconf"])
    return manager.connect_tls(
        host=host,
        port=port,
        certfile=str(credentials.certificate),
        keyfile=str(credentials.key),
        ca_certs=lab.description["ca"],
        protocol=ssl.PROTOCOL_TLS_CLIENT,
        timeout=PATIENCE_S,
    )


@pytest.fixture(scope="module")
def session(lab):
    with connect(lab) as connected:
        yield connected


def edit(session, content, link="alice-bob", operation="merge"):
    entry = f'<link nc:operation="{operation}"><id>{link}</id>{content}</link>'
    links = f'<links xmlns="{NAMESPACE}" xmlns:nc="{BASE}">{entry}</links>'
    session.edit_config(f'<config xmlns="{BASE}">{links}</config>', target="running")


def call(session, name, **leaves):
    content = "".join(f"<{leaf}>{value}</{leaf}>" for leaf, value in leaves.items())
    reply = session.dispatch(etree.fromstring(f'<{name} xmlns="{NAMESPACE}">{content}</{name}>'))
    return leaves_of(etree.fromstring(reply.xml.encode()))


def leaves_of(element):
    return {etree.QName(leaf).localname: leaf.text for leaf in element}


def refusal(action, *arguments, **leaves):
    with pytest.raises(RPCError) as raised:
        action(*arguments, **leaves)
    return raised.value.tag, raised.value.message


def test_ncclient_changes_the_cipher_by_edit_and_by_rpc(lab, session):
    edit(session, "<cipher>camellia-256-gcm</cipher><rekey-interval-s>auto</rekey-interval-s>")
    link = lab.link()
    assert (link["last_change"]["to_cipher"], link["rekey_interval_s"]) == (
        "camellia-256-gcm",
        "auto",
    )
    status = call(session, "change-cipher", link="alice-bob", cipher="ascon-aead128")
    assert (status["state"], status["cipher"]) == ("secured", "ascon-aead128")
    assert lab.faults() == NO_FAULTS


def test_the_other_operations(session):
    key_ids = {call(session, "rotate", link="alice-bob")["key-id"] for _ in range(2)}
    assert len(key_ids) == 2
    assert call(session, "stop-span", span="L3")["status"] == "off"
    assert call(session, "start-span", span="L3")["key-rate-bps"] == "895.541"
    assert call(session, "zeroize", link="alice-bob")["state"] == "blocked"
    assert call(session, "resume", link="alice-bob")["state"] == "secured"


def test_a_link_is_created_replaced_and_deleted(lab, session):
    ends, path = "<first-node>bob</first-node><second-node>carol</second-node>", "/v1/links/east"
    edit(session, f"{ends}<rekey-bytes>1000000</rekey-bytes>", "east", "create")
    assert refusal(edit, session, ends, "east", "create")[0] == "data-exists"
    edit(session, "<max-key-age-s>100.5</max-key-age-s>", "east")
    assert (lab.link(path)["rekey_bytes"], lab.link(path)["max_key_age_s"]) == (10**6, 100.5)
    edit(session, f"{ends}<continue-without-qkd>true</continue-without-qkd>", "east", "replace")
    assert (lab.link(path)["rekey_bytes"], lab.link(path)["continue_without_qkd"]) == (0, True)
    edit(session, "", "east", "delete")
    assert refusal(edit, session, "", "east", "delete")[0] == "data-missing"


def test_get_has_state_and_get_config_can_be_sent_back(lab, session):
    everything = session.get().data_ele
    assert (
        len(everything.findall("{*}spans/{*}span"))
        == len(everything.findall("{*}nodes/{*}node"))
        == 3
    )
    assert everything.findtext("{*}ciphers/{*}cipher/{*}strength-bits") == "128"
    selection = f'<links xmlns="{NAMESPACE}"><link><id>alice-bob</id><status/></link></links>'
    [[link]] = session.get(("subtree", selection)).data_ele
    assert leaves_of(link).keys() == {"id", "status"}
    assert leaves_of(link[1])["qkd-path"] == "L1"

    assert refusal(session.get, ("subtree", f"<links>{'<link/>' * 600}</links>"))[0] == "too-big"

    config = session.get_config("running").data_ele
    assert config.find(".//{*}status") is None
    before = etree.tostring(config)
    config.tag = f"{{{BASE}}}config"
    session.edit_config(config, target="running", default_operation="replace")
    assert etree.tostring(session.get_config("running").data_ele) == before
    assert session.get_schema("qtrunk-controller").data == MODULE_FILE.read_text()
    listed = [entry.text for entry in everything.iterfind(".//{*}schema/{*}identifier")]
    assert "ietf-netconf-monitoring" in listed and len(listed) == 4
    for name in listed:
        assert f"module {name} {{" in session.get_schema(name).data


@pytest.mark.parametrize(
    ("content", "tag", "reason"),
    [
        ("<cipher>rot13</cipher>", "invalid-value", "the known ones are aes-128-gcm"),
        ("<cipher>plain</cipher>", "operation-failed", "plain"),
        ("<rekey-bytes>-1</rekey-bytes>", "invalid-value", "rekey-bytes"),
        ("<key-reserve>2</key-reserve>", "invalid-value", "key_reserve"),
        ("<colour>red</colour>", "unknown-element", "colour"),
        ("<status/>", "invalid-value", "not configuration"),
        ("<first-node>carol</first-node>", "invalid-value", "nodes cannot change"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(lab, session, content, tag, reason):
    got, message = refusal(
        edit, session, f"<min-rekey-interval-s>9</min-rekey-interval-s>{content}"
    )
    assert got == tag and reason in message, message
    assert lab.link()["min_rekey_interval_s"] == 0


def test_a_lock_holds_on_every_face_until_its_session_ends(lab, session):
    other = connect(lab)
    other.lock("running")
    assert refusal(session.lock, "running")[0] == "lock-denied"
    assert refusal(edit, session, "<rekey-bytes>12345678</rekey-bytes>")[0] == "in-use"
    with pytest.raises(ApiError, match="has locked"):
        lab.api.patch(LINK, {"rekey_bytes": 1})
    lab.api.post(f"{LINK}/rotate")
    edit(other, "<rekey-interval-s>2</rekey-interval-s>")
    session.kill_session(other.session_id)
    wait_for(lambda: not other.connected)
    lab.api.patch(LINK, {"rekey_interval_s": 1})


def test_the_audit_log_has_edits_and_what_was_malformed(lab, session, audited):
    state, ca = lab.plan.controller_file.parent / "state", lab.description["ca"]
    refusal(edit, session, "<shape>round</shape>")
    edit(session, "<rekey-bytes>424242424242</rekey-bytes>")
    who = {"by": "lab", "face": "netconf", "from": "127.0.0.1"}
    wait_for(lambda: audited(state, ca, **who, outcome="rekey_bytes = 424242424242"))
    assert "shape" in audited(state, ca, **who, kind="refusal", action="edit_config")[-1]["reason"]


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b'<!DOCTYPE rpc [<!ENTITY a "b">]><rpc>&a;</rpc>', b"entities are not allowed"),
        (b"<a>" * 40 + b"</a>" * 40, b"nested more than 32 deep"),
        (b" " * (MAX_MESSAGE_BYTES + 100), b"over the limit"),
    ],
    ids=["entity", "deep", "oversized"],
)
def test_a_hostile_message_gets_an_rpc_error(lab, message, reason):
    tls = lab.plan.operators_ca.issue("lab", lab.folder / "raw").client_context()
    address = split_address(lab.description["netconf"])
    capability = "<capability>urn:ietf:params:netconf:base:1.0</capability>"
    hello = f'<hello xmlns="{BASE}"><capabilities>{capability}</capabilities></hello>'
    plain = socket.create_connection(address, PATIENCE_S)
    with tls.wrap_socket(plain, server_hostname=address[0]) as connection:
        assert b"<hello" in connection.recv(4096)
        connection.sendall(hello.encode() + b"]]>]]>" + message + b"]]>]]>")
        assert reason in connection.recv(4096)


def test_a_certificate_acts_as_the_token_of_its_name(lab):
    lab.new_token("viewer", Role.READ_ONLY)
    viewer = connect(lab, "viewer")
    assert viewer.get_config("running").ok
    assert refusal(call, viewer, "zeroize", link="alice-bob")[0] == "access-denied"
    assert refusal(edit, viewer, "")[0] == refusal(viewer.lock, "running")[0] == "access-denied"
    qtrunk("controller", "token", "revoke", "viewer", "--config", lab.plan.controller_file)
    assert refusal(viewer.get) == ("access-denied", "the token viewer is revoked")
    for name, authority in [
        ("viewer", None),
        ("lab", Authority.create(lab.folder / "ca", "other")),
    ]:
        with pytest.raises((TransportError, OSError)):
            connect(lab, name, authority)
