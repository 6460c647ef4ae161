"""A controller of 105 links, whose pretended agents and QKD network put markup in every text."""

import itertools
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import pytest
from playwright.sync_api import expect

from qtrunk.client import ApiError
from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated import agent_pb2_grpc
from qtrunk_lab.ports import HOST, reserve_address
from qtrunk_lab.testing import qtrunk, wait_for

MARKUP = """<img src=x onerror="alert('x')">&amp;\\"""
NASTY = f"{MARKUP}\nFORGED line\r\x1b[2J\u202e"
NODES = [f"n{number:02}" for number in range(15)]
FIRST = "n00-n01"


class Agent(agent_pb2_grpc.AgentServiceServicer):
    """It leads the lines to later nodes, and holds their links from the start."""

    def __init__(self, name, closing):
        self.lines = [self._line(name, peer) for peer in NODES if peer != name]
        self._closing = closing

    @staticmethod
    def _line(name, peer):
        link_id = "-".join(sorted((name, peer)))
        link = pb.Link(id=link_id, state=pb.LINK_STATE_SECURED, cipher="aes-256-gcm", key_id="k")
        link.settings.CopyFrom(
            pb.LinkSettings(
                cipher="aes-256-gcm",
                rekey_interval_s=1,
                rekey_bytes=0,
                min_rekey_interval_s=0,
                max_key_age_s=3600,
                continue_without_qkd=False,
                min_strength_bits=0,
            )
        )
        link.traffic.simulated = True
        if link_id == FIRST:
            link.state = pb.LINK_STATE_STARVED
            link.reason = link.cipher = link.key_id = link.changing_to = NASTY
        ciphers = [pb.Cipher(name=cipher, strength_bits=256) for cipher in ("aes-256-gcm", NASTY)]
        return pb.Line(name=peer, peer=peer, leads=name < peer, ciphers=ciphers, link=link)

    def GetAgent(self, request, context):
        stranger = pb.Line(name=NASTY, peer=NASTY, leads=True, engine=NASTY)
        stranger.link.id, stranger.link.state = NASTY, pb.LINK_STATE_BLOCKED
        return pb.Agent(version=NASTY, lines=[*self.lines, stranger])

    def WatchLines(self, request, context):
        for step in itertools.count():
            for line in self.lines:
                line.link.traffic.elapsed_s = step * 1e-3
                del line.link.traffic.ports[:]
                line.link.traffic.ports.add(out_bytes=step * 10**7)
                line.link.traffic.checker.good_frames = 10
                line.link.traffic.checker.lost_frames = 3
                line.link.traffic.line.cells_dropped_bad_tag = step * (line.link.id == FIRST)
                yield line
            if self._closing.wait(request.interval_s):
                return

    def GetLink(self, request, context):
        return next(line.link for line in self.lines if line.link.id == request.id)

    ApplyLink = GetLink

    def RotateKey(self, request, context):
        context.set_trailing_metadata([("qtrunk-failure", "FAILURE_NO_KEY")])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, NASTY)


