"""A controller without a lab, readers of its metrics and audit log, and a browser."""

import json
import shutil
import sys
from contextlib import ExitStack, closing

import pytest
import tomli_w
from prometheus_client.parser import text_string_to_metric_families

from qtrunk.client import Client
from qtrunk.control.database import open_database
from qtrunk.control.tokens import Role, Tokens
from qtrunk.pki import Authority
from qtrunk.rest_paths import console_link
from qtrunk_lab.part import Part
from qtrunk_lab.ports import HOST, reserve_address
from qtrunk_lab.testing import PATIENCE_S, qtrunk


class Bare:
    """A controller with all three faces, to be started. `tables` go into its file."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.authority = Authority.create(folder / "ca", "test")
        self.tls = self.authority.issue("controller", folder, [HOST])
        self.faces = {face: reserve_address(stack) for face in ("rest", "grpc", "netconf")}
        self.url, self.ca = f"https://{self.faces['rest']}", self.tls.ca
        self.config, self.state = folder / "controller.toml", folder / "state"
        serve = [sys.executable, "-m", "qtrunk", "controller", "serve", "--config", self.config]
        self.part = Part("controller", serve, folder)
        stack.callback(self.part.stop)

    def start(self, **tables):
        files = {"certificate": "cert.pem", "private_key": "key.pem", "ca": "ca.pem"}
        tables |= {"format": 1, "state_dir": "state", "tls": files, "listen": self.faces}
        self.config.write_text(tomli_w.dumps(tables))
        self.part.start()
        self.secret = self.new_token("admin", "operator")
        self.api = self._stack.enter_context(Client(self.url, self.secret, self.ca))

    def token(self, *arguments):
        return qtrunk("controller", "token", *arguments, "--config", self.config).stdout.strip()

    def new_token(self, name, role):
        with closing(open_database(self.state / "controller.db")) as database:
            return Tokens(database).create(name, Role(role))

    def client(self, name, role):
        return Client(self.url, self.new_token(name, role), self.ca)


@pytest.fixture(scope="module")
def unstarted(tmp_path_factory):
    with ExitStack() as stack:
        controller = Bare(tmp_path_factory.mktemp("controller"), stack)
        yield controller
    assert "Traceback" not in controller.part.log.read_text()


@pytest.fixture(scope="module")
def bare(unstarted):
    unstarted.start()
    return unstarted


@pytest.fixture(scope="session")
def scrape():
    """Gives the values of a metric, of those samples that have these labels."""

    def values(api, name, **labels):
        families = text_string_to_metric_families(api.http.get("/metrics").text)
        return [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name.removeprefix("qtrunk_controller_") == name
            and labels.items() <= sample.labels.items()
        ]

    return values


@pytest.fixture(scope="session")
def audited():
    """Gives the signed entries that have these fields."""

    def entries(state, ca, **fields):
        lines = qtrunk("audit", "show", "--json", state, "--ca", ca).stdout.split("\n")
        return [entry for entry in map(json.loads, lines[:-1]) if fields.items() <= entry.items()]

    return entries


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the console's tests need chromium on the PATH"
    expect.set_options(timeout=1000 * PATIENCE_S)
    flags = ["--disable-gpu", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def open_console(browser):
    """Opens a sign-in link. A script's error, a breach of the CSP or a foreign request fails."""
    faults = []
    context = browser.new_context(ignore_https_errors=True)
    context.set_default_timeout(1000 * PATIENCE_S)

    def opened(url, token):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))

        def check(request):
            if not request.url.startswith(f"{url}/") or token in request.url.partition("#")[0]:
                faults.append(request.url)

        page.on("request", check)
        page.goto(console_link(url, token), wait_until="commit")
        return page

    yield opened
    context.close()
    assert faults == []
