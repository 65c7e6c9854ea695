import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.harness import Harness, on_new_collections
from tests.support.opensearch_server import OpenSearchServer
from tests.support.postgres_server import PostgresServer
from tests.support.processes import Command
from tests.support.redis_server import RedisServer

pytest_plugins = ["tests.scheduling"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def clean_environment():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("SHEAF_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def opensearch():
    with OpenSearchServer(short_lived=True) as server:
        yield server


@pytest.fixture(scope="session")
def start():
    """Starts both services on a data directory. Use the result in a `with` block."""
    return Harness.start


@pytest.fixture(scope="session")
def fresh(tmp_path_factory):
    """Makes a harness on an empty collection of one shared pair of services."""
    with Harness.start(tmp_path_factory.mktemp("data")) as shared:
        yield on_new_collections(shared)


@pytest.fixture
def sheaf(fresh):
    return fresh()


@pytest.fixture
def redis_server():
    server = RedisServer()
    yield server
    server.kill()


@pytest.fixture
def command(tmp_path):
    return Command(tmp_path / "data")
