"""No QKD key of a lab run is in anything that the lab writes or answers."""

import base64
import gzip
import json
import ssl
import sys
import textwrap
from pathlib import Path
from random import Random
from urllib.parse import quote

import httpx
import pytest
from ncclient import manager

from qtrunk.generated import agent_pb2, controller_pb2
from qtrunk.pki import Authority
from qtrunk.validation import split_address
from qtrunk_faults.leaks import Search
from qtrunk_faults.rig import open_channel
from qtrunk_lab.options import FIRST_LINK, Options
from qtrunk_lab.testing import LINK, PATIENCE_S, LabUnderTest, wait_for

SPELLINGS = {
    "raw": bytes,
    "reversed": lambda key: key[::-1],
    "a part": lambda key: key[5:28],
    "hexadecimal": lambda key: key.hex(),
    "with colons": lambda key: key.hex(":").upper(),
    "in UTF-16": lambda key: key.hex().encode("utf-16"),
    "registers": lambda key: " ".join(f"0x{word:08x}" for word in memoryview(key).cast("I")),
    "Rust's Debug": lambda key: str(list(key)),
    "Rust's hexadecimal Debug": lambda key: f"[{', '.join(f'{byte:x}' for byte in key)}]",
    "signed bytes": lambda key: str(list(memoryview(key).cast("b"))),
    "an integer": lambda key: str(int.from_bytes(key, "little")),
    "Python's repr": repr,
    "a JSON string": lambda key: json.dumps(key.decode("latin-1")),
    "protobuf's text": lambda key: str(agent_pb2.PutModuleRequest(manifest=key)),
    "in a URL": quote,
    "base32": base64.b32encode,
    "base64": base64.b64encode,
    "base64, at an offset": lambda key: base64.urlsafe_b64encode(b"x" + key),
    "base64, wrapped": lambda key: "\r\n".join(textwrap.wrap(base64.b64encode(key).decode(), 10)),
    "base64 in hexadecimal": lambda key: base64.b64encode(key).hex(),
    "base64 in a list": lambda key: str(list(base64.b64encode(key))),
    "base64 in a URL": lambda key: quote(base64.b64encode(key), safe=""),
}

# The emulator, noting each key that it hands out.
TELLTALE = """
import runpy, sys
from qtrunk_qkd.kme import KeyManager
notes, draw = open(sys.argv.pop(1), "a", buffering=1), KeyManager.draw
def noting(*arguments):
    keys = draw(*arguments)
    notes.writelines(f"{key_id} {key}\\n" for key_id, key in keys)
    return keys
KeyManager.draw = noting
runpy.run_module("qtrunk", run_name="__main__")
"""


class WatchedLab(LabUnderTest):
    def _launch(self, name, command, folder):
        if name == "emulator":
            command = [sys.executable, "-c", TELLTALE, self.folder.parent / "keys", *command[3:]]
        return super()._launch(name, command, folder)

    def keys(self):
        lines = (self.folder.parent / "keys").read_text().splitlines()
        return {key_id: base64.b64decode(key) for key_id, key in map(str.split, lines)}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_search_finds_a_planted_key_and_no_other(spelling):
    random = Random(spelling)
    keys = [random.randbytes(32) for _ in range(10)]
    search = Search(keys)
    for key in keys:
        planted = SPELLINGS[spelling](key)
        planted = planted.encode() if isinstance(planted, str) else planted
        content = b"7 keys; key=%s." % planted + random.randbytes(50)
        assert search.keys_in(content) == search.keys_in(gzip.compress(content)) == {key}


def exercise(lab):
    """Through rotations, a change, a zeroize, a starved link and a killed agent."""
    lab.api.patch(LINK, {"rekey_interval_s": 0.05})
    wait_for(lab.link, lambda link: link["keys_consumed"] >= 15)
    lab.api.patch(LINK, {"cipher": "aes-128-gcm", "rekey_interval_s": 1})
    lab.api.post(f"{LINK}/zeroize")
    lab.api.post(f"{LINK}/resume")
    lab.parts["emulator"].kill()
    lab.restart(lab.parts["agent-bob"])
    wait_for(lab.link, lambda link: link["state"] in ("starved", "blocked"))
    lab.restart(lab.parts["emulator"])
    lab.await_state("secured")


def rest_replies(lab):
    ids = {"links": FIRST_LINK, "nodes": "alice"}
    for path, calls in lab.api.get("/openapi.json")["paths"].items():
        if "get" in calls and path != "/v1/events":
            filled = path.split("{")[0] + (ids[path.split("/")[2]] if "{" in path else "")
            yield f"REST {path}", lab.api.http.get(filled).raise_for_status().content
    last = lab.api.post(f"{LINK}/rotate")
    yield "REST rotate", json.dumps(last).encode()
    for event in lab.api.events(after=0):
        yield f"event {event['sequence']}", json.dumps(event).encode()
        if last["key_id"] in event["message"]:
            return


