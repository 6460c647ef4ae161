"""`qtrunk init` writes files that the agent accepts."""

import subprocess
import tomllib

import pytest
from click.testing import CliRunner

from qtrunk.cli.init import command
from qtrunk.pki import Authority
from qtrunk.programs import find_program


def init(folder, options):
    usual = ["west", "--peer", "east", "--peer-host", "east.example", "--kme", "https://kme"]
    return CliRunner().invoke(command, [*usual, "--out", str(folder / "agent.toml"), *options])


@pytest.mark.parametrize(
    ("options", "summary", "line", "clients"),
    [
        ("", "follows east on 0.0.0.0:7401", {"peer": "east.example:7402"}, [{"tap": "qt0"}]),
        (
            "--lead --peer-host 2001:db8::2 --client a --client b",
            "leads east at [2001:db8::2]:7401, link west-east",
            {"bind": "[::]:7402", "peer": "[2001:db8::2]:7402"},
            [{"interface": "a"}, {"interface": "b"}],
        ),
        ("--line-interface eth1", "follows", {"interface": "eth1"}, [{"tap": "qt0"}]),
    ],
)
def test_the_agent_accepts_the_file(tmp_path, options, summary, line, clients):
    assert init(tmp_path, options.split()).exit_code == 0
    authority = Authority.create(tmp_path / "ca", "test")
    for folder in ("peer", "kme"):
        authority.issue("west", tmp_path / folder)
    check = [find_program("qtrunk-agent"), "--config", tmp_path / "agent.toml", "--check"]
    assert summary in subprocess.run(check, capture_output=True, text=True).stdout
    engine = tomllib.loads((tmp_path / "agent.toml").read_text())["line"][0]["engine"]
    assert engine["line"].items() >= line.items()
    assert engine["clients"] == [{"port": port, **client} for port, client in enumerate(clients)]


@pytest.mark.parametrize(
    "options",
    [
        ["--peer", 'east"\nname = "x'],
        ["--peer", "WEST"],
        ["--peer-host", "east.example:7401"],
        ["--kme", "http://kme"],
        ["--sae-id", 'a"b'],
        ["--client", "eth1", "--line-interface", "eth1"],
        ["--client", "eth1", "--client", "eth1"],
    ],
)
def test_a_bad_option_is_named_and_writes_nothing(tmp_path, options):
    result = init(tmp_path, options)
    assert result.exit_code == 2 and options[0] in result.output
    assert not list(tmp_path.iterdir())


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "agent.toml").write_text("mine")
    assert isinstance(init(tmp_path, []).exception, FileExistsError)
    assert (tmp_path / "agent.toml").read_text() == "mine"
