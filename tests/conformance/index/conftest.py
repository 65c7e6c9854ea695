import pytest


@pytest.fixture(scope="module", params=["whoosh", pytest.param("opensearch", marks=pytest.mark.cluster)])
def backend(request):
    """Whoosh with SQLite and OpenSearch with PostgreSQL, so that this suite meets both databases too."""
    return request.param
