"""OpenSearch has no snapshots, so another indexer may change it between any two requests of a call."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf import v1
from sheaf.rpc import admission, fairness
from sheaf_indexer.index import histories
from tests.backends.proxy import meanwhile
from tests.support.conversations import Session, event
from tests.support.folders import listing
from tests.support.measures import paths_of
from tests.support.processes import eventually
from tests.support.texts import notes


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
    assert "b.md" in [found.path for found in proxied.call("Retrieve", query="otter").candidates]
    assert proxy.is_spent


def test_a_prompt_outlives_a_session_that_goes_between_two_queries(proxied, proxy, direct, monkeypatch):
    # Only a session with no index of its own is searched there.
    monkeypatch.setattr(histories, "_MOST_EVENTS", 0)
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


def test_writers_that_queue_for_a_namespace_let_the_first_one_finish(proxied, proxy, monkeypatch):
    monkeypatch.setattr(fairness, "_LONGEST_WAIT_SECONDS", 40)
    paths = [f"{number}.md" for number in range(admission._SLOTS + 2)]
    meanwhile(proxy, "_bulk", lambda: eventually(lambda: len(listing(proxied)) == len(paths)))

    def write(path):
        request = v1.WriteDocumentsRequest(writes=[v1.DocumentWrite(path=path, content=b"otter")])
        proxied.services.indexer.call(request, v1.WriteDocumentsResponse, timeout=20)

    with ThreadPoolExecutor(len(paths)) as pool:
        list(pool.map(write, paths))
    assert proxied.find("otter") == paths
