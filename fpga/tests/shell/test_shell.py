"""The whole shell, with real modules in its slots and every MAC on a clock of its own."""

import pytest

TOP = "qt_shell_bench"
CHECKS = [
    *("line", "records", "engines", "clients", "keys", "slots", "hangs", "commands", "traffic"),
    *("erasure", "upsets"),
]


def test_lint(top):
    top.lint()


@pytest.mark.parametrize("checks", CHECKS)
def test_shell(top, checks):
    top.run(checks)
