"""`sheaf reindex` replaces the OpenSearch index while calls, deletions and other reindexes go on."""

import signal
from contextlib import closing
from threading import Barrier

import pytest

from sheaf import v1
from sheaf.rpc.channel import Channel
from tests.backends.proxy import meanwhile, refusal
from tests.support.conversations import Session, event
from tests.support.harness import Harness, reason_of
from tests.support.processes import PATIENCE_SECONDS, finished
from tests.support.texts import notes


@pytest.fixture
def spawn(command, database_url, proxy):
    return lambda: command.spawn("reindex", "--database-url", database_url, "--opensearch-url", proxy.url)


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
    with closing(Channel(proxied.address("indexer"), "indexer", retries=False)) as channel:
        found = channel.call(v1.FindCandidatesRequest(query="otter"), v1.FindCandidatesResponse)
    assert [candidate.path for candidate in found.candidates] == ["a.md", "b.md"]
    assert proxy.is_spent


def test_an_old_index_loses_its_aliases_before_it_is_deleted(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    proxy.always(old, lambda request: request.verb == "DELETE" and refusal(503, "away")(request))
    run("reindex", url=proxy.url, status=1)
    assert indexes()[old]["aliases"] == {}
    assert direct.find("otter") == ["a.md"]
    run("reindex")
    assert len(indexes()) == 1


@pytest.mark.parametrize("fragment", ["_bulk", "_search"])
def test_a_call_starts_over_more_than_once(proxied, proxy, fragment):
    proxied.write({"a.md": "otter"})
    proxy.on(fragment, refusal(404, "index_not_found_exception"), times=2)
    proxied.write({"b.md": "otter"})
    assert proxied.find("otter") == ["a.md", "b.md"]
    assert proxy.is_spent


def test_an_index_that_keeps_vanishing_is_an_outage(proxied, proxy):
    proxied.write({"a.md": "otter"})
    proxy.always("_search", refusal(404, "index_not_found_exception"))
    assert reason_of(proxied.find, "otter") == "UNAVAILABLE"


@pytest.mark.parametrize("fragment", ["_bulk", "/_aliases"])
def test_a_newer_reindex_takes_over(indexes, proxy, direct, run, fragment):
    direct.write({"a.md": "otter"})
    meanwhile(proxy, fragment, lambda: run("reindex"))
    assert "another reindex" in run("reindex", url=proxy.url, status=1).stderr
    assert len(indexes()) == 1
    assert direct.find("otter") == ["a.md"]


def test_two_first_reindexes_cannot_both_go_live(indexes, join, opensearch, proxy, spawn):
    join().write({"a.md": "otter"})
    for fragment in ("mappings", "/_aliases"):
        both = Barrier(2, timeout=PATIENCE_SECONDS)
        for _ in range(2):
            meanwhile(proxy, fragment, both.wait)
    processes = [spawn(), spawn()]
    for process in processes:
        process.communicate(timeout=PATIENCE_SECONDS)
    assert sorted(process.returncode for process in processes) == [0, 1]
    assert len(indexes()) == 1
    assert join(opensearch_url=opensearch.url).find("otter") == ["a.md"]


@pytest.mark.parametrize(("sent", "status", "left"), [(signal.SIGTERM, 143, 1), (signal.SIGKILL, -9, 2)])
def test_a_stopped_reindex_leaves_no_index_for_good(indexes, proxy, direct, run, spawn, sent, status, left):
    direct.write({"a.md": "otter"})
    meanwhile(proxy, "_refresh", lambda: process.send_signal(sent))
    process = spawn()
    finished(process, status)
    assert len(indexes()) == left
    run("reindex")
    assert len(indexes()) == 1


def test_a_left_over_first_index_does_not_block_a_rebuild(indexes, opensearch, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (first,) = indexes()
    proxy.always(first, lambda request: request.verb == "DELETE" and refusal(503, "away")(request))
    run("reindex", url=proxy.url, status=1)
    (live,) = indexes().keys() - {first}
    opensearch.request("DELETE", f"/{live}")
    assert direct.find("otter") == ["a.md"]


def test_a_switch_that_arrives_after_its_reindex_gave_up_does_nothing(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    before, delayed = indexes(), []

    def delay(switch):
        delayed.append(switch)
        return refusal(504, "gateway_timeout")(switch)

    def deliver_before_the_index_is_deleted(request):
        if request.verb == "DELETE" and "_alias" not in request.path:
            proxy.forward(delayed.pop())

    proxy.on("/_aliases", delay)
    proxy.always("/sheaf-", deliver_before_the_index_is_deleted)
    run("reindex", url=proxy.url, status=1)
    assert not delayed
    assert indexes() == before


def test_a_switch_whose_reply_is_lost_counts(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    proxy.on("/_aliases", lambda switch: proxy.forward(switch) and refusal(504, "gateway_timeout")(switch))
    run("reindex", url=proxy.url)
    (new,) = indexes()
    assert new != old


def test_a_creation_that_is_repeated_on_another_node_counts(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    proxy.on("mappings", lambda create: proxy.forward(create) and refusal(504, "gateway_timeout")(create))
    run("reindex", url=f"{proxy.url},{proxy.url}")
    (new,) = indexes()
    assert new != old
    assert proxy.is_spent


def test_a_first_index_is_superseded_by_a_reindex(indexes, proxy, join, run):
    join().write({"a.md": "otter"})
    meanwhile(proxy, "mappings", lambda: run("reindex"))
    run("reindex", "--collection", "default", url=proxy.url)
    assert proxy.is_spent
    assert len(indexes()) == 1


@pytest.mark.parametrize("ending", ["0-backup", "20261225", "gen-20261225"])
def test_an_operators_copy_of_the_index_is_spared(indexes, opensearch, direct, run, ending):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    copy = old.removesuffix("0") + ending
    opensearch.request("PUT", f"/{copy}")
    run("reindex")
    assert copy in indexes()


@pytest.fixture
def count(opensearch, indexes):
    def documents_with(term, index="sheaf-*"):
        return opensearch.request("POST", f"/{index}/_count", {"query": {"term": {"whole": term}}})["count"]

    return documents_with


def test_the_new_index_goes_live_with_what_changed_during_its_build(indexes, count, proxy, direct, run):
    gone, added = Harness(direct.services, "gone"), Harness(direct.services, "added")
    direct.write({"a.md": "otter"})
    gone.write({"z.md": "zebra"})
    (old,) = indexes()
    at_the_switch = []

    def change():
        gone.call("DeleteCollection")
        added.write({"h.md": "heron"})
        direct.write({"b.md": "otter"})

    def look():
        (new,) = indexes().keys() - {old}
        at_the_switch.extend(count(term, new) for term in ("otter", "heron", "zebra"))

    meanwhile(proxy, "zebra", change)
    meanwhile(proxy, "/_aliases", look)
    assert "added (1 document), default (2 documents)." in run("reindex", url=proxy.url).stdout
    assert at_the_switch == [2, 1, 0]


def test_a_failure_after_the_switch_still_deletes_the_old_index(indexes, proxy, direct, run):
    direct.write({"a.md": "otter"})
    (old,) = indexes()
    meanwhile(proxy, "/_aliases", lambda: proxy.on("_doc/", refusal(503, "away")))
    run("reindex", url=proxy.url, status=1)
    (new,) = indexes()
    assert new != old


@pytest.mark.parametrize(
    "fragment", ["_bulk", "/_aliases"], ids=["before it is copied", "after it is copied"]
)
def test_what_is_deleted_during_a_reindex_stays_out(count, proxy, direct, run, fragment):
    later = Harness(direct.services, "later")
    later.write({"z.md": "zebra"})
    direct.write({"a.md": "otter"})
    session = Session(direct, [event("user", "heron")])

    def delete():
        later.call("DeleteCollection")
        session.call("DeleteSession")

    assert direct.call("Retrieve", query="heron").candidates
    assert [count(term) for term in ("otter", "zebra", "heron")] == [1, 1, 1]
    meanwhile(proxy, fragment, delete)
    run("reindex", url=proxy.url)
    assert [count(term) for term in ("otter", "zebra", "heron")] == [1, 0, 0]
