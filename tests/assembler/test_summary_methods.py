"""What each summary method keeps, and what a compaction logs."""

import logging
import re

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


@pytest.mark.parametrize(
    "said", ["I adopted a beagle called Biscuit last Friday.", "지난 금요일에 비글 강아지를 입양했어요."]
)
def test_what_a_speaker_did_outlasts_long_replies_that_say_more(sheaf, said):
    def reply(n):
        return event(
            "assistant", " ".join(f"Route {n}{k} passes Lake Orta, Mount Rosa and Bern." for k in range(12))
        )

    talk = [each for n in range(30) for each in (event("user", "And then?"), reply(n))]
    assert said in Session(sheaf, [event("user", said), *talk]).prompt(400).prompt


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_larger_allowance_is_filled_from_the_whole_session(sheaf, is_stored):
    session = Session(
        sheaf, [event("user", f"I fired batch{n} of {7 * n} bowls in kiln{n}.") for n in range(400)]
    )

    def summarised(**fields):
        (summary,) = [each for each in session.prompt(1800, **fields).messages if each.name == "summary"]
        return [int(n) for n in re.findall(r"batch(\d+)", summary.content)]

    usual = summarised()
    if is_stored:
        session.call("UpdateSession", max_summary_tokens=1800)
    larger = summarised(max_summary_tokens=None if is_stored else 1800)
    assert len(larger) > 3 * len(usual)
