"""A bad file or option gets one line that names the field."""

import re
import subprocess
from pathlib import Path

import pytest

from qtrunk.library import signing
from qtrunk.pki import Authority
from qtrunk.programs import find_program

EXAMPLE = (Path(__file__).parents[1] / "daemon/agent.example.toml").read_text()


def agent(*arguments):
    command = [find_program("qtrunk-agent"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def one_line(done):
    assert done.returncode in (1, 2) and not done.stdout, done
    [line] = done.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("config")
    files = Authority.create(folder, "test CA").issue("alice", folder / "issued")
    files.certificate.rename(folder / "alice.pem")
    files.key.rename(folder / "alice.key")
    signing.new_key(folder / "signer.key", folder / "signer.pub")

    def check(text, encoding="utf-8"):
        (folder / "agent.toml").write_bytes(text.encode(encoding))
        return agent("--config", folder / "agent.toml", "--check")

    return check


def test_the_example_reads_the_same_however_it_is_saved_and_with_its_defaults_spelt_out(check):
    clean = check(EXAMPLE)
    assert "leads bob at bob.example:7401, link alice-bob with aes-256-gcm" in clean.stdout
    spelt_out = re.sub(r"^# (\w+ = (?!.*# example).*)$", r"\1", EXAMPLE, flags=re.M)
    for text in (spelt_out, "\ufeff" + EXAMPLE, EXAMPLE.replace("\n", "\r\n")):
        assert check(text).stdout == clean.stdout
    assert "save it as UTF-8" in one_line(check(EXAMPLE, "utf-16"))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 2\nfuture = 1", "format: 2 needs a newer"),
        ("format = 1", "", "format: "),
        ("format = 1", 'format = "1"', "format: must be the number 1, without quotes"),
        ("format = 1", "format =\xa01", "no-break space"),
        ('\nname = "alice"', "\nname = alice", "(`name = alice`)"),
        ('\nname = "alice"', "", "missing field `name`"),
        ('\nname = "alice"', '\nname = "a\\nb"', "name: must be"),
        ("state_dir", "State_Dir", "unknown field `State_Dir`"),
        ('"alice.key"', '"signer.key"', "alice.pem"),
        ('"ca.pem"', '"absent.pem"', "tls.ca: "),
        ('ca = "ca.pem"', "", "tls.ca: is missing"),
        ('"127.0.0.1:7400"', "7400", "api.listen: "),
        ('["controller"]', "[]", "api.clients: "),
        ("https://kme", "http://kme", "kme.url: "),
        ("# key_bits = 256", "key_bits = 128", "kme.key_bits: "),
        ('["signer.pub"]', '["ca.pem"]', "library.signers: "),
        ("# folders", "folders", "library.folders: "),
        ("# max_mib = 1024", "max_mib = 0", "audit.max_mib: "),
        ('"to-bob"', '"../bob"', "line[0].name: "),
        ("# cell_limit = 9216", "cell_limit = 100", "line[0].cell_limit: must be from 1200"),
        ('# address = "02:', 'address = "', "line[0].address: "),
        ('name = "bob"', 'name = "Alice"', "line[0].peer.name: "),
        ('"bob.example:7401"', '"bob.example"', "line[0].peer.connect: "),
        ('# listen = "0', 'listen = "0', "line[0].peer: give either"),
        ('connect = "bob.example', 'listen = "127.0.0.1', "line[0].link: belongs in"),
        ('"rtl"', '"asic"', "line[0].engine.kind: "),
        ('"rtl"', '"cpu"', "line[0].engine.socket: unknown field"),
        ('# cipher = "aes-256-gcm"', 'cipher = "plain"', "line[0].link.cipher: plain is not"),
        ("# rekey_bytes = 0", "rekey_bytes = -1", "line[0].link.rekey_bytes: "),
        ("# max_key_age_s = 3600", "max_key_age_s = nan", "line[0].link.max_key_age_s: "),
        ("format = 1", "format = 1\na = " + "[" * 5000, "line 4"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_field_is_named(check, old, new, words):
    assert old in EXAMPLE
    assert words in one_line(check(EXAMPLE.replace(old, new)))


def test_a_cipher_may_be_in_capitals_and_one_that_the_engine_lacks_is_named(check):
    text = EXAMPLE.replace('# cipher = "aes-256-gcm"', 'cipher = "Camellia-256-GCM"')
    text = text.replace("# ciphers = [", 'ciphers = ["CAMELLIA-256-gcm"] # ')
    assert "with camellia-256-gcm" in check(text).stdout
    text = EXAMPLE.replace('# cipher = "aes-256-gcm"', 'cipher = "aes256"').replace("rtl", "cpu")
    text = re.sub(r"\nsocket = .*", '\nline = { interface = "eth1" }', text)
    assert "the cpu engine has aes-128-gcm, " in one_line(check(text))


def test_two_lines_cannot_share_a_name(check):
    twice = EXAMPLE + EXAMPLE[EXAMPLE.index("\n[[line]]") :]
    assert "line[1].name: is the same as in line[0]" in one_line(check(twice))


def test_bad_options_are_named(tmp_path):
    assert "--config" in one_line(agent())
    assert "--conf" in one_line(agent("--conf", "x"))
    assert "absent.toml: No such file" in one_line(agent("--config", tmp_path / "absent.toml"))
    assert "larger than 1 MiB" in one_line(agent("--config", "/dev/zero"))


def test_what_another_agent_holds_is_named(pair):
    pair.bob.start()
    assert "state_dir: " in one_line(agent("--config", pair.bob.file))
    pair.alice.tables["api"]["listen"] = pair.bob.tables["api"]["listen"]
    pair.alice.write_file()
    done = agent("--config", pair.alice.file)
    assert done.returncode == 1 and "api.listen: " in done.stderr.splitlines()[-1]
