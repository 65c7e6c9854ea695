"""What every `Index` promises. It is fed by a real store."""

import math
import pickle
from datetime import UTC, datetime

import numpy as np
import pytest

from sheaf import v1
from sheaf.text.query import QueryTerm
from sheaf_indexer.index.change_feed import open_feed
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.model.filter import FacetFilter, compile_filter
from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import EntryKind
from tests.support.harness import Harness, reason_of

EVERYTHING = FacetFilter()
DOCUMENTS = {
    "x/1.txt": "otter reed reed reed",
    "x/2.txt": "otter otter otter reed",
    "y/3.txt": "otter heron reed reed",
    "y/4.txt": "heron heron reed reed",
}


def terms(*words, weight=1.0, selects=True):
    return [QueryTerm(word, weight, word, selects) for word in words]


def under(folder):
    return compile_filter(v1.Filter(path_prefix=folder))


class Indexed:
    """A collection's documents in its index, known by their paths."""

    def __init__(self, sheaf, documents):
        sheaf.write(documents)
        self.write, self.call = sheaf.write, sheaf.call
        self._database, self.index = sheaf.services.engine.database, sheaf.services.engine.index
        with self._database.read() as transaction:
            self.namespace = Namespace(collections.get(transaction, sheaf.collection).id, EntryKind.DOCUMENTS)

    def feed(self):
        return open_feed(self._database, self.namespace)

    def ids(self, *paths):
        known = {path: id for id, path in self._paths().items()}
        return [known[path] for path in paths]

    def paths(self, ids):
        return list(map(self._paths().__getitem__, ids))

    def searcher(self):
        return self.index.catch_up(self.namespace)

    def search(self, terms, facet_filter=EVERYTHING, **options):
        return self.searcher().search(terms, facet_filter, **options)

    def scores(self, *arguments, **options):
        """Best first."""
        ids, scores = self.search(*arguments, **options).best(100)
        return dict(zip(self.paths(ids), scores.tolist(), strict=True))

    def _paths(self):
        with self.feed() as feed:
            return {entry_key.id: entry_key.key.decode() for entry_key in feed.changes(0)[1]}


@pytest.fixture(scope="module")
def indexed(fresh):
    """For tests that only search."""
    return Indexed(fresh(), DOCUMENTS)


@pytest.fixture
def changing(sheaf):
    return Indexed(sheaf, DOCUMENTS)


def test_a_view_is_at_hand_up_to_the_stores_revision_and_no_further(indexed):
    with indexed.feed() as feed:
        revision = feed.revision
    assert indexed.searcher().revision == revision
    assert indexed.index.current(indexed.namespace, revision).revision == revision
    assert indexed.index.current(indexed.namespace, revision - 1).revision == revision
    assert indexed.index.current(indexed.namespace, revision + 1) is None


def test_any_term_makes_a_match_and_the_best_come_first(indexed):
    assert list(indexed.scores(terms("otter"))) == ["x/2.txt", "x/1.txt", "y/3.txt"]
    matches = indexed.search(terms("otter", "heron"))
    assert indexed.paths(matches.best(2)[0]) == ["y/3.txt", "y/4.txt"]
    assert matches.total == indexed.search(terms("otter", "heron")).total == 4


@pytest.mark.parametrize("words", [(), ("zeppelin",)])
def test_no_match_is_an_empty_answer(indexed, words):
    matches = indexed.search(terms(*words))
    assert (matches.total, len(matches.best(5)[0]), matches.in_key_order(b"", 5)[0]) == (0, 0, [])
    assert matches.among(indexed.ids("x/1.txt")) == set()


def test_a_weight_multiplies_a_score(indexed):
    doubled = {path: 2 * score for path, score in indexed.scores(terms("otter")).items()}
    assert indexed.scores(terms("otter", weight=2.0)) == pytest.approx(doubled, rel=1e-4)


