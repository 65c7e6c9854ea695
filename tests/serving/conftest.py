import pytest

from tests.support.stage import SHORT, Stage


@pytest.fixture
def stage():
    with Stage({}, [], SHORT) as stage:
        yield stage
