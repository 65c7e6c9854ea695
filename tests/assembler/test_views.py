"""`BuildPrompt` and `DescribeContext`: what a view holds, and that it tells the truth about it."""

import itertools
import json
import random

import pytest

from sheaf import SheafError, v1
from sheaf.internal.v1 import GatherSessionRequest, GatherSessionResponse
from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from tests.support.conversations import (
    TEMPLATES,
    Session,
    assert_chat_apis_accept,
    calling,
    chat,
    event,
    follow,
    result,
    tangled_session,
)
from tests.support.measures import json_of


def view_or_least(session, budget, **fields):
    """The view and its budget, which is the error's minimum if `budget` is refused."""
    try:
        return session.prompt(budget, **fields), budget
    except SheafError as error:
        refusal = error
    assert refusal.reason == "BUDGET_TOO_SMALL"
    minimum = int(refusal.metadata["minimum"])
    assert minimum > budget
    return session.prompt(minimum, **fields), minimum


def assert_pressure_is_true(view, events):
    pressure = view.pressure
    dropped = {n for run in pressure.dropped_ranges for n in range(run.first_sequence, run.last_sequence + 1)}
    assert len(dropped) == pressure.dropped_events == len(events) - pressure.included_events
    shown = {message.sequence: message for message in view.messages if message.sequence}
    assert not dropped & shown.keys()
    recalled = "".join(message.content for message in view.messages if message.name == "recalled")
    for sequence, given in enumerate(events, 1):
        if sequence in shown and not shown[sequence].truncated:
            assert given.content.strip() in shown[sequence].content
        elif sequence in shown:
            assert f"ReadEvent {sequence}]" in shown[sequence].content
            assert "EVENTS_CUT" in pressure.reasons
        elif sequence not in dropped:
            assert given.content.split("\n")[0][:30] in recalled or f"ReadEvent {sequence}]" in recalled
    question = max((n for n, given in enumerate(events, 1) if given.role == "user"), default=0)
    assert not question or question in shown
    guarded = {
        n
        for n, given in enumerate(events, 1)
        if given.role == "system" or (n >= question and given.role in ("user", "assistant", "tool"))
    }
    assert ("PROTECTED_DROPPED" in pressure.reasons) == bool(guarded & dropped)
    # A late result brings its call, from an older turn, under protection.
    older = sum(n < question and events[n - 1].role in ("assistant", "tool") for n in shown)
    assert len(guarded & shown.keys()) <= pressure.protected_events <= len(guarded - dropped) + older


@pytest.mark.parametrize("seed", range(20, 36))
def test_any_view_holds_its_cap_and_reports_truly(sheaf, seed):
    chance, events = random.Random(seed), tangled_session(seed)
    session = Session(sheaf, events)
    for template, tokenizer in itertools.product(TEMPLATES, TOKENIZERS):
        fields = {"template": template, "tokenizer": tokenizer, "query": chance.choice(["", "willow 수달"])}
        view, budget = view_or_least(session, int(2 ** chance.uniform(2, 13)), **fields)
        assert counter(tokenizer)(view.prompt) == view.token_count <= budget
        assert_pressure_is_true(view, events)
        assert_chat_apis_accept(view.messages)


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_session_that_just_fits_is_returned_whole(sheaf, template):
    events = [event("system", "Be brief."), *chat(30), calling("t"), result("t", "reed " * 900), *chat(2)]
    session = Session(sheaf, events)
    roomy = session.prompt(50_000, template=template)
    assert [message.content for message in roomy.messages] == [given.content for given in events]
    assert roomy.pressure.dropped_events == 0
    assert session.prompt(roomy.token_count, template=template, query="reed").prompt == roomy.prompt


def test_a_call_and_its_results_stay_or_go_together_at_every_budget(sheaf):
    exchange = [calling("t1", "t2"), result("t1", "rain"), result("t2", "sun")]
    ending = [event("assistant", "Rain, then sun."), event("user", "And tomorrow?")]
    session, outcomes = Session(sheaf, [event("user", "Weather?"), *exchange, *ending]), set()
    for budget in range(1, 80):
        view, _ = view_or_least(session, budget)
        outcomes.add(sum(message.sequence in (2, 3, 4) for message in view.messages))
        assert view.messages[-1].content == "And tomorrow?"
    assert outcomes == {0, 3}


def test_a_note_is_cut_and_the_question_stays(sheaf):
    view = Session(sheaf, [event("note", "The launch is in May. " * 84), event("user", "when?")]).prompt(80)
    note, question = view.messages
    assert note.truncated
    assert note.content.startswith("The launch is in May.")
    assert question.content == "when?"


