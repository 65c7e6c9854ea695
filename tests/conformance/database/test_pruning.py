"""A store's history is bounded by what it holds."""

import time

import pytest

from sheaf import v1
from sheaf_indexer.store import change_log, retention
from tests.support.harness import reason_of
from tests.support.measures import paths_of

KEPT = 10


@pytest.fixture
def sheaf(start, tmp_path, monkeypatch):
    monkeypatch.setattr(change_log, "LEAST_KEPT", KEPT)
    with start(tmp_path) as sheaf:
        yield sheaf


def prune(sheaf, days_later=0):
    with pytest.MonkeyPatch.context() as patch:
        later = time.time() + days_later * 86_400
        patch.setattr(retention, "time", type("Later", (), {"time": lambda: later}))
        retention.prune(sheaf.services.engine.database)


def rows(sheaf, table):
    with sheaf.services.engine.database.read() as transaction:
        return transaction.run(f"SELECT COUNT(*) FROM {table}")[0][0]


def churn(sheaf, times):
    for number in range(times):
        sheaf.write({f"{number}.md": f"An otter, {number}.", f"{number - 1}.md": None})


def test_commits_and_changes_are_pruned_at_once_and_deleted_paths_after_a_week(sheaf):
    sheaf.write({"kept.md": "An otter."})
    churn(sheaf, 50)
    prune(sheaf)
    assert rows(sheaf, "commits") <= KEPT + 1
    assert rows(sheaf, "changes") <= KEPT + 2
    assert rows(sheaf, "files") == 51
    prune(sheaf, days_later=8)
    assert rows(sheaf, "files") == 2
    assert sorted(sheaf.find("otter")) == ["49.md", "kept.md"]


def test_an_index_from_before_the_pruned_part_is_built_anew(start, tmp_path, monkeypatch):
    monkeypatch.setattr(change_log, "LEAST_KEPT", KEPT)
    index, aside = tmp_path / "index", tmp_path / "aside"
    index.mkdir()
    with start(tmp_path) as sheaf:
        sheaf.write({"kept.md": "An otter.", "gone.md": "An otter."})
    index.rename(aside)
    with start(tmp_path) as sheaf:
        sheaf.write({"gone.md": None})
        churn(sheaf, 30)
        prune(sheaf)
    index.mkdir(exist_ok=True)
    index.rename(tmp_path / "newer")
    aside.rename(index)
    with start(tmp_path) as sheaf:
        found = sheaf.call("FindCandidates", query="otter")
        assert (sorted(c.path for c in found.candidates), found.matched_total) == (["29.md", "kept.md"], 2)


def test_a_token_outlives_its_deleted_path_by_a_week(sheaf):
    sheaf.write(dict.fromkeys(("a.md", "b.md", "c.md"), "An otter."))
    first = sheaf.batch(scope=v1.SCOPE_ALL, max_docs=2)
    sheaf.write({"b.md": None})
    prune(sheaf, days_later=6)
    assert paths_of([sheaf.after(first)]) == ["c.md"]
    prune(sheaf, days_later=8)
    assert reason_of(sheaf.after, first, max_docs=3) == "TOKEN_STALE"


def test_a_saved_request_goes_once_its_token_has_expired(sheaf):
    sheaf.write(dict.fromkeys(("a.md", "b.md"), "An otter."))
    first = sheaf.batch("otter " * 100, max_docs=1)
    prune(sheaf, days_later=6)
    assert (rows(sheaf, "token_settings"), paths_of([sheaf.after(first)])) == (1, ["b.md"])
    prune(sheaf, days_later=9)
    assert rows(sheaf, "token_settings") == 0


def test_the_erasures_of_a_deleted_collection_are_kept_for_ninety_days(sheaf):
    sheaf.write({"a.md": "An otter."})
    sheaf.call("DeleteCollection")
    prune(sheaf, days_later=89)
    assert rows(sheaf, "erasures") > 0
    prune(sheaf, days_later=91)
    assert rows(sheaf, "erasures") == 0
