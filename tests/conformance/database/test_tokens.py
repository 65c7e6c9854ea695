"""A token is bound to the store and the collection that gave it."""

import grpc
import pytest

from sheaf import v1
from tests.support.harness import error_of, reason_of
from tests.support.texts import notes


@pytest.fixture
def first(sheaf):
    sheaf.write(notes(3))
    return sheaf.batch("otter", max_docs=1, order=v1.ORDER_PATH)


def test_a_token_from_another_store_is_refused(start, tmp_path, first):
    with start(tmp_path) as other:
        assert reason_of(other.after, first) == "TOKEN_INVALID"


def test_a_token_does_not_outlive_its_collection(sheaf, first):
    sheaf.call("DeleteCollection")
    sheaf.write(notes(3))
    error = error_of(sheaf.after, first)
    assert (error.reason, error.code) == ("TOKEN_STALE", grpc.StatusCode.ABORTED)
