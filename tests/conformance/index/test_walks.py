"""A walk returns each match once, whatever happens between its batches."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import v1
from tests.support.harness import reason_of
from tests.support.measures import content_of, paths_of
from tests.support.texts import notes

ORDERS = [v1.ORDER_RELEVANCE, v1.ORDER_PATH]
paths = st.sampled_from([f"{name}.md" for name in ("a", "B", "c/d", "c-d", "é", "～", "🧭", "x", "y", "z")])
texts = st.builds(lambda otters, herons: "otter " * otters + "heron " * herons, *[st.integers(0, 4)] * 2)
collections = st.dictionaries(paths, texts, min_size=4)
writes = st.lists(st.dictionaries(paths, st.none() | texts, max_size=4), min_size=1, max_size=6)
scopes = st.sampled_from([v1.SCOPE_TOPIC, v1.SCOPE_ALL])


def matching(documents, scope):
    return {
        p for p, text in documents.items() if text is not None and (scope == v1.SCOPE_ALL or "otter" in text)
    }


def assert_exactly_once(documents, writes, scope, order, write, first, after):
    write(documents)
    throughout = matching(documents, scope)
    batches = [first("otter", scope=scope, order=order, max_docs=1)]
    while batches[-1].batch.has_more:
        changes = writes[len(batches) % len(writes)]
        write(changes)
        documents = documents | changes
        throughout &= matching(documents, scope)
        batches.append(after(batches[-1], max_docs=1 + len(batches) % 2))
        assert set(paths_of(batches[-1:])) <= matching(documents, scope)
        before = batches[-2].batch
        assert batches[-1].batch.start_cursor == before.start_cursor + before.consumed_candidates
    returned = paths_of(batches)
    assert len(returned) == len(set(returned))
    assert throughout <= set(returned)


@given(collections, writes, scopes, st.sampled_from(ORDERS))
def test_each_match_comes_once_with_writes_between_batches(fresh, documents, writes, scope, order):
    sheaf = fresh()
    assert_exactly_once(documents, writes, scope, order, sheaf.write, sheaf.batch, sheaf.after)


@settings(max_examples=6)
@given(collections, writes, scopes, st.sampled_from(ORDERS))
def test_each_match_comes_once_with_a_restart_before_every_call(
    start, redis_server, tmp_path, documents, writes, scope, order
):
    data_dir = tempfile.mkdtemp(dir=tmp_path)

    def restarted(method):
        def call(*arguments, **fields):
            with start(data_dir, redis_url=redis_server.url) as sheaf:
                return getattr(sheaf, method)(*arguments, **fields)

        return call

    assert_exactly_once(documents, writes, scope, order, *map(restarted, ("write", "batch", "after")))


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("topic", ["otter", "otter " * 100], ids=["short", "stored"])
def test_another_assembler_resumes_after_a_restart_with_no_cache(start, tmp_path, order, topic):
    with start(tmp_path / "data") as sheaf:
        sheaf.write(notes(7))
        first, *rest = sheaf.walk(topic, order=order, max_docs=2)
    assert len(first.batch.continuation_token) < 120
    with start(tmp_path / "data") as sheaf, start(tmp_path / "b", indexer=sheaf.address("indexer")) as other:
        resumed = other.walk(continuation_token=first.batch.continuation_token)
    assert len(rest) == 3
    assert list(map(content_of, resumed)) == list(map(content_of, rest))


def test_a_lost_ranking_goes_stale_after_a_write_but_path_order_does_not(start, tmp_path):
    with start(tmp_path) as sheaf:
        sheaf.write(notes(3))
        ranked, by_path = (sheaf.batch("otter", order=order, max_docs=1) for order in ORDERS)
    with start(tmp_path) as sheaf:
        sheaf.write({"a.md": "otter"})
        assert reason_of(sheaf.after, ranked) == "TOKEN_STALE"
        assert paths_of([sheaf.after(by_path)]) == ["notes/001.md"]


@pytest.mark.parametrize("order", ORDERS)
def test_a_stream_is_whole_while_another_client_writes(sheaf, order):
    stable = notes(30)
    sheaf.write(stable)
    with ThreadPoolExecutor(1) as writer:
        churn = [writer.submit(sheaf.write, {f"notes/0{n % 7}x.md": "otter " * n or None}) for n in range(40)]
        returned = paths_of(sheaf.walk("otter", order=order, max_docs=1))
    assert all(write.result().revision for write in churn)
    assert len(returned) == len(set(returned))
    assert set(stable) <= set(returned)


def test_a_ranking_past_10000_is_marked_incomplete(sheaf):
    sheaf.write({f"{number}.txt": "otter" for number in range(10_000)})
    assert not sheaf.batch("otter").batch.incomplete
    sheaf.write({"last.txt": "otter"})
    batch = sheaf.batch("otter").batch
    assert (batch.incomplete, batch.matched_total) == (True, 10_001)
    assert not sheaf.batch("otter", order=v1.ORDER_PATH).batch.incomplete


def test_no_match_gives_one_empty_batch(sheaf):
    sheaf.write(notes(2))
    (batch,) = sheaf.walk("zeppelin")
    assert content_of(batch)["batch"] == {
        "retrieval": "RETRIEVAL_WORDS",
        "total_documents": 2,
        "start_cursor": 0,
        "has_more": False,
        "confidence": 0,
    }
    assert not batch.documents


def test_scope_all_puts_matches_first_and_keeps_the_filter(sheaf):
    sheaf.write({"in/a.md": "heron", "in/b.md": "otter", "in/c.md": "", "out.md": "otter"})
    batches = sheaf.walk("otter", scope=v1.SCOPE_ALL, filter={"path_prefix": "in"}, max_docs=1)
    assert paths_of(batches) == ["in/b.md", "in/a.md", "in/c.md"]


@pytest.mark.parametrize("order", ORDERS)
def test_a_passage_shows_the_quoted_phrase_that_made_the_match(sheaf, order):
    decoys = "".join(f"## Day {n}\n\n" + f"The bank of river {n} is steep. " * 20 + "\n\n" for n in range(40))
    sheaf.write({"a.md": decoys + "## Last\n\n" + "Nothing stirred. " * 30 + "It slept on the river bank.\n"})
    (document,) = sheaf.batch('"river bank"', order=order).documents
    assert any("river bank" in passage.text for passage in document.passages)
