"""A node that hangs is passed over, and one that is only slow is not."""

import threading

import pytest

from sheaf_indexer.index.opensearch import nodes
from tests.backends.proxy import Proxy
from tests.support.processes import eventually
from tests.support.texts import notes


@pytest.fixture
def thaw():
    thawed = threading.Event()
    yield thawed
    thawed.set()


def hang(proxy, thaw, fragment=""):
    def held(_):
        thaw.wait()

    proxy.always(fragment, held)


def work_of(proxy):
    return [request for request in proxy.requests if request.path != "/"]


def probes_of(proxy):
    return len(proxy.requests) - len(work_of(proxy))


def test_a_hung_node_is_given_no_more_work_until_it_answers(join, opensearch, proxy, thaw, monkeypatch):
    # So that only noticing the hang can end the wait.
    monkeypatch.setattr(nodes, "_TIMEOUT_SECONDS", 3600)
    hang(proxy, thaw)
    sheaf = join(opensearch_url=f"{proxy.url},{opensearch.url}")
    sheaf.write(notes(3))
    lost = len(work_of(proxy))
    assert lost

    def is_probed_again():
        assert len(sheaf.find("otter")) == 3
        return probes_of(proxy) >= lost + 2

    eventually(is_probed_again)
    assert len(work_of(proxy)) == lost
    thaw.set()
    eventually(lambda: sheaf.find("otter") and len(work_of(proxy)) > lost)


def test_a_slow_request_to_a_node_that_answers_is_waited_for(join, opensearch, proxy):
    def slowly(_):
        probed = probes_of(proxy)
        eventually(lambda: probes_of(proxy) >= probed + 3)

    # Both nodes are this proxy, so a request that was given up would show twice.
    sheaf = join(opensearch_url=f"{proxy.url},{proxy.url}")
    proxy.on("quokka", slowly)
    sheaf.write({"a.md": "quokka"})
    assert proxy.is_spent
    assert sum(b"quokka" in request.body for request in proxy.requests) == 1
    assert sheaf.find("quokka") == ["a.md"]


@pytest.mark.parametrize("count", [1, 2])
def test_the_last_node_is_waited_for_through_a_pause(join, proxy, thaw, monkeypatch, count):
    monkeypatch.setattr(nodes, "_PROBE_SECONDS", 0.1)
    sheaf = join(opensearch_url=",".join([proxy.url] * count))
    hang(proxy, thaw)
    threading.Timer(2, thaw.set).start()
    sheaf.write(notes(3))
    assert len(sheaf.find("otter")) == 3


def test_a_node_that_answers_only_probes_is_rested(join, opensearch, proxy, thaw, monkeypatch):
    direct = join(opensearch_url=opensearch.url)
    direct.write(notes(3))
    monkeypatch.setattr(nodes, "_TIMEOUT_SECONDS", 4)
    monkeypatch.setattr(nodes, "_REST_SECONDS", 0)
    hang(proxy, thaw, "/sheaf-")
    sheaf = join(opensearch_url=f"{proxy.url},{opensearch.url}")
    assert len(sheaf.find("otter")) == 3
    lost = len(work_of(proxy))
    assert lost
    for _ in range(10):
        assert len(sheaf.find("otter")) == 3
    assert len(work_of(proxy)) == lost


def test_what_a_hung_node_does_on_waking_undoes_nothing(indexes, opensearch, direct, join):
    direct.write(notes(3))
    with Proxy(opensearch) as proxy:
        other = join(opensearch_url=proxy.url)
        (namespace,) = direct.services.engine.tracked()
        # A marker from another history of the store has the namespace cleared and filled again.
        (name,) = indexes()
        marker = f"/{name}/_doc/{namespace.collection:012x}-0?version={2**62}&version_type=external"
        opensearch.request("PUT", marker, {"size": 0})
        other.services.engine.catch_up(namespace)
        assert any(b"delete" in request.body or "delete" in request.path for request in proxy.requests)
        for request in list(proxy.requests):
            if request.verb == "POST" and b'"index"' not in request.body:
                proxy.forward(request)
    opensearch.request("POST", "/sheaf-*/_refresh")
    assert len(direct.find("otter")) == 3
