"""The gRPC face, through grpcurl."""

import base64
import json
import subprocess
from contextlib import closing

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from qtrunk.control import model
from qtrunk.control.grpc_face import MAX_MESSAGE_BYTES, SERVICE
from qtrunk.control.tokens import Role
from qtrunk.generated import controller_pb2
from qtrunk.generated.controller_pb2_grpc import ControllerStub
from qtrunk.qkd import Span
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, wait_for

lab = lab_fixture(engine="cpu")


def command(lab, *arguments, token=None, body=None):
    described = lab.description
    options = ["-cacert", described["ca"], "-emit-defaults"]
    options += ["-H", f"authorization: Bearer {token or described['token']}"]
    if body is not None:
        options += ["-d", json.dumps(body)]
    return ["grpcurl", *options, described["grpc"], *arguments]


def grpcurl(lab, method, token=None, **body):
    """The reply, or the text of the error."""
    line = command(lab, f"{SERVICE.full_name}/{method}", token=token, body=body)
    done = subprocess.run(line, capture_output=True, text=True)
    return done.stderr if done.returncode else json.loads(done.stdout)


@pytest.mark.parametrize(
    "name",
    ["Traffic", "CipherChange", "Preparation", "Node", "Line", "Cipher", "Module", "Event", "Span"],
)
def test_messages_have_the_members_of_the_rest_face(name):
    members = (Span if name == "Span" else getattr(model, name)).model_fields
    assert set(getattr(controller_pb2, name).DESCRIPTOR.fields_by_name) == set(members)


def test_there_is_a_method_for_each_rest_call(lab):
    paths = lab.api.get("/openapi.json")["paths"]
    operations = {call["operationId"] for path in paths.values() for call in path.values()}
    methods = {name.title().replace("_", "") for name in operations - {"check_health"}}
    assert methods == set(SERVICE.methods_by_name)


def test_grpcurl_changes_the_cipher(lab):
    settings = {"cipher": "camellia-256-gcm", "rekey_auto": True}
    link = grpcurl(lab, "ChangeLink", id="alice-bob", settings=settings)
    assert (link["cipher"], link["settings"]["rekey_auto"]) == ("camellia-256-gcm", True)
    assert lab.link()["last_change"]["to_cipher"] == "camellia-256-gcm"
    assert lab.faults() == NO_FAULTS


def test_the_other_methods(lab):
    assert grpcurl(lab, "CreateLink", nodes=["bob", "carol"])["id"] == "bob-carol"
    for method, state in [
        ("ZeroizeLink", "blocked"),
        ("ResumeLink", "secured"),
        ("RotateKey", "secured"),
        ("GetLink", "secured"),
    ]:
        assert grpcurl(lab, method, id="bob-carol")["state"] == state
    assert grpcurl(lab, "DeleteLink", id="bob-carol") == {}
    assert grpcurl(lab, "RemoveNode", name="carol") == {}
    assert grpcurl(lab, "EnrolNode", name="carol", address=lab.plan.apis["bob"])["state"] == "down"
    assert grpcurl(lab, "MoveNode", name="carol", address=lab.plan.apis["carol"])["state"] == "up"
    assert len(grpcurl(lab, "GetNode", name="carol")["lines"]) == 2
    assert grpcurl(lab, "StopSpan", id="L3")["status"] == "off"
    assert grpcurl(lab, "StartSpan", id="L3")["status"] == "active"
    for kind, count in {"Links": 1, "Nodes": 3, "Ciphers": 7, "Modules": 0, "Spans": 3}.items():
        assert len(grpcurl(lab, f"List{kind}")[kind.lower()]) == count


def test_a_signed_module_can_be_added_and_removed(lab):
    bundle = lab.signed_module("xor")
    files = {
        name: base64.b64encode(getattr(bundle, name)).decode()
        for name in ("manifest", "signature", "image")
    }
    assert "InvalidArgument" in grpcurl(lab, "AddModule", **files | {"signature": ""})
    module = grpcurl(lab, "AddModule", **files)
    assert [entry["id"] for entry in lab.api.get("/v1/modules")] == [module["id"]]
    assert grpcurl(lab, "RemoveModule", id=module["id"]) == {}


def test_errors_keep_their_reason(lab):
    for settings, expected in [
        ({"cipher": "rot13"}, ("InvalidArgument", "the known ones are aes-128-gcm")),
        ({"rekey_interval_s": -1}, ("InvalidArgument", "rekey_interval_s")),
        ({"cipher": "plain"}, ("FailedPrecondition", "plain")),
    ]:
        error = grpcurl(lab, "ChangeLink", id="alice-bob", settings=settings)
        assert all(part in error for part in expected), error
    assert "NotFound" in grpcurl(lab, "GetLink", id="nothing")


def test_an_oversized_malformed_or_deep_message_is_refused_without_a_trace(lab):
    token = [("authorization", f"Bearer {lab.description['token']}")]
    with closing(lab.grpc_channel()) as channel:
        change = channel.unary_unary(f"/{SERVICE.full_name}/ChangeLink")
        for message, code in [
            (bytes(MAX_MESSAGE_BYTES + 1), grpc.StatusCode.RESOURCE_EXHAUSTED),
            (b"\xff", grpc.StatusCode.INVALID_ARGUMENT),
            (b"\x7b" * 100_000 + b"\x7c" * 100_000, grpc.StatusCode.INVALID_ARGUMENT),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                change(message, metadata=token)
            assert refusal.value.code() == code
    assert "Traceback" not in lab.parts["controller"].log.read_text()


def test_tokens_and_roles_hold_here_too(lab):
    viewer = lab.new_token("viewer", Role.READ_ONLY)
    assert grpcurl(lab, "GetLink", viewer, id="alice-bob")["state"] == "secured"
    assert "PermissionDenied" in grpcurl(lab, "ZeroizeLink", viewer, id="alice-bob")
    with closing(lab.grpc_channel()) as channel:
        assert (
            health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status == 1
        )
        reflect = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        for method in [
            reflect,
            *(f"/{SERVICE.full_name}/{name}" for name in SERVICE.methods_by_name),
        ]:
            with pytest.raises(grpc.RpcError) as refusal:
                channel.unary_unary(method)(b"")
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_the_audit_log_and_the_metrics_know_who_called(lab, audited, scrape):
    state, ca = lab.plan.controller_file.parent / "state", lab.description["ca"]
    grpcurl(lab, "RotateKey", lab.new_token("rotor", Role.OPERATOR), id="alice-bob")
    [entry] = wait_for(lambda: audited(state, ca, kind="change", by="rotor"))
    assert (entry["face"], entry["from"], entry["action"]) == ("grpc", "127.0.0.1", "link.rotated")
    assert scrape(lab.api, "requests_total", face="grpc", operation="rotate_key", outcome="ok")


def test_the_watch_stream_shows_a_change_made_over_rest(lab):
    with closing(lab.grpc_channel()) as channel:
        token = [("authorization", f"Bearer {lab.description['token']}")]
        events = ControllerStub(channel).WatchEvents(controller_pb2.Watch(), metadata=token)
        events.initial_metadata()
        lab.api.patch(LINK, {"rekey_interval_s": 2})
        event = next(event for event in events if event.kind == "link.changed")
        assert (event.message, event.caller) == ("rekey_interval_s = 2.0", "lab")
