"""Lets schemathesis make every call, and judges the refusals of requests that fit the schema."""

import json
import os
import re
from contextlib import suppress

import schemathesis

from qtrunk.validation import split_address

# By node, and under "" for all others: an address of the test's own.
ADDRESSES = json.loads(os.environ["QTRUNK_TEST_ADDRESSES"])

# What no schema can say.
BEYOND_THE_SCHEMA = re.compile(
    r"unknown cipher |nodes: .* is not enrolled|nodes: a link needs two different|id: the nodes' "
    r"|(alice|bob|carol): (min_)?rekey_interval_s"
)


@schemathesis.hook
def before_call(context, case, kwargs):
    """The controller connects to a node's address, so none that is made up may reach it."""
    if case.path == "/v1/events":
        case.query = {**(case.query or {})}
        if str(case.query.get("once", False)).lower() in ("false", "0", "off", "no", "n", "f"):
            case.query["once"] = "true"
    if case.path.startswith("/v1/nodes") and isinstance(case.body, bytes | str):
        case.body = b"{"
    elif case.path.startswith("/v1/nodes") and isinstance(case.body, dict):
        with suppress(KeyError, TypeError, ValueError):
            split_address(case.body["address"])
            name = (case.path_parameters or {}).get("name", case.body.get("name"))
            case.body = {**case.body, "address": ADDRESSES.get(str(name), ADDRESSES[""])}


@schemathesis.check
def refuses_sound_requests_only_for_their_meaning(context, response, case):
    sound = case.meta is not None and case.meta.generation.mode.is_positive
    # A made-up module is never signed.
    if sound and response.status_code == 422 and case.path != "/v1/modules":
        assert BEYOND_THE_SCHEMA.match(response.json()["detail"]), response.json()["detail"]
