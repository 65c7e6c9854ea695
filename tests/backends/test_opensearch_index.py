"""The index in OpenSearch ranks as Whoosh's does, and is only ever derived from the store."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf import v1
from tests.support.conversations import Session, chat, event
from tests.support.harness import Harness
from tests.support.texts import notes, prose

QUERIES = [
    "otter",
    "willow current heron",
    '"the otter" reed',
    "수달은 어디에",
    "図書館",
    "C++ survey 7",
    "absent",
]


@pytest.mark.parametrize("shards", [1, 3])
def test_rankings_equal_those_of_whoosh(join, opensearch, shards):
    sheaf, whoosh = join(opensearch_url=opensearch.url, opensearch_shards=shards), join()
    Harness(sheaf.services, "other").write(notes(20, "heron"))
    sheaf.write(
        notes(40, paragraphs=5) | {"k.md": "수달은 강에 산다.", "j.md": "図書館で C++", "empty.md": ""}
    )
    sheaf.write({"notes/001.md": None, "notes/002.md": prose(2, "heron"), "twin.md": "수달은 강에 산다."})
    Session(sheaf, chat(30))
    for query in QUERIES:
        for filter in (v1.Filter(), v1.Filter(path_prefix="notes")):
            found, expected = sheaf.ranking(query, filter=filter), whoosh.ranking(query, filter=filter)
            assert [path for path, _ in found] == [path for path, _ in expected]
            assert dict(found) == pytest.approx(dict(expected), rel=1e-4)
        as_prompt = {"topic": query, "format": v1.FORMAT_PROMPT}
        assert sheaf.batch(**as_prompt).prompt == whoosh.batch(**as_prompt).prompt
        assert (
            Session(sheaf).prompt(600, query=query).prompt == Session(whoosh).prompt(600, query=query).prompt
        )
    assert len(sheaf.find("otter", limit=100)) == 38


def test_the_longest_query_is_answered(direct):
    words = [f"w{number}" for number in range(800)]
    direct.write({"a.md": " ".join(words), "b.md": words[-1]})
    assert direct.find(" ".join(words)) == ["a.md", "b.md"]
    assert direct.batch(" ".join(words)).documents[0].path == "a.md"


def test_a_session_with_more_matches_than_a_result_window_still_gets_candidates(direct):
    Session(direct, [event("user", "otter lodge")], "other")
    session = Session(direct, [event("user", "otter")] * 10_001)
    candidates = session.prompt(query="otter", sources=[v1.SOURCE_SESSIONS]).candidates
    assert [candidate.session_id for candidate in candidates] == ["other"]


def test_shards_and_replicas_are_settings_that_a_reindex_keeps(indexes, join, opensearch, run):
    join(opensearch_url=opensearch.url, opensearch_shards=3, opensearch_replicas=2).write(notes(1))

    def shape():
        (settings,) = [index["settings"]["index"] for index in indexes().values()]
        return settings["number_of_shards"], settings["number_of_replicas"]

    assert shape() == ("3", "2")
    run("reindex")
    assert shape() == ("3", "2")
    run("reindex", "--opensearch-replicas", 0)
    assert shape() == ("3", "0")


def test_a_deleted_index_is_rebuilt(indexes, direct, opensearch):
    direct.write(notes(5))
    Session(direct, [event("user", "heron")])
    expected = direct.ranking("otter")
    (name,) = indexes()
    opensearch.request("DELETE", f"/{name}")
    assert direct.ranking("otter") == expected
    assert direct.call("Retrieve", query="heron").candidates[0].session_id == "s"


def test_a_deleted_collection_leaves_the_index(indexes, direct, opensearch):
    direct.write(notes(5))
    direct.write({"notes/000.md": None})
    direct.call("DeleteCollection")
    assert opensearch.request("GET", "/sheaf-*/_count")["count"] == 0


def test_reindex_replaces_the_index_under_searches_and_writes(indexes, direct, run):
    direct.write(notes(60))
    (old,), written = indexes(), []
    with ThreadPoolExecutor() as pool:
        reindexing = pool.submit(run, "reindex", "--opensearch-shards", 2)
        while not reindexing.done():
            written.append(f"new/{len(written):04}.md")
            direct.write({written[-1]: "heron"})
            assert sorted(direct.find("otter", limit=100)) == list(notes(60))
            assert sorted(direct.find("heron", limit=10_000)) == written
        reindexing.result()
    ((name, index),) = indexes().items()
    assert name != old
    assert index["settings"]["index"]["number_of_shards"] == "2"
    assert sorted(direct.find("heron", limit=10_000)) == written


def test_the_index_follows_a_store_that_was_put_back_from_a_copy(indexes, opensearch, tmp_path):
    store, copy = tmp_path / "store.sqlite3", tmp_path / "copy"
    with Harness.start(tmp_path, opensearch_url=opensearch.url) as sheaf:
        sheaf.write(notes(3))
    shutil.copy(store, copy)
    with Harness.start(tmp_path, opensearch_url=opensearch.url) as sheaf:
        sheaf.write({"notes/000.md": "heron", "notes/001.md": None, "later.md": "otter"})
    copy.replace(store)
    # OpenSearch remembers a deletion until its clock next ticks. This makes that moment long.
    opensearch.request("PUT", "/sheaf-*/_settings", {"gc_deletes": "1s"})
    with Harness.start(tmp_path, opensearch_url=opensearch.url) as sheaf:
        assert sorted(sheaf.find("otter")) == list(notes(3))
        assert not sheaf.find("heron")
