"""Secures the first link of a lab that has none, and says what to try."""

import os
import sys

from qtrunk.client import Client
from qtrunk.errors import QtrunkError
from qtrunk_containers import site
from qtrunk_lab.lab import secure_first_link
from qtrunk_lab.options import FIRST_LINK, NODES

_WELCOME = """\
The lab is ready, on the {QTRUNK_ENGINE} engine.
  Grafana      http://127.0.0.1:{QTRUNK_GRAFANA_PORT}
  Prometheus   http://127.0.0.1:{QTRUNK_PROMETHEUS_PORT}
Try, in another terminal:
  docker compose exec controller sign-in     # prints a link to the console
  docker compose exec controller qtrunk set {link} --cipher camellia-256-gcm
  docker compose exec controller qtrunk status"""


def main() -> None:
    operator, url = site.LAB / "operator", f"https://{site.address('controller', 'rest').reach}"
    with Client(url, (operator / "token").read_text(), operator / "ca.pem") as api:
        if not api.get("/v1/links"):
            for node in api.get("/v1/nodes"):  # as after a start that was cut short
                if node["name"] in NODES:
                    api.delete(f"/v1/nodes/{node['name']}")
            apis = {node: site.address(node, "api").reach for node in NODES}
            secure_first_link(api, apis, site.options())
    print(_WELCOME.format(link=FIRST_LINK, **os.environ))


if __name__ == "__main__":
    try:
        main()
    except QtrunkError as error:
        sys.exit(f"qtrunk: {error}")
