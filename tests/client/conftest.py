import pytest

from sheaf import Client


@pytest.fixture
def connection(sheaf):
    return {
        "address": sheaf.address("assembler"),
        "indexer": sheaf.address("indexer"),
        "collection": sheaf.collection,
    }


@pytest.fixture
def client(connection):
    with Client(**connection) as client:
        yield client
