"""Writes, their outcomes, and collections."""

import pytest

from sheaf import v1
from tests.support.harness import reason_of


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


def test_a_document_of_8_mib_is_searchable_to_its_end(sheaf):
    sheaf.write({"a.txt": ("x" * 63 + "\n") * ((1 << 17) - 1) + "otter".ljust(64)})
    passages = sheaf.batch("otter").documents[0].passages
    assert passages[-1].text.endswith("otter")
    assert passages[-1].end_line == 1 << 17


def test_similar_paths_are_separate_documents(sheaf):
    paths = ["tea list.md", "tea-list.md", "tea_list.md", "Tea-List.md", "é.md", "e\u0301.md", "a" * 1024]
    sheaf.write(dict.fromkeys(paths, "otter"))
    assert sorted(sheaf.find("otter")) == sorted(paths)


def test_collections_are_isolated_listed_and_deleted(sheaf, fresh):
    other = fresh()
    sheaf.write({"a.md": "otter", "b.md": "otter"})
    other.write({"a.md": "heron"})
    assert (sheaf.find("heron"), other.find("otter")) == ([], [])
    counts, cursor = {}, ""
    while not counts or cursor:
        page = sheaf.call("ListCollections", collection="", page_size=50, cursor=cursor)
        counts |= {collection.name: collection.document_count for collection in page.collections}
        cursor = page.next_cursor
    assert (counts[sheaf.collection], counts[other.collection]) == (2, 1)
    sheaf.call("DeleteCollection")
    assert (
        reason_of(sheaf.find, "otter") == reason_of(sheaf.call, "DeleteCollection") == "COLLECTION_NOT_FOUND"
    )
    assert other.find("heron") == ["a.md"]


def test_two_indexers_on_one_data_directory_see_each_others_writes(start, tmp_path):
    with start(tmp_path) as one, start(tmp_path) as two:
        for number in range(20):
            writer, reader = (one, two) if number % 2 else (two, one)
            writer.write({f"{number}.md": "otter", f"{number - 3}.md": None})
            assert set(reader.find("otter")) == {f"{n}.md" for n in range(max(number - 2, 0), number + 1)}


def test_a_reply_full_of_rejections_stays_under_the_grpc_limit(sheaf):
    reply = sheaf.write({f"../{number}" + "\x01" * 68: "otter" for number in range(10_000)})
    assert {result.reason for result in reply.results} == {"INVALID_PATH"}
    assert len(reply.SerializeToString()) <= 4 << 20


def test_a_cursor_of_the_collections_is_signed(sheaf, fresh):
    for harness in (sheaf, fresh(), fresh()):
        harness.write({})
    cursor = sheaf.call("ListCollections", collection="", page_size=1).next_cursor
    assert sheaf.call("ListCollections", collection="", cursor=cursor).collections
    for forged in ("YWFh", cursor[:3] + ("A" if cursor[3] != "A" else "B") + cursor[4:], cursor[:-4]):
        assert reason_of(sheaf.call, "ListCollections", collection="", cursor=forged) == "TOKEN_INVALID"