class Network(BaseHTTPRequestHandler):
    PERFORMANCE = {"skr": 512, "phys_perf": [{"value": 1}]}  # noqa: RUF012

    def _reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(encoded := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(encoded)

    def _span(self, name, status):
        return {
            "qkdl_id": name,
            "qkdl_enable": True,
            "qkdl_status": status,
            "qkdl_local": {"qkdn_id": NASTY},
            "qkdl_remote": {"qkdn_id": "<b>"},
            "qkdl_performance": self.PERFORMANCE,
            "phys_channel_att": 1,
            "qtrunk_length_km": 1,
            "qtrunk_cut": True,
        }

    def _request(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def do_GET(self):
        self._reply(
            {"qkd_links": [self._span(NASTY, "ACTIVE"), self._span(f"{NASTY}2", "PENDING")]}
        )

    def do_PATCH(self):
        self._request()
        self._reply(self._span(NASTY, "ACTIVE"))

    def do_POST(self):
        path = {"backing_qkdl_id": [NASTY], "qkdl_performance": self.PERFORMANCE}
        state = {"qtrunk_path": path | {"phys_channel_att": 1}, "qtrunk_candidates": []}
        pairs = len(self._request()["qkd_applications"])
        self._reply({"qkd_applications": pairs * [state | {"qtrunk_stored_keys": 1}]})

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def fleet(unstarted):
    with ExitStack() as stack:
        tls = unstarted.authority.issue("pretender", unstarted.folder / "others", [HOST, *NODES])
        network = stack.enter_context(ThreadingHTTPServer((HOST, 0), Network))
        network.socket = tls.server_context().wrap_socket(network.socket, server_side=True)
        threading.Thread(target=network.serve_forever).start()
        stack.callback(network.shutdown)
        unstarted.start(qkd={"url": f"https://{HOST}:{network.server_port}"})

        keys = grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
        closing = threading.Event()
        for name in NODES:
            server, address = grpc.server(ThreadPoolExecutor(3)), reserve_address(stack)
            agent_pb2_grpc.add_AgentServiceServicer_to_server(Agent(name, closing), server)
            server.add_secure_port(address, keys)
            server.start()
            stack.callback(server.stop, 0)
            stack.callback(closing.set)
            enrolled = unstarted.api.post("/v1/nodes", {"name": name, "address": address})
            assert enrolled["state"] == "up", enrolled
        for pair in itertools.combinations(NODES, 2):
            unstarted.api.post("/v1/links", {"nodes": pair})
        yield unstarted
        unstarted.part.stop()


def test_names_that_users_give_are_refused(fleet):
    for name in (MARKUP, 'a"b', "a\nb", "a\n"):
        for path, body in [
            ("/v1/links", {"id": name, "nodes": NODES[:2]}),
            ("/v1/links", {"nodes": [name, "n01"]}),
            ("/v1/links", {"nodes": NODES[:2], "cipher": name}),
            ("/v1/nodes", {"name": name, "address": f"{HOST}:1"}),
        ]:
            with pytest.raises(ApiError, match="must be 1 to 128 letters, digits"):
                fleet.api.post(path, body)
    refused = qtrunk("controller", "token", "create", NASTY, "--config", fleet.config, status=1)
    assert "must be 1 to 128 letters" in refused.stderr


def test_the_console_shows_it_as_text(fleet, open_console):
    page = open_console(fleet.url, fleet.secret)
    expect(page.locator("#link-id")).to_have_text(FIRST)
    page.click("#rotate")
    for place in ("link-reason", "link-about", "cipher", "cipher-figure", "cipher-note", "outcome"):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    page.click("#spans button >> nth=0")
    expect(page.locator("#events li", has_text="span.stopped")).to_contain_text(MARKUP)
    for place in ("path", "spans", "ring"):
        expect(page.locator(f"#{place}")).to_contain_text(MARKUP)
    expect(page.locator("main img, main [onerror], #ring b")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_console_finds_one_link_of_many_and_shows_its_losses(fleet, open_console):
    page = open_console(fleet.url, fleet.secret)
    expect(page.locator("#fleet")).to_have_text("104 of 105 secured")
    page.fill("#filter", "N13")
    expect(page.locator("#links input")).to_have_count(14)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#link-id")).to_have_text("n01-n13")
    expect(page.locator("#lost-figure")).to_have_text("6")
    expect(page.locator("#goodput-note")).to_contain_text("160 Gb/s in simulated time")
    page.check("#simulated")
    expect(page.locator("#goodput-chart-title")).to_contain_text("in simulated time")
    expect(page.locator("#goodput-legend")).to_have_text("delivered 160 Gb/s")


def test_metrics_keep_it_inside_their_labels(fleet, scrape):
    assert scrape(fleet.api, "link_cipher_info", cipher=NASTY) == [1]
    assert scrape(fleet.api, "span_keys_per_second", span=NASTY) == [2]
    assert len(scrape(fleet.api, "link_path_span", span=NASTY)) == 105
    page = fleet.api.http.get("/metrics").content
    checked = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, b"")


def test_logs_and_terminals_get_one_line_and_no_control_character(fleet, audited):
    for path in (f"/v1/links/{FIRST}/rotate", "/v1/links/a%0AFORGED%1B/rotate"):
        with pytest.raises(ApiError) as refusal:
            fleet.api.post(path)
        assert str(refusal.value).isprintable()
    wait_for(lambda: audited(fleet.state, fleet.ca, kind="refusal", outcome="not-found"))
    alarms = {entry["alarm"] for entry in audited(fleet.state, fleet.ca, kind="alarm")}
    assert alarms >= {"link.starved", "link.blocked", "link.bad_tags", "span.cut"}
    (token := fleet.folder / "token").write_text(fleet.secret)
    connection = ("--controller", fleet.url, "--ca", fleet.ca, "--token-file", token)
    for text in (
        fleet.part.log.read_bytes().decode(),
        qtrunk("audit", "show", fleet.state, "--ca", fleet.ca).stdout,
        qtrunk("status", *connection).stdout,
        qtrunk("links", "show", FIRST, *connection).stdout,
    ):
        assert "<img src=x" in text and not re.search("^FORGED|[\r\x1b\u202e]", text, re.M)
