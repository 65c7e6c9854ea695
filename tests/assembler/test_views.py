"""`BuildPrompt` and `DescribeContext`: what a view holds, and that it tells the truth about it."""

import json
import random
import re

import pytest

from sheaf import v1
from tests.support.conversations import (
    TEMPLATES,
    Session,
    calling,
    chat,
    event,
    follow,
    result,
    talk,
)
from tests.support.harness import reason_of
from tests.support.measures import json_of
from tests.support.views import view_or_least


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


def test_a_huge_result_is_cut_with_a_call_that_reopens_it(sheaf):
    output = "line of output\n" * 20_000
    view = Session(sheaf, [event("user", "Run it."), calling("t"), result("t", output)]).prompt(400)
    assert view.messages[-1].content.endswith("[cut: ReadEvent 3]")
    assert (view.pressure.level, view.pressure.protected_events) == (v1.PRESSURE_LEVEL_HIGH, 3)
    assert "PROTECTED_CUT" in view.pressure.reasons
    assert follow(sheaf, view.pressure.recommended_calls[0]).content == output[:12_000]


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


def test_images_cost_only_their_placeholders(sheaf):
    image = json.dumps([{"type": "image", "data": "A" * 200_000}])
    view = Session(sheaf, [event("user", f"Screen {n}", raw_json=image) for n in range(12)]).prompt()
    assert [message.content for message in view.messages] == [f"Screen {n}\n[image]" for n in range(12)]


def test_a_gap_in_a_result_is_reopened_at_its_offset(sheaf):
    lines = [f"🧭 step {n} of the build is done" for n in range(2000)]
    lines[1200] = "ERROR: the linker ran out of memory"
    session = Session(sheaf, [event("user", "Build it."), calling("t"), result("t", "\n".join(lines))])
    kept = session.prompt(300).messages[-1].content
    assert lines[1200] in kept
    before, offset = re.findall(r"step (\d+) .*\n… .* at offset (\d+) \[cut: ReadEvent 3\]", kept)[-1]
    reopened = session.call("ReadEvent", sequence=3, start_offset=int(offset))
    assert reopened.content.startswith(lines[int(before) + 1])
    assert reason_of(session.call, "ReadEvent", sequence=3, start_offset=10**6) == "INVALID_ARGUMENT"


@pytest.mark.parametrize("layout", [v1.LAYOUT_RECALL, v1.LAYOUT_STABLE], ids=["recall", "stable"])
def test_old_results_give_way_to_pointers_before_old_dialogue_does(sheaf, layout):
    chance, events = random.Random(0), []
    for n in range(18):
        looked = [calling(f"t{n}"), result(f"t{n}", talk(chance, 15))]
        events += [event("user", f"Site {n}?"), *looked, event("assistant", f"It has {n} otters.")]
    view = Session(sheaf, [*events, event("user", "Thanks.")]).prompt(2000, layout=layout)
    assert view.pressure.dropped_events == 0
    results = [message.content for message in view.messages if message.role == "tool"]
    assert (results[0], results[-1]) == ("[cut: ReadEvent 3]", events[-2].content)
