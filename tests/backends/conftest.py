from contextlib import ExitStack
from itertools import count

import pytest

from tests.backends.proxy import Proxy
from tests.support.harness import Harness


@pytest.fixture
def database_url(postgres):
    return postgres.new_database()


@pytest.fixture
def join(database_url, tmp_path):
    """Starts one more pair of services on the test's database, with a data directory of its own."""
    numbers = count()
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            Harness.start(tmp_path / f"node{next(numbers)}", **{"database_url": database_url, **settings})
        )


@pytest.fixture(params=["whoosh", "opensearch"])
def index_settings(request):
    return {"opensearch_url": request.getfixturevalue("opensearch").url} if request.param != "whoosh" else {}


@pytest.fixture
def proxy(opensearch):
    with Proxy(opensearch) as proxy:
        yield proxy


@pytest.fixture
def direct(join, opensearch):
    return join(opensearch_url=opensearch.url)


@pytest.fixture
def proxied(join, proxy):
    return join(opensearch_url=proxy.url)


@pytest.fixture
def indexes(opensearch):
    """Lists the OpenSearch indexes, of which there are none when the test starts."""
    opensearch.request("DELETE", "/sheaf-*")
    return lambda: opensearch.request("GET", "/sheaf-*")


@pytest.fixture
def run(command, database_url, opensearch):
    """Runs the command on the test's database and on OpenSearch."""
    return lambda *arguments, url=opensearch.url, **options: command.run(
        *arguments, "--database-url", database_url, "--opensearch-url", url, **options
    )
