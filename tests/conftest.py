import os
import uuid
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.support.harness import Harness
from tests.support.opensearch_server import OpenSearchServer
from tests.support.postgres_server import PostgresServer
from tests.support.processes import Command
from tests.support.redis_server import RedisServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--backend",
        choices=["sqlite", "postgres", "opensearch"],
        default="sqlite",
        help="what `start` runs on: SQLite and Whoosh, PostgreSQL and Whoosh, or PostgreSQL and OpenSearch",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_files: is about SQLite's own files")
    config.addinivalue_line("markers", "whoosh_files: is about Whoosh's own files")


def pytest_collection_modifyitems(config, items):
    absent = {"sqlite": [], "postgres": ["sqlite_files"], "opensearch": ["sqlite_files", "whoosh_files"]}
    marks = absent[config.getoption("backend")]
    if dropped := [item for item in items if any(map(item.get_closest_marker, marks))]:
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if item not in dropped]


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
    with OpenSearchServer() as server:
        yield server


@pytest.fixture(scope="session")
def start(request):
    """Starts both services on a data directory. Use the result in a `with` block."""
    backend = request.config.getoption("backend")
    if backend == "sqlite":
        return Harness.start
    postgres = request.getfixturevalue("postgres")
    index = {"opensearch_url": request.getfixturevalue("opensearch").url} if backend == "opensearch" else {}
    database_of = cache(lambda data_dir: postgres.new_database())
    return lambda data_dir, **settings: Harness.start(
        data_dir, database_url=database_of(str(data_dir)), **index, **settings
    )


@pytest.fixture(scope="session")
def fresh(start, tmp_path_factory):
    """Makes a harness on an empty collection of one shared pair of services."""
    with start(tmp_path_factory.mktemp("data")) as shared:
        yield lambda: Harness(shared.services, uuid.uuid4().hex[:8])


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
