import pytest


@pytest.fixture
def everything():
    """Gives the value of each exposed variable of a simulator."""

    def dump(board):
        exposed = board.exposed()
        return {
            (name, element): board.peek(name, element)
            for name, (_, elements) in exposed.items()
            for element in range(elements)
        }

    return dump
