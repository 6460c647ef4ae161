import subprocess
import sys
from contextlib import contextmanager

import pytest

from qtrunk_qkd.ready import Ready


@contextmanager
def _emulator(folder, *options):
    command = [sys.executable, "-m", "qtrunk_qkd", "--dir", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield Ready.model_validate_json(line)
        finally:
            process.terminate()
        log = process.stderr.read()
    assert process.returncode == 0
    assert b"Traceback" not in log, log.decode()


@pytest.fixture(scope="session")
def emulator():
    """Runs an emulator for the length of a `with` block, and demands a clean end."""
    return _emulator
