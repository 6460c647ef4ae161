"""The cells and the blocks of the datapath, each alone."""

import pytest

TOP = "qt_blocks_bench"


def test_lint(top):
    top.lint()


@pytest.mark.parametrize("checks", ["cells", "transmit_blocks", "receive_blocks"])
def test_blocks(top, checks):
    top.run(checks)
