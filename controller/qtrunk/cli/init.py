"""`qtrunk init`: the configuration of one end of a link between two servers."""

import ipaddress
import re
from pathlib import Path

import click

PEER_PORT = 7401
LINE_PORT = 7402
CLIENT_PORTS = 10

_TEMPLATE = """\
# A qtrunk agent. Relative paths start at this file's folder. `qtrunk doctor` checks it.
# A setting that is commented out is optional; docs/agent.md lists them all.
format = 1

# The certificate in [tls] must carry this name.
name = "{name}"

# Links are stored here. Keys never are.
state_dir = "/var/lib/qtrunk"

# This agent's certificate, and the CA that vouches for its peer.
[tls]
certificate = "peer/cert.pem"
private_key = "peer/key.pem"
ca = "peer/ca.pem"
# crl = "peer/crl.pem"

# The key manager at this site (ETSI GS QKD 014), and the files that its operator gave you.
[kme]
url = "{kme}"
sae_id = "{sae_id}"
certificate = "kme/cert.pem"
private_key = "kme/key.pem"
ca = "kme/ca.pem"
# If its certificate is not for the URL's host, give the name that it has:
# server_name = "kme-{name}"

# To let a controller manage this agent:
# [api]
# listen = "{anywhere}:7400"
# clients = ["controller"]
# certificate = "control/cert.pem"
# private_key = "control/key.pem"
# ca = "control/ca.pem"

[[line]]
name = "to-{peer}"
# Cells follow the line's MTU. Lower this where larger ones are lost without notice.
# cell_limit = 9216

# The end that connects leads: it draws the QKD keys and holds the link's settings.
[line.peer]
name = "{peer}"
sae_id = "{peer_sae_id}"
{reach}

[line.engine]
kind = "cpu"
# Cells travel in UDP (`bind` and `peer`), or as raw Ethernet frames (`interface`).
line = {{ {line} }}
# A frame that enters a port leaves the peer's port of the same number.
clients = [
{clients}]
"""

_LINK = """
[line.link]
id = "{name}-{peer}"
# cipher = "aes-256-gcm"
# rekey_interval_s = 1
# When QKD keys run out, the link goes on for this long, and then blocks.
# max_key_age_s = 3600
"""


class _Text(click.ParamType[str]):
    """Text of a form that needs no escaping in the file."""

    def __init__(self, name: str, pattern: str, form: str) -> None:
        self.name, self._pattern, self._form = name, pattern, form

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not re.fullmatch(self._pattern, value, re.ASCII):
            self.fail(f"{value!r} is not {self._form}", param, ctx)
        return value


_PLAIN = r"[!#-\[\]-~]"  # printable ASCII without space, quote and backslash
_NAME = _Text("name", r"\w[\w.-]{0,59}", "up to 60 letters, digits, dots, dashes and underscores")
_DEVICE = _Text("device", r"[\w.-]{1,15}", "an interface's name")
_SAE = _Text("id", rf"( |{_PLAIN}){{1,128}}", "plain text; edit the file to give it")
_URL = _Text("url", rf"(?i:https)://{_PLAIN}+", "of the form https://host:port")
_HOST = _Text("host", r"[\w.:-]+", "a host name or IP address")


def _is_ipv6(host: str) -> bool:
    if ":" not in host:
        return False
    try:
        return bool(ipaddress.IPv6Address(host))
    except ValueError:
        raise click.BadParameter("give the host without a port", param_hint="--peer-host") from None


@click.command("init")
@click.argument("name", type=_NAME)
@click.option("--peer", type=_NAME, required=True, help="The other site's name.")
@click.option("--peer-host", type=_HOST, required=True, help="Its host name or IP address.")
@click.option("--kme", type=_URL, required=True, help="The key manager at this site.")
@click.option("--sae-id", type=_SAE, help="This agent's name at the KMEs.  [default: NAME]")
@click.option("--peer-sae-id", type=_SAE, help="The peer's name there.  [default: its name]")
@click.option(
    "--client",
    type=_DEVICE,
    multiple=True,
    help="An interface whose frames to carry; repeatable.  [default: a new TAP device, qt0]",
)
@click.option("--line-interface", type=_DEVICE, help="Send cells on it as raw Ethernet, not UDP.")
@click.option(
    "--lead/--follow",
    default=None,
    help="Connect to the peer, or listen.  [default: the name that sorts first leads]",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="agent.toml",
    show_default=True,
    help="The file to write. It must not exist.",
)
def command(
    name: str,
    peer: str,
    peer_host: str,
    kme: str,
    sae_id: str | None,
    peer_sae_id: str | None,
    client: tuple[str, ...],
    line_interface: str | None,
    lead: bool | None,
    out: Path,
) -> None:
    """Write a commented configuration for the agent NAME, with the cpu engine."""
    if name.lower() == peer.lower():
        raise click.BadParameter("the two sites need different names", param_hint="--peer")
    if len(client) > CLIENT_PORTS or len({*client, line_interface}) <= len(client):
        message = f"give at most {CLIENT_PORTS}, each once, and not the line's interface"
        raise click.BadParameter(message, param_hint="--client")
    host, anywhere = (f"[{peer_host}]", "[::]") if _is_ipv6(peer_host) else (peer_host, "0.0.0.0")
    leads = name < peer if lead is None else lead
    devices = [f'interface = "{device}"' for device in client] or ['tap = "qt0"']
    udp = f'bind = "{anywhere}:{LINE_PORT}", peer = "{host}:{LINE_PORT}"'
    text = (_TEMPLATE + _LINK if leads else _TEMPLATE).format(
        name=name,
        peer=peer,
        kme=kme,
        sae_id=sae_id or name,
        peer_sae_id=peer_sae_id or peer,
        anywhere=anywhere,
        reach=f'connect = "{host}:{PEER_PORT}"' if leads else f'listen = "{anywhere}:{PEER_PORT}"',
        line=f'interface = "{line_interface}"' if line_interface else udp,
        clients="".join(f"    {{ port = {n}, {device} }},\n" for n, device in enumerate(devices)),
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as file:
        file.write(text)
    click.echo(
        f"Wrote {out}; this end {'leads' if leads else 'follows'}. Put cert.pem, key.pem and "
        f"ca.pem in {out.parent / 'peer'} and {out.parent / 'kme'}, then run `qtrunk doctor`."
    )
