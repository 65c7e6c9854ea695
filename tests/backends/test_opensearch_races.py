"""OpenSearch has no snapshots, so another indexer may change it between any two requests of a call."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sheaf import v1
from sheaf.rpc import gate
from sheaf.rpc.link import Link
from tests.backends.proxy import refusal
from tests.support.conversations import Session, event
from tests.support.folders import listing
from tests.support.measures import paths_of
from tests.support.processes import eventually
from tests.support.texts import notes


def meanwhile(proxy, fragment, action):
    def act(_):
        action()

    proxy.on(fragment, act)


@pytest.mark.parametrize("newer", ["heron", None])
def test_an_older_version_that_arrives_late_does_not_win(proxied, proxy, direct, newer):
    meanwhile(proxy, "_bulk", lambda: direct.write({"a.md": newer}))
    proxied.write({"a.md": "otter", "b.md": "otter"})
    assert proxy.is_spent
    for sheaf in (proxied, direct):
        assert sheaf.find("otter") == ["b.md"]
        assert sheaf.find("heron") == ["a.md"] * bool(newer)


def test_retrieve_outlives_a_document_that_goes_between_two_queries(proxied, proxy, direct):
    direct.write({"a.md": "otter", "b.md": "otter"})
    meanwhile(proxy, "inner_hits", lambda: direct.write({"a.md": None}))
    assert "b.md" in [lead.path for lead in proxied.call("Retrieve", query="otter").candidates]
    assert proxy.is_spent


def test_a_prompt_outlives_a_session_that_goes_between_two_queries(proxied, proxy, direct):
    session = Session(direct, [event("user", "The otter swims. " * 100), event("user", "And then?")])
    meanwhile(proxy, "inner_hits", lambda: session.call("DeleteSession"))
    assert "And then?" in Session(proxied).prompt(query="otter").prompt
    assert proxy.is_spent


@pytest.mark.parametrize("rewritten", [None, "otter", "otter " * 3000], ids=["gone", "shorter", "longer"])
@pytest.mark.parametrize("topic", ["otter", '"the otter"'])
def test_a_batch_outlives_a_change_between_two_queries(proxied, proxy, direct, topic, rewritten):
    documents = notes(3, paragraphs=6)
    direct.write(documents)
    meanwhile(proxy, "inner_hits", lambda: direct.write({"notes/001.md": rewritten}))
    batches = proxied.walk(topic)
    assert proxy.is_spent
    stayed = [path for path in paths_of(batches) if rewritten or path != "notes/001.md"]
    assert sorted(stayed) == [path for path in documents if rewritten or path != "notes/001.md"]
    assert all(p.text in documents[d.path] for d in batches[0].documents for p in d.passages)


def test_path_order_outlives_documents_that_only_the_index_knows_yet(proxied, proxy, direct):
    direct.write(dict.fromkeys(["a.md", "b.md", "c.md", "z.md"], "otter"))
    first = proxied.batch("otter", order=v1.ORDER_PATH, max_docs=2)
    meanwhile(proxy, '"range"', lambda: direct.write({"new.md": "otter", "newer.md": "otter"}))
    rest = proxied.walk(continuation_token=first.batch.continuation_token)
    assert proxy.is_spent
    assert [path for path in paths_of([first, *rest]) if "new" not in path] == [
        "a.md",
        "b.md",
        "c.md",
        "z.md",
    ]


@pytest.mark.parametrize("scope", [(), ("--collection", "default")], ids=["all", "one collection"])
def test_a_search_that_began_before_a_reindex_is_whole(proxied, proxy, direct, run, scope):
    direct.write(notes(5))
    found = []

    def search_during_reindex(search):
        meanwhile(proxy, "_bulk", lambda: found.append(proxy.forward(search)))
        run("reindex", *scope, url=proxy.url)
        return found[0]

    proxy.on('"sort"', search_during_reindex)
    assert sorted(proxied.find("otter")) == list(notes(5))
    assert found


@pytest.mark.parametrize("fragment", ["_doc/", "_bulk", "_refresh", "_search"])
def test_a_call_outlives_the_shards_that_a_reindex_closes_under_it(proxied, proxy, run, fragment):
    def closed_by_a_reindex(request):
        run("reindex")
        return refusal(503, "no_shard_available_action_exception")(request)

    proxied.write({"a.md": "otter"})
    proxy.on(fragment, closed_by_a_reindex)
    proxied.write({"b.md": "otter"})
    # Without the client's retries, which would hide a failure.
    with closing(Link(proxied.address("indexer"), "indexer", retries=False)) as link:
        found = link.call(v1.FindCandidatesRequest(query="otter"), v1.FindCandidatesResponse)
    assert [candidate.path for candidate in found.candidates] == ["a.md", "b.md"]
    assert proxy.is_spent


def test_an_old_index_loses_its_aliases_before_it_is_deleted(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    proxy.on(old, lambda request: request.verb == "DELETE" and refusal(503, "away")(request), times=100)
    run("reindex", url=proxy.url, status=1)
    assert indexes()[old]["aliases"] == {}
    assert direct.find("otter") == ["a.md"]
    run("reindex")
    assert len(indexes()) == 1


def test_the_later_of_two_reindexes_that_end_together_gives_way(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    meanwhile(proxy, "/_aliases", lambda: run("reindex"))
    assert "another reindex" in run("reindex", url=proxy.url, status=1).stderr
    assert len(indexes()) == 1
    assert direct.find("otter") == ["a.md"]


def test_writers_that_queue_for_a_shelf_let_the_first_one_finish(proxied, proxy, monkeypatch):
    monkeypatch.setattr(gate, "_LONGEST_WAIT_SECONDS", 40)
    paths = [f"{number}.md" for number in range(gate._TURNS + 2)]
    meanwhile(proxy, "_bulk", lambda: eventually(lambda: len(listing(proxied)) == len(paths)))

    def write(path):
        request = v1.WriteDocumentsRequest(writes=[v1.DocumentWrite(path=path, content=b"otter")])
        proxied.services.indexer.call(request, v1.WriteDocumentsResponse, timeout=20)

    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(write, paths))
    assert proxied.find("otter") == paths
