"""The console in headless Chromium, against a lab."""

import re
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from qtrunk.control.console.pages import COOKIE
from qtrunk.control.tokens import Role
from qtrunk_lab.testing import LINK, lab_fixture, qtrunk, wait_for

AXE = Path(__file__).parents[3] / "build/npm/node_modules/axe-core/axe.min.js"
SPY_ON_CANVAS = """() => {
    const fill = CanvasRenderingContext2D.prototype.fillText;
    window.drawn = new Set();
    CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        drawn.add(text);
        fill.call(this, text, ...place);
    };
}"""

lab = lab_fixture(engine="cpu")


def signed_in(open_console, lab, token=None):
    page = open_console(lab.description["controller"], token or lab.description["token"])
    expect(page.locator("#link-state")).to_have_text("secured")
    return page


def tab_to(page, name):
    control = page.locator(f"[aria-label='{name}'], button:text-is('{name}')")
    for _ in range(20):
        if control.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the keyboard does not reach {name}")


def await_drawn(page, text):
    wait_for(lambda: page.evaluate("[...drawn]"), lambda drawn: text in drawn)


def accessibility_faults(page):
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({preload: false})")["violations"]
    return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


def test_a_newcomer_does_it_all_by_keyboard_and_sees_that_nothing_was_lost(lab, open_console):
    page, token = signed_in(open_console, lab), lab.description["token"]
    assert page.url == f"{lab.description['controller']}/console/"
    page.evaluate(SPY_ON_CANVAS)
    expect(page.locator("#goodput-legend")).to_contain_text(re.compile(r"delivered [1-9].* Mb/s"))
    expect(page.locator("#goodput-chart-title")).to_contain_text("in wall time")
    expect(page.locator("#keys-legend")).to_contain_text(re.compile(r"used 2[4-6]\d b/s"))

    tab_to(page, "Cipher")
    page.keyboard.type("cam")
    tab_to(page, "Change cipher")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_contain_text(
        re.compile(r"changed to camellia-256-gcm in .* 0 frames lost since then; [1-9]")
    )
    assert lab.link()["cipher"] == "camellia-256-gcm"
    await_drawn(page, "camellia-256-gcm")

    tab_to(page, "Time between keys")
    page.keyboard.press("Home")
    for button, outcome in (("Set interval", "interval is set"), ("Rotate key now", "new key")):
        tab_to(page, button)
        expect(page.locator(":focus")).to_be_enabled()
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_contain_text(outcome)
    expect(page.locator("#events li", has_text="link.rotated")).to_contain_text("by lab")

    tab_to(page, "Stop span L1")
    for label, path, pace in (("Start", "L2 + L3", "750 ms"), ("Stop", "L1", "190 ms")):
        expect(page.locator(":focus")).to_be_enabled()
        page.keyboard.press("Space")
        expect(page.locator(":focus")).to_have_text(label)
        expect(page.locator("#ring .in-use text")).to_have_text(path.split(" + "))
        expect(page.locator("#keys-note")).to_have_text(f"one every {pace}, auto")
    expect(page.locator("#lost-figure")).to_have_text("0")

    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert accessibility_faults(page) == []
    page.go_back()
    assert token not in page.url and token not in lab.parts["controller"].log.read_text()
    lab.api.patch(LINK, {"rekey_interval_s": 1})


def test_a_refusal_shows_its_reason_and_a_restart_needs_no_reload(lab, open_console):
    page = signed_in(open_console, lab)
    page.once("dialog", lambda dialog: dialog.accept())
    page.select_option("#cipher", "plain")
    page.click("text=Change cipher")
    expect(page.locator("#outcome")).to_contain_text(re.compile("Not done: .*plain is not allowed"))

    lab.parts["controller"].kill()
    expect(page.locator("#contact")).to_contain_text("does not answer; these figures are from")
    expect(page.locator("#rotate")).to_be_disabled()
    lab.parts["controller"].start()
    expect(page.locator("#contact")).to_have_text("live")
    lab.api.post(f"{LINK}/zeroize")
    expect(page.locator("#link-state")).to_have_text("zeroized")
    lab.api.post(f"{LINK}/resume")
    expect(page.locator("#events li", has_text="link.resumed")).to_have_count(1)
    expect(page.locator("#events li", has_text="link.refused")).to_have_count(1)


def test_a_read_only_token_looks_until_it_is_revoked(lab, open_console):
    page = signed_in(open_console, lab, lab.new_token("viewer", Role.READ_ONLY))
    expect(page.locator("#who")).to_contain_text("viewer, read-only")
    expect(page.locator("#spans button")).to_have_count(3)
    expect(page.locator("main button:not([aria-disabled=true])")).to_have_count(0)

    # The cookie opens pages, and nothing that holds data.
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Strict")
    by_cookie = {"Cookie": f"{COOKIE}={cookie['value']}"}
    for path, headers, status in [
        ("/console/main.js", by_cookie, 200),
        ("/console/%2E%2E/pages.py", by_cookie, 404),
        ("/v1/links", by_cookie, 401),
        ("/metrics", by_cookie, 401),
        ("/v1/links", {"Authorization": f"Bearer {cookie['value']}"}, 401),
        ("/console/", {"Accept": "text/html"}, 401),
    ]:
        request = httpx.Request("GET", lab.description["controller"] + path, headers=headers)
        assert lab.api.http.send(request).status_code == status, path

    qtrunk("controller", "token", "revoke", "viewer", "--config", lab.plan.controller_file)
    expect(page.get_by_role("alert")).to_have_text("The token is unknown or revoked.")
    assert accessibility_faults(page) == []
    page.keyboard.type(lab.description["token"])
    page.keyboard.press("Enter")
    expect(page.locator("#who")).to_have_text("lab, operator")
    page.click("text=Sign out")
    expect(page.get_by_label("Token")).to_be_focused()
    assert page.context.cookies() == [] and page.evaluate("sessionStorage['qtrunk-token']") is None
