"""A view recalls the older events that match its query."""

import pytest

from tests.support.conversations import (
    Session,
    chat,
    event,
)


@pytest.mark.parametrize(
    ("fact", "question"),
    [
        ("The boathouse key hangs behind the barometer.", "Where is the boathouse key?"),
        ("창고 열쇠는 기압계 뒤에 걸려 있습니다.", "창고 열쇠가 어디에 있나요?"),
    ],
)
def test_an_old_turn_is_recalled_under_its_date_and_speaker(sheaf, fact, question):
    told = event("user", fact, name="Warden")
    told.create_time.FromJsonString("2024-03-05T10:00:00Z")
    session = Session(sheaf, [*chat(30), told, *chat(90)])
    quoted = f"[2024-03-05 #61]\nWarden: {fact}"
    assert quoted in session.prompt(600, query=question).prompt
    session.append(event("user", question))
    assert quoted in session.prompt(600).prompt


@pytest.fixture(scope="module")
def long_session(fresh):
    return Session(fresh(), chat(150))


@pytest.mark.parametrize("query", ["", "willow", "unheardof"])
@pytest.mark.parametrize("budget", [500, 2000, 6000])
def test_a_long_session_fills_the_budget(long_session, query, budget):
    assert long_session.prompt(budget, query=query).token_count > 0.85 * budget
