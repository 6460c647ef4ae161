"""NETCONF's framing and filters, and the YANG model."""

import asyncio
import runpy
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from qtrunk.control.model import Link, LinkSettings
from qtrunk.control.netconf import schema, subtree, wire

LINKS = (
    '<links xmlns="urn:x"><link><id>a</id><cipher>one</cipher><status><state>up</state></status>'
    "</link><link><id>b</id><cipher>two</cipher></link></links>"
)
A_STATE = "<link><id>a</id><status><state>up</state></status></link>"
B = "<link><id>b</id><cipher>two</cipher></link>"


def read(stream, chunked=True):
    async def reading():
        reader = asyncio.StreamReader(limit=wire.MAX_MESSAGE_BYTES)
        reader.feed_data(stream)
        reader.feed_eof()
        return await wire.read_message(reader, chunked=chunked)

    return asyncio.run(reading())


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.binary(min_size=1) | st.sampled_from([b"\n##\n", b"\n#3\n", b"]]>]]>"]), min_size=1)
)
def test_chunks_join_whatever_they_hold(chunks):
    stream = b"".join(b"\n#%d\n%b" % (len(chunk), chunk) for chunk in chunks) + b"\n##\n"
    assert read(stream) == b"".join(chunks)


@pytest.mark.parametrize(
    ("stream", "chunked"),
    [
        (b"\n#0\n\n##\n", True),
        (b"\n#01\nx\n##\n", True),
        (b"\n#1\nxy\n##\n", True),
        (b"\n#4294967295\n", True),
        (b"\n##\n", True),
        (b"\n#1\nx##\n", True),
        (b"\n#1\nx \n##\n", True),
        (b"\n" * 100, True),
        (b"x" * (wire.MAX_MESSAGE_BYTES + 10), False),
    ],
    ids=[
        "empty chunk",
        "leading zero",
        "longer than said",
        "huge chunk",
        "no chunk",
        "no line break",
        "blank after the data",
        "only blank lines",
        "endless",
    ],
)
def test_bad_framing_is_refused_without_waiting_for_more(stream, chunked):
    with pytest.raises(wire.FramingError):
        read(stream, chunked)


@pytest.mark.parametrize(
    "message",
    [
        b'<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>',
        '<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>'.encode("utf-16"),
        b"<a>&x;</a>",
        b"<a>" * 40 + b"</a>" * 40,
        b"<a>" * 30_000 + b"</a>" * 30_000,
    ],
    ids=["entity", "entity in UTF-16", "undeclared entity", "deep", "very deep"],
)
def test_entities_and_deep_nesting_are_refused(message):
    with pytest.raises(wire.RpcError):
        wire.parse(message)


@pytest.mark.parametrize(
    ("selection", "kept"),
    [
        ("", ""),
        ('<links xmlns="urn:other"/>', ""),
        ("<links/>", LINKS),
        ("<links><link><id>c</id></link></links>", ""),
        ("<links><link><id>b</id></link></links>", f'<links xmlns="urn:x">{B}</links>'),
        ("<links><link><status/></link></links>", f'<links xmlns="urn:x">{A_STATE}</links>'),
        (
            "<links><link><id>a</id><status/></link><link><cipher>two</cipher></link></links>",
            f'<links xmlns="urn:x">{A_STATE}{B}</links>',
        ),
    ],
)
def test_subtree_filters(selection, kept):
    data = etree.fromstring(f"<data>{LINKS}</data>")
    subtree.prune(data, etree.fromstring(f"<filter>{selection}</filter>"))
    assert "".join(etree.tostring(part, encoding="unicode") for part in data) == kept


@pytest.mark.parametrize("element", [b'<b xmlns="urn:x}y"/>', b"<x:b/>", b'<b x:y="1"/>'])
def test_a_bad_name_is_refused_although_a_warning_follows_it(element):
    with pytest.raises(wire.RpcError, match="not XML"):
        wire.parse(b'<a>%b<c xmlns="relative"/></a>' % element)


def test_the_fuzzers_seeds_pass_its_checks(tmp_path):
    fuzz = runpy.run_path(Path(__file__).parents[2] / "fuzz" / "netconf_target.py")

    async def check_all():
        async with fuzz["target_in"](tmp_path) as target:
            for seed in fuzz["SEEDS"]:
                await target.check(seed)

    asyncio.run(check_all())


def test_the_model_passes_pyangs_lint():
    lint = ["pyang", "--lint", "--strict", "-Werror", schema.MODULE_FILE]
    done = subprocess.run(lint, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_model_has_every_setting_with_its_default():
    link = schema.named(schema.named(schema.Module.load().root, "links"), "link")
    defaults = {}
    for leaf in link.i_children:
        if default := leaf.search_one("default"):
            element = etree.Element("leaf")
            element.text = default.arg
            defaults[schema.member_of(leaf)] = schema.read(leaf, element)
    assert defaults == LinkSettings().model_dump()
    assert set(map(schema.member_of, schema.named(link, "status").i_children)) < set(
        Link.model_fields
    )
