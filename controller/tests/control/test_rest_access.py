"""The REST face of a controller that has no agents and no QKD management: access and bad input."""

import re
import subprocess

import httpx
import pytest

from qtrunk_lab.testing import qtrunk


@pytest.fixture(scope="module")
def http(bare):
    with bare.client("operator", "operator") as client:
        yield client.http


def calls(http):
    """Every call in the OpenAPI document."""
    paths = http.get("/openapi.json").json()["paths"]
    return [(method, re.sub("{.*}", "x", path)) for path in paths for method in paths[path]]


def problem(response):
    assert response.headers["content-type"] == "application/problem+json"
    details = response.json()
    assert details["status"] == response.status_code
    assert details["title"] and "\n" not in details["detail"]
    return response.status_code, details["detail"]


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer qt_wrong", "Basic !!"])
def test_only_the_health_check_answers_without_a_token(http, authorization):
    others = [
        ("get", path)
        for path in (
            "/",
            "/console/",
            "/console/main.js",
            "/metrics",
            "/docs",
            "/openapi.json",
            "/v1/nothing",
        )
    ]
    for method, path in calls(http) + others:
        response = http.request(method, path, headers={"Authorization": authorization})
        if path == "/healthz":
            assert response.status_code == 200
        else:
            assert problem(response)[0] == 401
            assert "www-authenticate" in response.headers


def test_a_read_only_token_reads_and_changes_nothing(bare, http):
    bodies = {
        ("post", "/v1/links"): {"nodes": ["a", "b"]},
        ("post", "/v1/nodes"): {"name": "a", "address": "127.0.0.1:1"},
        ("patch", "/v1/nodes/x"): {"address": "127.0.0.1:1"},
    }
    with bare.client("viewer", "read-only") as viewer:
        assert viewer.get("/v1/links") == []
        for method, path in calls(http):
            if method != "get":
                response = viewer.http.request(method, path, json=bodies.get((method, path), {}))
                assert problem(response) == (403, "the token viewer is read-only"), path


def test_revoking_a_token_ends_its_stream_and_its_calls(bare):
    with bare.client("leaver", "operator") as leaver:
        assert "leaver\toperator" in bare.token("list")
        with leaver.http.stream("GET", "/v1/events") as stream:
            assert stream.headers["content-type"].startswith("text/event-stream")
            bare.token("revoke", "leaver")
            assert b"data:" not in stream.read()
        assert problem(leaver.http.get("/v1/links"))[0] == 401


def test_the_api_page_loads_only_from_the_controller(http):
    password = httpx.BasicAuth("", http.headers["authorization"].removeprefix("Bearer "))
    page = http.get("/docs", auth=password).text
    addresses = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)
    assert len(addresses) >= 3
    for address in addresses:
        assert re.match("/[^/]", address)
        assert http.get(address, auth=password).status_code == 200
    # A browser sends a password by itself, so one must not open the calls.
    assert http.get("/v1/links", auth=password).status_code == 401


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        (b"", 422, "body: is missing"),
        (b"{", 422, "the body is not JSON"),
        (b"\xff\xfe\xfd", 422, "the body is not JSON"),
        (b"[]", 422, "body: must be"),
        (b"[" * 60_000, 422, "nested too deeply"),
        (b'{"cipher":' + b"[" * 900 + b"]" * 900 + b"}", 422, "cipher: must be a valid string"),
        (b" " * 70_000, 413, "over the limit of 65,536 bytes"),
        (b'{"ciphre": "x"}', 422, "ciphre: is not a known field"),
        (b'{"a\\nb": 1}', 422, r"a\nb: is not a known field"),
        (b'{"cipher": null}', 422, "cipher: must be a valid string"),
        (b'{"rekey_interval_s": NaN}', 422, 'rekey_interval_s: must be "auto" or a number'),
        (b'{"rekey_interval_s": -1}', 422, 'rekey_interval_s: must be "auto" or a number'),
        (b'{"rekey_interval_s": true}', 422, 'rekey_interval_s: must be "auto" or a number'),
        (b'{"rekey_bytes": 1.5}', 422, "rekey_bytes: must be a valid integer"),
        # These are sound, so it comes to looking for the link.
        (b'{"rekey_bytes": 1e9}', 404, "no link is named x"),
        (b'\xef\xbb\xbf{"cipher": "AES-128-GCM"}\r\n', 404, "no link is named x"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_body_is_refused_with_its_cause(http, body, status, reason):
    got, detail = problem(http.patch("/v1/links/x", content=body))
    assert got == status and reason in detail, detail


def test_a_body_without_a_length_is_bounded_too(http):
    assert problem(http.patch("/v1/links/x", content=iter([b" " * 1000] * 100)))[0] == 413


def test_a_name_that_is_not_plain_text_is_refused(http):
    node = {"name": "<b>a</b>\n", "address": "127.0.0.1:1"}
    assert "name: must be 1 to 128 letters" in problem(http.post("/v1/nodes", json=node))[1]
    assert problem(http.get("/v1/links/a%0Ab")) == (404, r"no link is named a\nb")


def test_spans_are_not_supported_without_qkd_management(http):
    for response in (http.get("/v1/qkd/spans"), http.post("/v1/qkd/spans/L1/stop")):
        status, detail = problem(response)
        assert status == 501 and "not supported" in detail


def test_curl_needs_no_content_type(bare, http):
    curl = ["curl", "-s", "--noproxy", "*", "--cacert", bare.ca, f"{bare.url}/v1/links"]
    curl += ["-H", f"Authorization: {http.headers['authorization']}", "-d", '{"nodes":["a","b"]}']
    assert "a is not enrolled" in subprocess.check_output(curl, text=True)


def test_a_second_controller_cannot_use_the_same_state(bare):
    done = qtrunk("controller", "serve", "--config", bare.config, status=1)
    assert done.stderr == f"qtrunk: another controller is using {bare.config.parent}/state\n"
