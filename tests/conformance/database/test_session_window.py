"""The store finds the events that a view must show, and a view reports truly on the rest."""

import itertools
import random

import pytest

from sheaf import v1
from sheaf.internal.v1 import GatherSessionRequest, GatherSessionResponse
from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from tests.support.conversations import (
    TEMPLATES,
    Session,
    assert_chat_apis_accept,
    calling,
    chat,
    event,
    result,
    tangled_session,
)
from tests.support.views import assert_pressure_is_true, view_or_least


@pytest.mark.parametrize("layout", [v1.LAYOUT_RECALL, v1.LAYOUT_STABLE], ids=["recall", "stable"])
@pytest.mark.parametrize("seed", range(20, 36))
def test_any_view_holds_its_cap_and_reports_truly(sheaf, seed, layout):
    chance, events = random.Random(seed), tangled_session(seed)
    session = Session(sheaf, events)
    for template, tokenizer in itertools.product(TEMPLATES, TOKENIZERS):
        fields = {"template": template, "tokenizer": tokenizer, "query": chance.choice(["", "willow 수달"])}
        view, budget = view_or_least(session, int(2 ** chance.uniform(2, 13)), layout=layout, **fields)
        assert counter(tokenizer)(view.prompt) == view.token_count <= budget
        assert_pressure_is_true(view, events)
        assert_chat_apis_accept(view.messages)


def test_only_the_newest_outcome_and_environment_count(sheaf):
    state = [event(role, f"{age} {role}") for age in ("stale", "live") for role in ("outcome", "environment")]
    prompt = Session(sheaf, state + chat(40)).prompt(500).prompt
    assert "live outcome" in prompt
    assert "live environment" in prompt
    assert "stale" not in prompt


def test_dropped_system_messages_are_reported(sheaf):
    rules = [event("system", f"Rule {n}: " + "keep to the path. " * 30) for n in range(12)]
    events = [*rules, event("user", "Go?")]
    session = Session(sheaf, events)
    for budget in (60, 200, 600):
        assert_pressure_is_true(session.prompt(budget), events)


def test_megabytes_of_results_in_one_turn_stay_under_grpcs_limit(sheaf):
    ids = [f"t{n}" for n in range(40)]
    results = [result(id, "수달은 강에 산다. " * 6000) for id in ids]
    view = Session(sheaf, [event("user", "Read them all."), calling(*ids), *results]).prompt(30_000)
    assert view.pressure.included_events == 42
    ask = GatherSessionRequest(collection=sheaf.collection, session_id="s", overrides={"max_tokens": 30_000})
    assert sheaf.services.indexer.call(ask, GatherSessionResponse).ByteSize() < 4 << 20


def test_a_long_turn_loses_its_oldest_steps_and_says_so(sheaf):
    steps = [step for n in range(30) for step in (calling(f"t{n}"), result(f"t{n}", "reed " * 20))]
    view = Session(sheaf, [event("user", "Survey the bank."), *steps]).prompt(400)
    kept = [message.sequence for message in view.messages if message.sequence]
    assert kept == [1, *range(kept[1], 62)]
    assert len(kept) > 12
    assert "PROTECTED_DROPPED" in view.pressure.reasons
