import pytest

from .pair import Pair, emulator


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    with emulator(tmp_path_factory.mktemp("qkd")) as ready:
        yield ready


@pytest.fixture
def pair(tmp_path, network):
    with Pair(tmp_path, network) as pair:
        yield pair
