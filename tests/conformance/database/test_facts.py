"""A user's facts: how they are kept, and what a view shows of them."""

from datetime import UTC, datetime, timedelta
from unicodedata import normalize

import pytest

from sheaf import v1
from tests.support.conversations import Session, chat, event, follow
from tests.support.harness import reason_of


def put(sheaf, key, text, **fields):
    return sheaf.call("PutFact", **{"user_id": "ana", "key": key, "text": text, **fields})


def texts(sheaf, **fields):
    return [fact.text for fact in sheaf.call("ListFacts", user_id="ana", **fields).facts]


def test_a_new_value_supersedes_the_old_which_stays_as_history(sheaf):
    first = put(sheaf, "도시", "Lives in Berlin.").fact
    assert put(sheaf, "도시", "Lives in Berlin.") == v1.PutFactResponse(fact=first)
    second = put(sheaf, normalize("NFD", "도시"), "Lives in Lisbon.")
    assert (second.superseded.text, second.superseded.supersede_time) == (first.text, second.fact.create_time)
    assert texts(sheaf) == ["Lives in Lisbon."]
    assert texts(sheaf, include_history=True) == ["Lives in Lisbon.", "Lives in Berlin."]
    prompt = Session(sheaf, [event("user", "Where do I live?")], user_id="ana").prompt().prompt
    assert ("도시: Lives in Lisbon." in prompt, "Berlin" in prompt) == (True, False)
    (found,) = sheaf.call("Retrieve", query="Lisbon Berlin", user_id="ana").candidates
    assert (found.source, found.key, found.snippet) == (v1.SOURCE_FACTS, "도시", "Lives in Lisbon.")
    assert follow(sheaf, found.reread).facts == [second.fact]
    sheaf.call("DeleteFact", user_id="ana", key="도시")
    assert texts(sheaf, include_history=True) == []
    assert reason_of(sheaf.call, "DeleteFact", user_id="ana", key="도시") == "FACT_NOT_FOUND"


def test_an_expired_fact_is_only_history(sheaf):
    now = datetime.now(UTC)
    put(sheaf, "trip", "Is in Oslo.", pinned=True, expire_time=now - timedelta(seconds=1))
    put(sheaf, "visa", "Has a visa for Oslo.", expire_time=now + timedelta(1))
    assert (len(texts(sheaf)), len(texts(sheaf, include_history=True))) == (1, 2)
    view = Session(sheaf, [event("user", "Oslo?")], user_id="ana").prompt()
    assert ("Is in Oslo" in view.prompt, view.pressure.included_facts, view.pressure.dropped_facts) == (
        False,
        1,
        0,
    )


def test_pinned_facts_are_in_every_view_and_others_when_they_match(sheaf):
    put(sheaf, "allergy", "Is allergic to peanuts.", pinned=True)
    put(sheaf, "pet", "Needs a sitter for the cat.")
    session = Session(sheaf, [*chat(30), event("user", "I need a river. " * 400)], user_id="ana")
    view = session.prompt(300)
    assert ("peanuts" in view.prompt, "sitter" in view.prompt, view.token_count <= 300) == (True, False, True)
    session.append(event("user", "And the cat?"))
    described = session.call("DescribeContext", max_tokens=300)
    assert (described.sections[0].name, described.pressure.included_facts) == ("facts", 2)
    assert sum(section.tokens for section in described.sections) == described.stats.view_tokens


def test_facts_that_do_not_fit_are_counted_and_can_be_fetched(sheaf):
    for n in range(40):
        put(sheaf, f"rule {n:02}", f"Wants answer {n} in metric units.", pinned=True)
    view = Session(sheaf, [event("user", "Hello.")], user_id="ana").prompt(200)
    pressure = view.pressure
    assert 0 < pressure.included_facts == view.prompt.count("metric units.") == 40 - pressure.dropped_facts
    assert (pressure.level, pressure.reasons) == (v1.PRESSURE_LEVEL_HIGH, ["FACTS_DROPPED"])
    assert "answer 39" in view.prompt
    assert view.prompt.endswith("user: Hello.\n\n")
    assert len(follow(sheaf, pressure.recommended_calls[0]).facts) == 40


def test_a_pinned_fact_that_cannot_fit_pushes_nothing_out(sheaf):
    put(sheaf, "essay", "word " * 800, pinned=True)
    view = Session(
        sheaf, [event("system", "Be helpful. " * 120), event("user", "Hi.")], user_id="ana"
    ).prompt(500)
    assert (view.pressure.reasons, view.pressure.included_events) == (["FACTS_DROPPED"], 2)


@pytest.mark.parametrize(
    ("question", "shown"), [("Where do I live?", "Lisbon"), ("Suggest a restaurant.", "No gluten")]
)
def test_a_fact_with_a_usual_key_comes_without_a_word_of_the_question(sheaf, question, shown):
    put(sheaf, "city", "Lisbon"), put(sheaf, "diet", "No gluten")
    view = Session(sheaf, [event("user", question)], user_id="ana").prompt()
    assert (shown in view.prompt, view.pressure.included_facts) == (True, 1)


def test_pages_hold_each_fact_once(sheaf):
    for n in range(12):
        put(sheaf, f"key {n % 4}", f"Value {n}. " * 20)
    pages = [sheaf.call("ListFacts", user_id="ana", include_history=True, max_chars=1200)]
    while cursor := pages[-1].page.next_cursor:
        pages.append(sheaf.call("ListFacts", cursor=cursor))
    assert len(pages) > 3
    assert [fact.text for page in pages for fact in page.facts] == texts(sheaf, include_history=True)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"user_id": ""}, "INVALID_ARGUMENT"),
        ({"key": " "}, "INVALID_ARGUMENT"),
        ({"key": "a\nb"}, "INVALID_ARGUMENT"),
        ({"key": "k" * 257}, "LIMIT_EXCEEDED"),
        ({"text": " "}, "INVALID_ARGUMENT"),
        ({"text": "가" * 1366}, "LIMIT_EXCEEDED"),
        ({"source_sequence": 1}, "INVALID_ARGUMENT"),
        ({"source_session_id": "none"}, "SESSION_NOT_FOUND"),
        ({"source_session_id": "hers", "source_sequence": 3}, "EVENT_NOT_FOUND"),
        ({"source_session_id": "his", "source_sequence": 1}, "OWNER_MISMATCH"),
    ],
)
def test_a_bad_fact_is_refused_and_changes_nothing(sheaf, fields, reason):
    Session(sheaf, chat(1), "hers", "ana"), Session(sheaf, chat(1), "his", "bo")
    put(sheaf, "k", "Old.")
    assert reason_of(put, sheaf, **{"key": "k", "text": "New.", **fields}) == reason
    assert texts(sheaf, include_history=True) == ["Old."]
