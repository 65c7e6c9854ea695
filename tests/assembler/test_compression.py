"""Summaries: when they are made, what they cover, and what each method keeps."""

import logging
from itertools import pairwise

import pytest

from sheaf import v1
from sheaf_assembler.sessions.summary import compaction
from tests.support.conversations import Session, chat, event
from tests.support.processes import eventually

METHODS = [v1.SUMMARY_METHOD_SIMPLE, v1.SUMMARY_METHOD_SMART, v1.SUMMARY_METHOD_EXTRACTIVE]
ENGLISH = [
    "Hello there, and thanks for coming along.",
    "It is what it is.",
    "We decided to move the Lisbon warehouse by 14 March.",
    "That was about all of it.",
    "Please tell the drivers.",
]
KOREAN = [
    "안녕하세요, 와 주셔서 정말 감사합니다.",
    "네, 뭐 그렇습니다.",
    "우리는 부산 창고를 3월 14일까지 옮기기로 결정했습니다.",
    "그리고 뭐 대충 그 정도인 것 같습니다.",
    "운송을 맡은 기사님들께도 바뀐 일정을 전해 주세요.",
]


def summary_of(sheaf, text, method):
    session = Session(sheaf, [event("user", text)])
    session.call("CompactSession", summary_method=method)
    (summary,) = session.summaries(summary_method=method)
    return summary


@pytest.mark.parametrize("said", [ENGLISH, KOREAN])
def test_each_method_keeps_what_it_promises(fresh, said):
    text = " ".join(said)
    simple, smart, extractive = (summary_of(fresh(), text, method) for method in METHODS)
    assert f"{text[:100]}… (" in simple.text
    assert smart.text == f"user said: {said[0]} {said[2]} {said[4]}"
    assert said[2] in extractive.text
    assert said[1] not in extractive.text


@pytest.mark.parametrize(
    ("question", "answer", "topic"),
    [("Is the warehouse full?", ENGLISH[2], "warehouse"), ("창고가 가득 찼나요?", KOREAN[2], "창고")],
)
def test_the_first_key_topic_is_what_recurs(sheaf, question, answer, topic):
    session = Session(sheaf, [event("user", question), event("assistant", answer)])
    assert session.call("CompactSession").after.key_topics[0] == topic


@pytest.mark.parametrize("method", METHODS)
def test_a_short_text_stays_as_it_is(sheaf, method):
    assert summary_of(sheaf, "Yes. No. Maybe. Ask later. Bye.", method).text.endswith(
        ": Yes. No. Maybe. Ask later. Bye."
    )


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


def test_a_compaction_is_logged_with_counts_only(sheaf, caplog):
    session = Session(sheaf, chat(3))
    with caplog.at_level(logging.INFO, "sheaf_assembler"):
        session.call("CompactSession")
    (record,) = [record for record in caplog.records if record.getMessage() == "compacted a session"]
    assert record.fields == {"events": 6, "summaries": 3}


def test_a_new_method_on_a_long_session_is_caught_up_behind_the_answers(sheaf, caplog):
    events, wanted = chat(1200), {"summary_method": v1.SUMMARY_METHOD_SIMPLE}
    session, other = Session(sheaf, events), Session(sheaf, events[:1], id="other")
    other.call("UpdateSession", **wanted)
    other = Session(sheaf, events[1:], id="other")
    eventually(lambda: all(s.summaries()[-1].last_sequence == 2398 for s in (session, other)))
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
    monkeypatch.setattr(compaction, "_CALL_SECONDS", 0)
    monkeypatch.setattr(compaction.Compactor, "_queue", lambda *_: None)
    views = [session.summaries(summary_method=v1.SUMMARY_METHOD_SMART) for _ in range(8)]
    assert views[0] != whole == views[-1]
