"""Where QKD keys end up, shown by a key manager that remembers them all."""

import base64
import json
import os
import secrets
import signal
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from qtrunk.generated import agent_pb2 as pb
from qtrunk_lab.ports import HOST
from qtrunk_lab.testing import wait_for

from .pair import LINK, needs_root


class KeyManager(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        keys = self.server.keys
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("enc_keys"):
            ids = [str(uuid.uuid4()) for _ in range(request["number"])]
            keys.update({id: secrets.token_bytes(32) for id in ids})
        else:
            ids = [entry["key_ID"] for entry in request["key_IDs"]]
        entries = [{"key_ID": id, "key": base64.b64encode(keys[id]).decode()} for id in ids]
        body = json.dumps({"keys": entries}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def count_keys(pair):
    """Runs the link on that key manager, and gives a search for its keys in any usual spelling."""
    tls = pair.authority.issue("kme", pair.folder / "kme", [HOST]).server_context()
    with ThreadingHTTPServer((HOST, 0), KeyManager) as server:
        server.keys = {}
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for end in pair.ends:
            end.tables["kme"] = {"url": f"https://{HOST}:{server.server_port}"}
        pair.secure(rekey_interval_s=0.02)
        wait_for(pair.alice.link, lambda link: link.keys.consumed > 20)

        def count(content):
            spellings = (bytes, base64.b64encode, lambda key: key.hex().encode())
            keys = list(server.keys.values())
            return sum(spell(key) in content for key in keys for spell in spellings)

        yield count
        server.shutdown()


def memory(agent):
    # Stopped, so that its mappings stand still.
    agent.process.send_signal(signal.SIGSTOP)
    os.waitpid(agent.process.pid, os.WUNTRACED)
    process, content = Path(f"/proc/{agent.process.pid}"), b""
    with (process / "mem").open("rb", buffering=0) as file:
        for mapping in (process / "maps").read_text().splitlines():
            span, access = mapping.split()[:2]
            if access.startswith("rw"):
                start, end = (int(address, 16) for address in span.split("-"))
                content += os.pread(file.fileno(), end - start, start).strip(b"\0")
    agent.process.send_signal(signal.SIGCONT)
    return content


def test_no_key_is_in_a_file_a_log_or_a_reply(pair, count_keys):
    pair.alice.apply(cipher="aes-128-gcm")
    for end in pair.ends:
        assert count_keys(end.call("GetAgent", with_traffic=True).SerializeToString()) == 0
        end.process.stop()
        files = [path for path in end.folder.rglob("*") if path.is_file()]
        assert {path.suffix for path in files} >= {".log", ".json", ".jsonl", ".note"}
        assert count_keys(b"".join(map(Path.read_bytes, files))) == 0


@needs_root
def test_zeroize_leaves_no_key_in_either_agents_memory(pair, count_keys):
    def count_in(end):
        return count_keys(memory(end))

    assert all(count_in(end) > 0 for end in pair.ends)
    pair.alice.call("ZeroizeLink", id=LINK)
    pair.await_state(pb.LINK_STATE_BLOCKED)
    wait_for(lambda: [count_in(end) for end in pair.ends], lambda counts: counts == [0, 0])


@needs_root
def test_a_traffic_key_leaves_memory_with_its_use(pair):
    relay = pair.relay_line()
    for end in pair.ends:
        end.tables["policy"] = {"allow_unprotected": ["xor"]}
        end.tables["line"][0]["engine"]["traffic"] = 0
    pair.secure(cipher="xor", rekey_interval_s=0)

    def holders(cell):
        """An empty cell is zeros after its first word, and `xor` repeats the key over them."""
        payload = cell[28:76]
        halves = (payload[32:48], payload[16:32])
        contents = (memory(end).replace(payload, b"") for end in pair.ends)
        return [any(half in content for half in halves) for content in contents]

    for verb in ("RotateKey", "ZeroizeLink"):
        cell = wait_for(lambda: relay.latest, lambda cell: cell and holders(cell) == [True, True])
        pair.alice.call(verb, id=LINK)
        wait_for(lambda cell=cell: holders(cell), lambda found: found == [False, False])


@needs_root
@pytest.mark.parametrize("privileged", [True, False])
def test_memory_is_locked_where_no_limit_can_make_an_allocation_fail(pair, privileged):
    if not privileged:
        limits = ["prlimit", "--memlock=8388608", "setpriv", "--bounding-set=-ipc_lock"]
        pair.alice.process.command = [*limits, *pair.alice.process.command]
    pair.secure()
    mappings = Path(f"/proc/{pair.alice.process.pid}/smaps").read_text().splitlines()
    flags = [line.split() for line in mappings if line.startswith("VmFlags")]
    assert {"lo" in each for each in flags if "wr" in each} == {privileged}
