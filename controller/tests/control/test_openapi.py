"""schemathesis against the REST face of a running lab."""

import subprocess

from qtrunk_lab.testing import lab_fixture

lab = lab_fixture(engine="cpu", traffic=False, key_rate=1e6)

# A request may fit the schema and still name a cipher or node that does not exist.
NOT_CHECKED = "positive_data_acceptance"


def test_no_server_error_and_no_reply_outside_the_schema(lab, tmp_path):
    described = lab.description
    command = ["schemathesis", "run", f"{described['controller']}/openapi.json"]
    command += [
        "--tls-verify",
        described["ca"],
        "-H",
        f"Authorization: Bearer {described['token']}",
    ]
    command += ["--checks", "all", "--exclude-checks", NOT_CHECKED]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--seed", "1"]
    # The stream never ends. And the controller would connect to each address that is made up.
    for operation in ("watch_events", "enrol_node", "move_node"):
        command += ["--exclude-operation-id", operation]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in lab.parts["controller"].log.read_text()
