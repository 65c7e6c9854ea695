import pytest


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def backend(request):
    """Either one with the local index."""
    return request.param
