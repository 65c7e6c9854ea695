"""What each summary method keeps, and what a compaction logs."""

import logging

import pytest

from tests.support.conversations import METHODS, Session, chat, event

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


def test_a_compaction_is_logged_with_counts_only(sheaf, caplog):
    session = Session(sheaf, chat(3))
    with caplog.at_level(logging.INFO, "sheaf_assembler"):
        session.call("CompactSession")
    # The background may still be at an earlier test's session.
    records = [record for record in caplog.records if not record.threadName.startswith("compact")]
    (record,) = [record for record in records if record.getMessage() == "compacted a session"]
    assert record.fields == {"events": 6, "summaries": 3}
