"""A write that is rejected costs the others nothing."""

import pytest

from sheaf import v1


@pytest.mark.parametrize(
    "path", ["../a.md", "a/../b.md", "a\\..\\b", "/a.md", "C:/a.md", "", "a//b", "가" * 342]
)
def test_a_bad_path_is_rejected_and_the_rest_is_written(sheaf, path):
    bad, good = sheaf.write({path: "otter", "good.md": "otter"}).results
    assert (bad.outcome, bad.reason, good.outcome) == (
        v1.OUTCOME_REJECTED,
        "INVALID_PATH",
        v1.OUTCOME_CREATED,
    )
    assert sheaf.find("otter") == ["good.md"]


def test_an_oversized_document_is_rejected_and_the_old_one_is_kept(sheaf):
    sheaf.write({"a.md": "otter"})
    big, _ = sheaf.write({"a.md": b"x" * ((8 << 20) + 1), "b.md": "otter"}).results
    assert (big.outcome, big.reason) == (v1.OUTCOME_REJECTED, "LIMIT_EXCEEDED")
    assert sorted(sheaf.find("otter")) == ["a.md", "b.md"]


def test_a_reply_full_of_rejections_stays_under_the_grpc_limit(sheaf):
    reply = sheaf.write({f"../{number}" + "\x01" * 68: "otter" for number in range(10_000)})
    assert {result.reason for result in reply.results} == {"INVALID_PATH"}
    assert len(reply.SerializeToString()) <= 4 << 20