def test_a_loose_term_adds_to_a_score_and_makes_no_match(indexed):
    plain = indexed.scores(terms("otter"))
    helped = indexed.scores(terms("otter") + terms("heron", selects=False))
    assert helped.keys() == plain.keys()
    assert helped["y/3.txt"] > plain["y/3.txt"]
    assert helped["x/1.txt"] == pytest.approx(plain["x/1.txt"])


def test_idfs_count_the_live_entries_of_the_namespace_alone(changing, fresh):
    fresh().write(dict.fromkeys(["1.txt", "2.txt"], "otter zeppelin"))
    changing.write({"x/2.txt": None})
    idfs, held = zip(*changing.search(terms("otter", "zeppelin")).idfs, strict=True)
    assert idfs == pytest.approx([math.log(1 + 1.5 / 2.5), math.log(1 + 3.5 / 0.5)])
    assert held == (True, False)


def test_matches_page_in_key_order_and_ties_follow_it(sheaf):
    paths = [f"{folder}/n.txt" for folder in ("🧭", "b", "～b", "B", "b-")]
    indexed, ordered = Indexed(sheaf, dict.fromkeys(paths, "otter")), sorted(paths, key=str.encode)
    matches = indexed.search(terms("otter"))
    first, key = matches.in_key_order(b"", 3)
    rest, last = matches.in_key_order(key, 3)
    assert (indexed.paths(first + rest), key) == (ordered, ordered[2].encode())
    assert matches.in_key_order(last, 3) == ([], last)
    assert indexed.paths(matches.best(4)[0]) == ordered[:4]


def test_the_vocabulary_has_the_words_near_one_and_around_its_ends(sheaf):
    words = "refund refunds refunded defund rebound Rechnung Stromrechnung refnud7"
    vocabulary = Indexed(sheaf, {"a.txt": words}).searcher().vocabulary
    assert vocabulary.near("refnud", 1) == {"refund"}
    assert vocabulary.near("refnud", 2) == {"refund", "refunds"}
    assert vocabulary.around(["refunde"], ["rechnung"]) == {"refunded", "rechnung", "stromrechnung"}
    assert vocabulary.around([], []) == set()


def test_among_keeps_the_ids_that_match(indexed):
    match, other = indexed.ids("x/1.txt", "y/4.txt")
    assert indexed.search(terms("otter")).among([match, other, 10**9]) == {match}


def test_given_ids_take_the_place_of_matching_and_still_pass_the_filter(indexed):
    only = np.array(indexed.ids("x/1.txt", "y/4.txt"))
    expected = {"x/1.txt": indexed.scores(terms("otter"))["x/1.txt"], "y/4.txt": 0}
    assert indexed.scores(terms("otter"), only=only) == pytest.approx(expected)
    assert list(indexed.scores(terms("otter"), under("y"), only=only)) == ["y/4.txt"]


def test_a_filter_changes_scores_only_when_its_selection_is_ranked_alone(indexed, sheaf):
    words, inside = terms("otter", "heron"), ("y/3.txt", "y/4.txt")
    among_all = {path: indexed.scores(words)[path] for path in inside}
    by_themselves = Indexed(sheaf, {path: DOCUMENTS[path] for path in inside}).scores(words)
    assert indexed.scores(words, under("y")) == pytest.approx(among_all)
    assert indexed.scores(words, under("y"), alone=True) == pytest.approx(by_themselves)
    assert by_themselves != pytest.approx(among_all)


def test_a_span_of_time_holds_its_start_and_not_its_end(sheaf):
    times = [datetime(2026, 3, 1, microsecond=number, tzinfo=UTC) for number in range(3)]
    writes = [{"path": f"{n}.txt", "content": b"otter", "modify_time": time} for n, time in enumerate(times)]
    sheaf.call("WriteDocuments", writes=writes)
    span = compile_filter(v1.Filter(modified_after=times[1], modified_before=times[2]))
    assert list(Indexed(sheaf, {}).scores(terms("otter"), span)) == ["1.txt"]