def test_only_the_newest_outcome_and_environment_count(sheaf):
    state = [event(role, f"{age} {role}") for age in ("stale", "live") for role in ("outcome", "environment")]
    prompt = Session(sheaf, state + chat(40)).prompt(500).prompt
    assert "live outcome" in prompt
    assert "live environment" in prompt
    assert "stale" not in prompt


def test_a_huge_result_is_cut_with_a_call_that_reopens_it(sheaf):
    output = "line of output\n" * 20_000
    view = Session(sheaf, [event("user", "Run it."), calling("t"), result("t", output)]).prompt(400)
    assert view.messages[-1].content.endswith("[cut: ReadEvent 3]")
    assert (view.pressure.level, view.pressure.protected_events) == (v1.PRESSURE_LEVEL_HIGH, 3)
    assert "PROTECTED_CUT" in view.pressure.reasons
    assert follow(sheaf, view.pressure.recommended_calls[0]).content == output[:12_000]


def test_dropped_system_messages_are_reported(sheaf):
    rules = [event("system", f"Rule {n}: " + "keep to the path. " * 30) for n in range(12)]
    events = [*rules, event("user", "Go?")]
    session = Session(sheaf, events)
    for budget in (60, 200, 600):
        assert_pressure_is_true(session.prompt(budget), events)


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


@pytest.mark.parametrize("query", ["", "willow", "unheardof"])
@pytest.mark.parametrize("budget", [500, 2000, 6000])
def test_a_long_session_fills_the_budget(sheaf, query, budget):
    assert Session(sheaf, chat(150)).prompt(budget, query=query).token_count > 0.85 * budget


def test_sections_add_up_and_calls_reopen_what_was_dropped(sheaf):
    session = Session(sheaf, [event("system", "Be brief."), event("note", "Mind the weir."), *chat(60)])
    fields = {"max_tokens": 900, "template": v1.TEMPLATE_LLAMA}
    view, described = session.call("BuildPrompt", **fields), session.call("DescribeContext", **fields)
    assert sum(section.tokens for section in described.sections) == view.token_count
    assert {section.name for section in described.sections} >= {"system", "notes", "summary", "newest"}
    assert described.pressure == view.pressure
    listed = follow(sheaf, view.pressure.recommended_calls[0])
    assert listed.events[0].sequence in [run.first_sequence for run in view.pressure.dropped_ranges]


@pytest.mark.parametrize(
    "make",
    [
        lambda: [event("user", "k")] * 3000,
        lambda: chat(500, korean=True),
        lambda: [event("system", '\x01"' * 200_000), event("user", "🧭" * 200_000)],
        lambda: [event("user", "Go."), *[calling("t" * 250), result("t" * 250, "ok")] * 400],
    ],
    ids=["tiny", "korean", "escapes", "calls"],
)
def test_a_vast_budget_stays_under_the_reply_ceiling(sheaf, make):
    session = Session(sheaf, make())
    for query in ("", "수달 k ok"):
        view = session.prompt(2**31 - 1, query=query)
        assert 64 << 10 < len(json_of(view).encode()) <= 256 << 10


def test_megabytes_of_results_in_one_turn_stay_under_grpcs_limit(sheaf):
    ids = [f"t{n}" for n in range(40)]
    results = [result(id, "수달은 강에 산다. " * 6000) for id in ids]
    view = Session(sheaf, [event("user", "Read them all."), calling(*ids), *results]).prompt(30_000)
    assert view.pressure.included_events == 42
    ask = GatherSessionRequest(collection=sheaf.collection, session_id="s", overrides={"max_tokens": 30_000})
    assert sheaf.services.indexer.call(ask, GatherSessionResponse).ByteSize() < 4 << 20


def test_images_cost_only_their_placeholders(sheaf):
    image = json.dumps([{"type": "image", "data": "A" * 200_000}])
    view = Session(sheaf, [event("user", f"Screen {n}", raw_json=image) for n in range(12)]).prompt()
    assert [message.content for message in view.messages] == [f"Screen {n}\n[image]" for n in range(12)]


def test_a_long_turn_loses_its_oldest_steps_and_says_so(sheaf):
    steps = [step for n in range(30) for step in (calling(f"t{n}"), result(f"t{n}", "reed " * 20))]
    view = Session(sheaf, [event("user", "Survey the bank."), *steps]).prompt(400)
    kept = [message.sequence for message in view.messages if message.sequence]
    assert kept == [1, *range(kept[1], 62)]
    assert len(kept) > 12
    assert "PROTECTED_DROPPED" in view.pressure.reasons
