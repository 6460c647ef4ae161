"""schemathesis against every call of the REST face of a running lab."""

import json
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from qtrunk_lab.ports import reserve_address
from qtrunk_lab.testing import lab_fixture

lab = lab_fixture(engine="cpu", traffic=False, key_rate=1e6)


def test_no_server_error_and_no_reply_outside_the_schema(lab, tmp_path):
    described = lab.description
    command = ["schemathesis", "run", f"{described['controller']}/openapi.json"]
    command += ["--tls-verify", described["ca"]]
    command += ["-H", f"Authorization: Bearer {described['token']}"]
    # The hooks have a check in its place, which knows that a sound request may name no cipher.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1"]
    with ExitStack() as stack:
        hooks = {
            "SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("schemathesis_hooks.py")),
            "QTRUNK_TEST_ADDRESSES": json.dumps({**lab.plan.apis, "": reserve_address(stack)}),
        }
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"Selected: (\d+)/\1\s+Tested: \1\b", done.stdout), done.stdout
    assert "Traceback" not in lab.parts["controller"].log.read_text()
