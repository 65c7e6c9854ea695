import pytest

from tests.support.meaning import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def sheaf(start, server, tmp_path):
    """Services whose embedding model is behind `server`."""
    with start(tmp_path / "data", **server.settings) as started:
        yield started
