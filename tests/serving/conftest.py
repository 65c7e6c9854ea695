import pytest

from benchmarks.load.stage import SHORT, Stage


@pytest.fixture
def stage():
    with Stage({}, [], SHORT) as stage:
        yield stage
