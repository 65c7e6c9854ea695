"""Each fault in short form: counts and invariants, and no judgement of speed. `make load` runs them in full."""

import pytest

from tests.faults.scenarios import FAULTS, disk
from tests.support.stage import SHORT, Stage
from tests.support.texts import notes

TOPICS = ["otter survey", "willow on the river bank", "winter reed count", "the mill in the morning"]


@pytest.fixture
def stage():
    with Stage({path: text.encode() for path, text in notes(200).items()}, TOPICS, SHORT) as stage:
        yield stage


@pytest.mark.parametrize("name", FAULTS)
def test_promises_hold_under_a_fault(stage, name):
    outcome = FAULTS[name][1](stage)
    assert outcome.broken == [], outcome.measured


def test_a_file_size_limit_counts_as_a_full_disk(stage):
    outcome = disk.fill(stage, may_mount=False)
    assert outcome.broken == [], outcome.measured
