"""What outside clients ask of the controller, as an observer on the line sees it."""

import json
import ssl
import subprocess
from functools import partial

import pytest
from lxml import etree
from ncclient import manager

from qtrunk.validation import split_address
from qtrunk_lab.options import Options
from qtrunk_lab.testing import LINK, PATIENCE_S, LabUnderTest


@pytest.fixture(scope="module")
def lab(relay, tmp_path_factory):
    with LabUnderTest(tmp_path_factory.mktemp("lab"), Options(**relay.options)) as lab:
        yield lab


def curl(lab, cipher):
    command = ["curl", "-sS", "--fail", "--noproxy", "*", "--cacert", lab["ca"], "-X", "PATCH"]
    command += ["-H", f"Authorization: Bearer {lab['token']}", "-d", json.dumps({"cipher": cipher})]
    subprocess.run([*command, lab["controller"] + LINK], check=True)


def grpcurl(lab, cipher):
    command = ["grpcurl", "-cacert", lab["ca"], "-H", f"authorization: Bearer {lab['token']}"]
    command += ["-d", json.dumps({"id": "alice-bob", "settings": {"cipher": cipher}})]
    subprocess.run(
        [*command, lab["grpc"], "qtrunk.controller.v1.Controller/ChangeLink"], check=True
    )


def ncclient(lab, cipher):
    host, port = split_address(lab["netconf"])
    tls = {"certfile": lab["client_cert"], "keyfile": lab["client_key"], "ca_certs": lab["ca"]}
    with manager.connect_tls(
        host=host, port=port, protocol=ssl.PROTOCOL_TLS_CLIENT, timeout=PATIENCE_S, **tls
    ) as session:
        inputs = f"<link>alice-bob</link><cipher>{cipher}</cipher>"
        rpc = f'<change-cipher xmlns="urn:qtrunk:controller">{inputs}</change-cipher>'
        session.dispatch(etree.fromstring(rpc))


@pytest.mark.parametrize("client", [curl, grpcurl, ncclient])
def test_the_cells_change_with_the_cipher(lab, relay, client):
    relay.check_that_cells_follow(partial(client, lab.description))