def grpc_replies(channel, service, requests, **options):
    """Of each call that only reads. Those of a stream are its first."""
    for method in service.methods:
        if method.name.startswith(("Get", "List", "Watch")):
            call = channel.unary_stream(f"/{service.full_name}/{method.name}")
            request = requests.get(method.input_type.name)
            body = request.SerializeToString() if request else b""
            yield method.name, next(call(body, timeout=PATIENCE_S, **options))


def controller_replies(lab):
    described = lab.description
    yield from rest_replies(lab)
    yield "controller's metrics", lab.api.http.get("/metrics").raise_for_status().content
    requests = {
        "Id": controller_pb2.Id(id=FIRST_LINK),
        "Name": controller_pb2.Name(name="bob"),
        "Watch": controller_pb2.Watch(after=0),
    }
    service = controller_pb2.DESCRIPTOR.services_by_name["Controller"]
    with lab.grpc_channel() as channel:
        token = [("authorization", f"Bearer {described['token']}")]
        yield from grpc_replies(channel, service, requests, metadata=token)

    host, port = split_address(described["netconf"])
    tls = {"certfile": described["client_cert"], "keyfile": described["client_key"]}
    with manager.connect_tls(
        host=host, port=port, protocol=ssl.PROTOCOL_TLS_CLIENT, ca_certs=described["ca"], **tls
    ) as session:
        yield "NETCONF get", session.get().xml.encode()
        yield "NETCONF get-config", session.get_config("running").xml.encode()


def agent_replies(lab, node):
    authority = Authority.open(lab.plan.folder / "pki/control")
    controller, prometheus = (
        authority.issue(name, lab.folder.parent / name) for name in ("controller", "prometheus")
    )
    requests = {
        "GetAgentRequest": agent_pb2.GetAgentRequest(with_traffic=True),
        "GetLinkRequest": agent_pb2.GetLinkRequest(id=FIRST_LINK, with_traffic=True),
    }
    with open_channel(lab.plan.apis[node], controller) as channel:
        service = agent_pb2.DESCRIPTOR.services_by_name["AgentService"]
        yield from grpc_replies(channel, service, requests)
    yield "metrics", fetch(f"https://{lab.plan.metrics[node]}/metrics", prometheus)


def fetch(url, credentials):
    reply = httpx.get(url, verify=credentials.client_context(), trust_env=False, timeout=PATIENCE_S)
    return reply.raise_for_status().content


def gather(lab):
    found = dict(controller_replies(lab))
    for node in lab.options.nodes:
        found |= {f"{node}'s {name}": reply for name, reply in agent_replies(lab, node)}
    management = lab.network.management
    for path in ("/metrics", "/v1/qkd_links"):
        found[f"emulator's {path}"] = fetch(management.url + path, management.credentials)
    for name, part in lab.parts.items():
        for file in ("cmdline", "environ"):
            found[f"{name}'s {file}"] = Path(f"/proc/{part.pid}/{file}").read_bytes()
        part.stop()
    files = [path for path in lab.folder.rglob("*") if path.is_file()]
    return found | {str(path.relative_to(lab.folder)): path.read_bytes() for path in files}


def test_no_key_of_a_lab_run_is_in_a_file_or_a_reply(tmp_path):
    options = Options(node_engines={"bob": "cpu"}, pairs=(("alice", "bob"),), traffic=False)
    with WatchedLab(tmp_path / "lab", options) as lab:
        exercise(lab)
        found = gather(lab)
        keys = lab.keys()

    # A key's ID is no secret. So these show that the places are those where a key would be.
    def mentions_a_key(content):
        return any(key_id.encode() in content for key_id in keys)

    mentions = " ".join(name for name, content in found.items() if mentions_a_key(content))
    for place in (
        "REST",
        "event",
        "GetLink",
        "NETCONF",
        "bob's GetAgent",
        ".log",
        "bob/state/audit",
    ):
        assert place in mentions
    for kind in ("to-bob.json", "to-bob.note", ".db", "controller/state/audit"):
        assert any(kind in name for name in found), kind

    search = Search(keys.values())
    assert [name for name, content in found.items() if search.keys_in(content)] == []
    database = next(content for name, content in found.items() if name.endswith(".db"))
    planted = next(iter(keys.values()))
    assert search.keys_in(database[:5000] + base64.b64encode(planted) + database[5000:]) == {
        planted
    }
