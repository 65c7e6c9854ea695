"""Stored summaries: when they are made, and what they cover."""

import logging
from itertools import count, pairwise
from types import SimpleNamespace

import pytest

from sheaf import v1
from sheaf.contract.events import CATCH_UP_EVENTS
from sheaf_assembler.sessions.summary import compaction
from tests.support.conversations import METHODS, Session, chat, event
from tests.support.processes import PATIENCE_SECONDS, eventually


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """On a busy machine, a call would leave some of its summaries to the background."""
    monkeypatch.setattr(compaction, "_CALL_SECONDS", PATIENCE_SECONDS)


@pytest.mark.parametrize("setting", [{"max_turns": 5}, {"summary_threshold": 0.1}, {"max_tokens": 300}])
def test_it_starts_by_itself_at_a_limit(sheaf, setting):
    session = Session(sheaf, chat(6))
    assert not session.summaries()
    session.call("UpdateSession", enable_summarization=False, **setting)
    assert not session.summaries()
    session.call("UpdateSession", enable_summarization=True)
    assert session.summaries()


@pytest.mark.parametrize("korean", [False, True])
@pytest.mark.parametrize("method", METHODS)
def test_levels_cover_the_log_without_a_gap_and_the_view_keeps_its_share(sheaf, method, korean):
    session = Session(sheaf, chat(43, korean))
    summaries = session.summaries(summary_method=method)
    levels = [summary.level for summary in summaries]
    assert levels == [v1.SUMMARY_LEVEL_SESSION] + [v1.SUMMARY_LEVEL_GROUP] * 2 + [v1.SUMMARY_LEVEL_TURN] * 2
    assert (summaries[0].first_sequence, summaries[-1].last_sequence) == (1, 84)
    assert all(a.last_sequence + 1 == b.first_sequence for a, b in pairwise(summaries))
    assert all(summary.text and summary.key_topics for summary in summaries)
    described = session.call("DescribeContext", summary_method=method, max_summary_tokens=150)
    assert 0 < {section.name: section.tokens for section in described.sections}["summary"] <= 150


def test_appending_one_by_one_gives_the_same_summaries_as_all_at_once(sheaf):
    events, slowly = chat(36), Session(sheaf, id="slowly")
    for one in events:
        slowly.append(one)
    assert slowly.summaries() == Session(sheaf, events).summaries() != []


def test_compacting_again_changes_nothing(sheaf):
    session = Session(sheaf, [*chat(2), event("user", "fog " * 300), event("assistant", "fog " * 300)])
    session.call("UpdateSession", max_tokens=100)
    events = session.events()
    first, summaries = session.call("CompactSession"), session.summaries()
    assert first.after.total_summaries == 3
    for _ in range(4):
        again = session.call("CompactSession")
        assert again.before == again.after == first.after
        assert session.summaries() == summaries
    assert session.events() == events
    assert session.prompt().token_count <= 100


def test_a_new_method_on_a_long_session_is_caught_up_behind_the_answers(sheaf, caplog):
    events, wanted = chat(CATCH_UP_EVENTS // 2 + 50), {"summary_method": v1.SUMMARY_METHOD_SIMPLE}
    session, other = Session(sheaf, events), Session(sheaf, events[:1], id="other")
    other.call("UpdateSession", **wanted)
    other = Session(sheaf, events[1:], id="other")
    eventually(lambda: all(s.summaries()[-1].last_sequence == len(events) - 2 for s in (session, other)))
    old = session.summaries()
    session.call("UpdateSession", **wanted)
    with caplog.at_level(logging.INFO, "sheaf_assembler"):
        assert session.summaries() == old != other.summaries()
        eventually(lambda: session.summaries() == other.summaries())
    saved = [record.fields["events"] for record in caplog.records if "compacted" in record.getMessage()]
    assert len(saved) > 1


def test_a_call_that_runs_out_of_time_for_summaries_keeps_what_it_did(sheaf, monkeypatch):
    session = Session(sheaf, chat(200))
    whole = session.summaries(summary_method=v1.SUMMARY_METHOD_SMART)
    session = Session(sheaf, chat(200), id="hurried")
    # Time runs out after one step. With no time allowed, saving that step would race its deadline.
    monkeypatch.setattr(compaction, "time", SimpleNamespace(monotonic=count(step=3600).__next__))
    monkeypatch.setattr(compaction.Compactor, "_queue", lambda *_: None)
    views = [session.summaries(summary_method=v1.SUMMARY_METHOD_SMART) for _ in range(8)]
    assert views[0] != whole == views[-1]
