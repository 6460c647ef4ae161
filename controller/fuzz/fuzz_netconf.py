"""Fuzzes the NETCONF face. Usage: fuzz_netconf.py CORPUS_FOLDER [libFuzzer's options]"""

import asyncio
import copy
import random
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import atheris
from lxml import etree

with atheris.instrument_imports(include=["qtrunk.control.netconf"]):
    from netconf_target import FILTER, OPERATION, SEEDS, target_in

TOKENS = ("\n#", "\n##\n", "]]>]]>", "<![CDATA[", "<!DOCTYPE", "&#x", "xmlns:", "<?xml ", "<!--")


VALUES = (
    *(
        "",
        "a",
        "b",
        "up",
        "L2",
        "auto",
        "true",
        "-1",
        "1e9",
        "0.0000001",
        "9" * 20,
        "]]>]]>",
        "\x85",
    ),
    *("merge", "replace", "create", "delete", "remove", "none", "xpath", "running", "yang"),
)
ATTRIBUTES = ("operation", "type", "message-id", "{urn:x}other")
TREES = [etree.fromstring(seed[1:]) for seed in SEEDS if seed[0] in (FILTER, OPERATION)]
PARTS = [element for tree in TREES for element in tree.iter()]


def mutate(data: bytes, max_bytes: int, seed: int) -> bytes:
    """Changed bytes are seldom XML, so most changes are made to the tree."""
    chance = random.Random(seed)
    with suppress(etree.XMLSyntaxError, ValueError):
        if chance.random() < 0.7:
            root = etree.fromstring(data[1:])
            _change(chance.choice(list(root.iter("*"))), chance)
            return (data[:1] + etree.tostring(root))[:max_bytes]
    return bytes(atheris.Mutate(data, max_bytes))


def _change(element: etree._Element, chance: random.Random) -> None:
    match chance.randrange(6):
        case 0:
            element.text = chance.choice(VALUES)
        case 1:
            element.set(chance.choice(ATTRIBUTES), chance.choice(VALUES))
        case 2:
            element.tag = chance.choice(PARTS).tag
        case 3:
            element.append(copy.deepcopy(chance.choice([element, *element, chance.choice(PARTS)])))
        case 4:
            element.attrib.clear()
        case _ if len(element):
            element.remove(chance.choice(list(element)))


def main() -> None:
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_bytes(seed)
    dictionary, scratch = corpus.with_suffix(".dict"), corpus.with_suffix(".state")
    escaped = ("".join(f"\\x{ord(letter):02x}" for letter in token) for token in TOKENS)
    dictionary.write_text("".join(f'"{token}"\n' for token in escaped))
    shutil.rmtree(scratch, ignore_errors=True)  # libFuzzer ends the process without any clean-up

    loop, opened = asyncio.new_event_loop(), target_in(scratch)
    target = loop.run_until_complete(opened.__aenter__())
    options = [f"-dict={dictionary}", f"-artifact_prefix={corpus}-", "-max_len=2048"]
    atheris.Setup(
        [*sys.argv, *options],
        lambda data: loop.run_until_complete(target.check(data)),
        custom_mutator=mutate,
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