def test_an_entry_scores_its_best_passage_and_its_whole(sheaf):
    sections = [f"## Day\n\n{word} " + "Reeds bend. " * 55 for word in ("Heron.", "Otter.", "Heron.")]
    indexed = Indexed(sheaf, {"1.md": "\n\n".join(sections), "2.md": "Heron."})
    (id,) = indexed.ids("1.md")
    passages, whole = indexed.search(terms("otter")).passage_scores([id])[id]
    assert (passages > 0).tolist() == [False, True, False]
    assert whole > 0
    assert passages.max() + whole == pytest.approx(indexed.scores(terms("otter"))["1.md"], rel=1e-4)


def test_containing_needs_every_term_and_sees_text_that_does_not_rank(changing):
    changing.write({"a.md": "---\n# willow\nkind: plan\n---\notter"})

    def containing(*words, facet_filter=EVERYTHING):
        return changing.paths(changing.searcher().containing(words, facet_filter))

    assert containing("otter", "reed") == ["x/1.txt", "x/2.txt", "y/3.txt"]
    assert containing("otter", "heron") == containing("otter", facet_filter=under("y")) == ["y/3.txt"]
    assert containing() == ["a.md", *DOCUMENTS]
    assert (containing("otter", "willow"), changing.scores(terms("willow"))) == (["a.md"], {})


def test_catching_up_follows_what_another_indexer_wrote(start, tmp_path):
    with start(tmp_path) as one, start(tmp_path) as other:
        indexed = Indexed(one, DOCUMENTS)
        before = indexed.searcher().revision
        other.write({"x/1.txt": None, "x/2.txt": "heron", "z.txt": "otter"})
        assert indexed.searcher().revision > before
        assert indexed.scores(terms("otter")).keys() == {"y/3.txt", "z.txt"}


def test_kinds_of_entry_are_kept_apart(changing):
    changing.call("AppendEvents", session_id="s", events=[v1.Event(role="user", content="otter lark")])
    events = changing.index.catch_up(changing.namespace._replace(kind=EntryKind.EVENTS))
    assert events.search(terms("otter"), EVERYTHING).total == 1
    assert changing.search(terms("lark")).total == 0


def test_work_done_ahead_crosses_processes_and_counts_only_once_it_is_committed(indexed, sheaf):
    with indexed.feed() as feed:
        entries = list(feed.entries(feed.changes(0)[1]))
    prebuild = pickle.loads(pickle.dumps(indexed.index.prebuild))
    with indexed.index.expecting(pickle.loads(pickle.dumps(prebuild(entries)))):
        other = Indexed(sheaf, {"lark.txt": "lark"})
        assert other.scores(terms("otter")) == {}
        other.write({"lark.txt": None, **DOCUMENTS})
        assert other.scores(terms("otter")) == pytest.approx(indexed.scores(terms("otter")))


@pytest.mark.parametrize("method", ["expunge", "discard", "rebuild"])
def test_maintenance_changes_no_answer(start, tmp_path, method):
    with start(tmp_path) as sheaf:
        indexed, other = Indexed(sheaf, DOCUMENTS), Indexed(Harness(sheaf.services, "other"), DOCUMENTS)
        indexed.write({"x/2.txt": None})
        before = [each.scores(terms("otter", "heron")) for each in (indexed, other)]
        namespaces = [indexed.namespace, other.namespace]
        getattr(indexed.index, method)((lambda: namespaces) if method == "rebuild" else indexed.namespace)
        indexed.index.check()
        assert [each.scores(terms("otter", "heron")) for each in (indexed, other)] == before


def test_a_deleted_collection_has_no_view_and_does_not_stop_a_rebuild(start, tmp_path):
    with start(tmp_path) as sheaf:
        gone, kept = Indexed(sheaf, DOCUMENTS), Indexed(Harness(sheaf.services, "kept"), DOCUMENTS)
        gone.call("DeleteCollection")
        gone.index.rebuild(lambda: [gone.namespace, kept.namespace])
        assert gone.index.current(gone.namespace, 1) is None
        assert reason_of(gone.searcher) == "COLLECTION_NOT_FOUND"
        assert kept.search(terms("otter")).total == 3
