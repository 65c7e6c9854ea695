"""No request passes the 10 MiB that the test server, like a small managed cluster, allows."""

import random

import numpy as np
import pytest

from sheaf import v1
from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf.text.query import parse_query
from sheaf_indexer.index.opensearch import cleanup, mapping, searcher
from sheaf_indexer.model.filter import FacetFilter
from tests.backends.proxy import meanwhile, refusal
from tests.support.harness import reason_of
from tests.support.measures import paths_of
from tests.support.texts import notes, prose


def korean(size, seed=0):
    chance = random.Random(seed)
    words = ["".join(chr(0xAC00 + chance.randrange(2000)) for _ in range(6)) for _ in range(3000)]
    line = lambda: " ".join(chance.choices(words, k=20)) + " 수달은.\n\n"  # noqa: E731
    return "".join(line() for _ in range(size // len(line().encode())))


def numbers(size):
    chance = random.Random(0)
    line = lambda: ",".join(f"{chance.uniform(10, 99):.2f}" for _ in range(10)) + "\n"  # noqa: E731
    return "".join(line() for _ in range(size // len(line())))


@pytest.fixture
def count(opensearch, indexes):
    def documents_with(term):
        return opensearch.request("POST", "/sheaf-*/_count", {"query": {"term": {"whole": term}}})["count"]

    return documents_with


@pytest.fixture
def small_parts(monkeypatch):
    """So that ordinary notes are divided as only the largest documents are."""
    monkeypatch.setattr(mapping, "_DOCUMENT_BYTES", 3000)
    monkeypatch.setattr(mapping, "_PART_BYTES", 1500)


def assert_alike(sheaf, whoosh, queries, **fields):
    for query in queries:
        found, expected = sheaf.ranking(query, **fields), whoosh.ranking(query, **fields)
        assert expected
        assert [path for path, _ in found] == [path for path, _ in expected]
        assert dict(found) == pytest.approx(dict(expected), rel=1e-4)


@pytest.mark.parametrize(
    ("path", "filler", "common"), [("big.md", korean, "수달은"), ("big.csv", numbers, "42.42")]
)
def test_the_largest_document_is_indexed_ranked_replaced_and_deleted(
    count, direct, join, path, filler, common
):
    whoosh, middle = join(), filler(MAX_TEXT_BYTES - 1000)
    direct.write(notes(5) | {"small.md": f"{common} zebra", path: f"quokka\n\n{middle}\n\nzebra otter"})
    assert_alike(direct, whoosh, ["quokka", "zebra", "quokka otter", common, '"zebra otter"'])
    for topic in ("quokka", "zebra"):
        as_prompt = {"topic": topic, "format": v1.FORMAT_PROMPT}
        assert direct.batch(**as_prompt).prompt == whoosh.batch(**as_prompt).prompt

    direct.write({path: f"{middle}\n\nwombat"})
    assert (direct.find("wombat"), direct.find("quokka"), count("quokka")) == ([path], [], 0)
    direct.write({path: None})
    assert (direct.find("wombat"), direct.find(common), count("wombat")) == ([], ["small.md"], 0)


def test_a_bulk_request_is_measured_in_bytes(direct):
    # Each has few enough characters to share a request with the others.
    written = {f"{number}.md": korean(1_200_000, number) for number in range(5)}
    direct.write(written)
    assert sorted(direct.find("수달은")) == list(written)


def test_one_passage_may_be_larger_than_a_request(direct, join):
    # Front matter is indexed with the first passage, and this ligature stands for four words.
    direct.write({"a.md": f"---\nkind: {'ﷺ ' * 120_000} zebra\nmore: {'ﷺ' * 20_000}\n---\notter"})
    direct.write({"b.md": "otter zebra ﷺ"})
    assert_alike(direct, join(), ["otter", "zebra", "ﷺ"])


def test_terms_that_a_passage_has_no_room_for_are_found_as_literal_text(small_parts, direct, monkeypatch):
    monkeypatch.setattr(mapping, "_VALUE_CHARS", 500)
    words = [f"w{number}" for number in range(1000)]
    direct.write({"a.md": f"---\nkind: {' '.join(words)}\n---\notter"})
    assert direct.find("w0") == ["a.md"]
    for word in words[111::111]:
        assert len(direct.call("SearchText", query=f" {word}").matches) == 1


@pytest.mark.parametrize("shards", [1, 3])
def test_entries_in_parts_are_searched_as_on_whoosh(small_parts, count, join, opensearch, shards):
    sheaf, whoosh = join(opensearch_url=opensearch.url, opensearch_shards=shards), join()
    spread = f"---\ntags: [rare]\n# hidden\n---\nquokka\n\n{prose(1, 'otter', 12)}\n\nzebra quokka"
    sheaf.write(notes(12, paragraphs=12) | {"short.md": "otter zebra", "other/spread.md": spread})
    sheaf.write({"notes/001.md": None, "notes/002.md": "otter", "notes/003.md": prose(3, "heron", 20)})
    assert count("quokka") == 2
    queries = ["otter", "willow current heron", '"the otter" reed', "quokka zebra", "quokkas otterish"]
    assert_alike(sheaf, whoosh, queries)
    assert_alike(sheaf, whoosh, queries[:3], filter=v1.Filter(path_prefix="notes"))
    assert_alike(sheaf, whoosh, ["zebra"], filter=v1.Filter(tags=["rare"]))
    assert sheaf.find("willowy") == whoosh.find("willowy")
    for query in queries:
        for order in (v1.ORDER_RELEVANCE, v1.ORDER_PATH):
            walks = [s.walk(query, order=order, max_docs=4, format=v1.FORMAT_PROMPT) for s in (sheaf, whoosh)]
            assert [batch.prompt for batch in walks[0]] == [batch.prompt for batch in walks[1]]
    for text in ("# hidden\n---\nquokka\n", "\nzebra quokka"):
        found, expected = (list(s.call("SearchText", query=text).matches) for s in (sheaf, whoosh))
        assert found == expected
        assert found


def test_the_longest_query_is_answered_from_parts(small_parts, direct):
    words = " ".join(f"w{number}" for number in range(800))
    direct.write({"a.md": words, "b.md": "w799"})
    assert direct.find(words) == ["a.md", "b.md"]
    assert direct.batch(words).documents[0].path == "a.md"
    assert direct.find(f'"{words[:3000].rpartition(" ")[0]}"') == ["a.md"]


@pytest.mark.parametrize("newer", ["heron", prose(1, "heron", 12), None], ids=["whole", "in parts", "gone"])
def test_parts_that_arrive_late_neither_count_nor_stay(small_parts, count, proxied, proxy, direct, newer):
    meanwhile(proxy, "_bulk", lambda: direct.write({"a.md": newer}))
    proxied.write({"a.md": prose(1, "quokka", 12)})
    assert proxy.is_spent
    assert (direct.find("quokka"), count("quokka")) == ([], 0)
    assert direct.find("heron") == ["a.md"] * bool(newer)


def test_parts_that_a_failed_write_left_do_not_count(small_parts, count, proxied, proxy, direct, join):
    meanwhile(proxy, "_bulk", lambda: direct.write({"a.md": "otter", "b.md": "quokka"}))
    proxy.always("-part", lambda request: "_search" in request.path and refusal(503, "away")(request))
    assert reason_of(proxied.write, {"a.md": prose(1, "quokka", 12)}) == "UNAVAILABLE"
    assert count("quokka") > 1
    assert_alike(direct, join(), ["quokka"])
    direct.services.engine.index.expunge(*direct.services.engine.tracked())
    assert count("quokka") == 1


def test_a_deleted_collection_leaves_no_parts(small_parts, indexes, direct, opensearch, monkeypatch):
    monkeypatch.setattr(cleanup, "_PAGE", 7)
    direct.write(notes(10, paragraphs=12))
    (namespace,) = direct.services.engine.tracked()
    direct.call("DeleteCollection")
    direct.services.engine.index.discard(namespace)
    assert opensearch.request("GET", "/sheaf-*/_count")["count"] == 0


def test_a_phrase_may_match_more_entries_than_a_request_can_name(direct):
    direct.write(notes(6))
    (namespace,) = direct.services.engine.tracked()
    view, terms = direct.services.engine.catch_up(namespace), parse_query("otter").terms
    expected = view.search(terms, FacetFilter()).best(10)[0]
    absent = np.arange(10**15, 10**15 + 700_000)
    matches = view.search(terms, FacetFilter(), np.concatenate([expected[3:], absent, expected[:3]]))
    assert matches.best(4)[0].tolist() == expected[:4].tolist()
    assert matches.total == 6


def test_a_walk_over_several_lists_of_ids_is_that_of_whoosh(direct, join, monkeypatch):
    monkeypatch.setattr(searcher, "_IDS_AT_ONCE", 3)
    direct.write(dict.fromkeys(["z.md", "y.md"], "the otter") | notes(9))
    for order in (v1.ORDER_RELEVANCE, v1.ORDER_PATH):
        found, expected = (paths_of(s.walk('"the otter"', order=order, max_docs=2)) for s in (direct, join()))
        assert found == expected
        assert len(found) > 6
