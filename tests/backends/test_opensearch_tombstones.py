"""A tombstone guards a deletion for a day."""

import time

import pytest

from sheaf_indexer.index.opensearch import cleanup, mapping
from tests.backends.proxy import meanwhile, refusal
from tests.support.harness import Harness, reason_of

DAY = 24 * 3600


@pytest.fixture
def tombstones(opensearch, indexes):
    def count():
        gone = {"query": {"wildcard": {"shelf": "*-gone"}}}
        return opensearch.request("POST", "/sheaf-*/_count", gone)["count"]

    return count


def bury(sheaf, monkeypatch, paths, age):
    """With no `age`, the tombstones are undated, as version 0.1.0 wrote them."""
    date = b',"time":%d' % ((time.time() - age) * 1e6) if age else b""
    sheaf.write(dict.fromkeys(paths, "otter"))

    def source(namespace):
        return b'{"shelf":"%b-gone"%b}' % (mapping.namespace_name(namespace).encode(), date)

    with monkeypatch.context() as patch:
        patch.setattr(mapping, "tombstone", source)
        sheaf.write(dict.fromkeys(paths))


def expunge(sheaf):
    engine = sheaf.services.engine
    engine.index.expunge(next(iter(engine.tracked())))


def test_only_the_namespaces_tombstones_of_over_a_day_go(tombstones, direct, monkeypatch):
    monkeypatch.setattr(cleanup, "_PAGE", 2)
    # The erasure that a deletion starts would prune the other collection's too.
    direct.services.maintenance.close()
    direct.write({"kept.md": "otter", "now.md": "otter"})
    direct.write({"now.md": None})
    bury(direct, monkeypatch, ["young.md"], DAY - 3600)
    bury(direct, monkeypatch, [f"{number}.md" for number in range(5)], DAY + 3600)
    bury(Harness(direct.services, "other"), monkeypatch, ["old.md"], DAY + 3600)
    expunge(direct)
    assert tombstones() == 3
    direct.write({"0.md": "otter"})
    assert sorted(direct.find("otter")) == ["0.md", "kept.md"]


def test_an_undated_tombstone_gets_its_day(tombstones, direct, monkeypatch):
    bury(direct, monkeypatch, ["a.md"], None)
    expunge(direct)
    assert tombstones() == 1
    monkeypatch.setattr(cleanup, "_TOMBSTONE_SECONDS", 0)
    expunge(direct)
    assert tombstones() == 0


def test_a_document_that_returns_during_the_pruning_stays(proxied, proxy, direct, monkeypatch):
    meanwhile(proxy, '"delete"', lambda: direct.write({"a.md": "heron"}))
    bury(proxied, monkeypatch, ["a.md"], 2 * DAY)
    expunge(proxied)
    assert proxy.is_spent
    assert direct.find("heron") == ["a.md"]


@pytest.mark.parametrize("status", [404, 503])
def test_pruning_that_cannot_finish_says_so(proxied, proxy, monkeypatch, status):
    proxy.always('"delete"', refusal(status, "away"))
    bury(proxied, monkeypatch, ["a.md"], 2 * DAY)
    assert reason_of(expunge, proxied) == "UNAVAILABLE"
