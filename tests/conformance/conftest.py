"""`start` and `fresh`, on the back ends that a suite's `backend` names."""

from functools import cache

import pytest

from tests.support.harness import Harness, on_new_collections


@pytest.fixture(scope="module")
def new_url(request, backend):
    """Makes an empty database, and gives its URL. SQLite's is empty, since it lies in the data directory."""
    if backend in ("postgres", "opensearch"):
        return request.getfixturevalue("postgres").new_database
    return str


@pytest.fixture(scope="module")
def start(request, backend, new_url):
    index = {"opensearch_url": request.getfixturevalue("opensearch").url} if backend == "opensearch" else {}
    url_of = cache(lambda data_dir: new_url())
    return lambda data_dir, **settings: Harness.start(
        data_dir, database_url=url_of(str(data_dir)), **index, **settings
    )


@pytest.fixture(scope="module")
def fresh(start, tmp_path_factory):
    with start(tmp_path_factory.mktemp("data")) as shared:
        yield on_new_collections(shared)
