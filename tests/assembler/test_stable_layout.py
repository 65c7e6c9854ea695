"""`LAYOUT_STABLE`: what a provider can cache of one view is the beginning of the next."""

import random
from itertools import pairwise
from statistics import fmean

import pytest

from sheaf import v1
from tests.support.conversations import Session, calling, chat, event, result, talk

STABLE = {"layout": v1.LAYOUT_STABLE}
SYSTEM = event("system", "Answer from the survey.")


def chatting(chance, _):
    return [event("assistant", talk(chance, 3)), event("user", talk(chance, 2))]


def working(chance, number):
    """One long turn."""
    return [calling(f"t{number}"), result(f"t{number}", talk(chance, chance.choice([1, 2, 12])))]


def noting(chance, number):
    state = event("environment", f"It is day {number}.")
    return [state, *[event("note", talk(chance, 1))] * (number % 9 == 0), *chatting(chance, number)]


def views_of(session, step, calls, max_tokens=2000, **fields):
    chance = random.Random(0)
    for number in range(calls):
        session.append(*step(chance, number))
        yield session.prompt(max_tokens, **STABLE, **fields)


def repeats(view, last):
    return list(view.messages[: last.stable_messages]) == list(last.messages[: last.stable_messages])


@pytest.mark.parametrize("step", [chatting, working, noting])
@pytest.mark.parametrize("template", [v1.TEMPLATE_PLAIN, v1.TEMPLATE_LLAMA], ids=["plain", "llama"])
def test_history_only_grows_between_rare_compactions(sheaf, step, template):
    session = Session(sheaf, [SYSTEM, event("user", "Survey the river.")])
    views = list(views_of(session, step, 100, template=template))
    compactions = sum(not repeats(view, last) for last, view in pairwise(views))
    assert 2 <= compactions <= 16
    assert all(view.token_count <= 2000 and view.messages[0].content == SYSTEM.content for view in views)
    assert fmean(view.token_count for view in views[50:]) > 0.6 * 2000
    assert fmean(view.stable_messages / len(view.messages) for view in views[50:]) > 0.8
    assert views[-1].messages[-1].sequence == views[-1].stats.total_events
    assert any(message.content == "Survey the river." for message in views[-1].messages) == (step is working)


def test_the_prefix_depends_on_the_log_alone(start, tmp_path):
    events = [SYSTEM, *chat(150), event("user", "And the willow?")]
    for number, each in enumerate(events):
        each.create_time.FromSeconds(3600 * number)
    with start(tmp_path) as sheaf:
        watched = Session(sheaf, id="watched")
        for at in range(0, len(events), 23):
            watched.append(*events[at : at + 23])
            views = [watched.prompt(1500, **STABLE), watched.prompt(700, **STABLE)]
        Session(sheaf, events, id="imported")
        collection = sheaf.collection
    with start(tmp_path) as sheaf:
        sheaf.collection = collection
        for id, query in [("watched", ""), ("imported", ""), ("imported", "reed mill")]:
            again = Session(sheaf, id=id).prompt(1500, query=query, **STABLE)
            assert again.stable_messages == views[0].stable_messages > 10
            assert repeats(again, views[0])
    assert again.messages[1].name == "summary"


def test_recall_comes_after_the_stable_messages_and_before_the_question(sheaf):
    told = event("user", "The spare key is under the blue heron statue.")
    session = Session(sheaf, [SYSTEM, *chat(20), told, *chat(80), event("user", "Where is the spare key?")])
    assert session.call("UpdateSession", **STABLE).settings.layout == v1.LAYOUT_STABLE
    view = session.prompt(2000)
    recalled, asked = view.messages[view.stable_messages :]
    assert (recalled.name, told.content in recalled.content) == ("recalled", True)
    assert asked.content == "Where is the spare key?"
    described = session.call("DescribeContext")
    assert sum(section.tokens for section in described.sections) == view.token_count
    default = session.prompt(2000, layout=v1.LAYOUT_RECALL)
    assert (default.stable_messages, default.layout, view.layout) == (1, v1.LAYOUT_RECALL, v1.LAYOUT_STABLE)


def test_pinned_facts_are_in_the_prefix_and_matching_ones_after_it(sheaf):
    session = Session(sheaf, [*chat(80), event("user", "Which kayak do I paddle?")], user_id="ana")
    sheaf.call("PutFact", user_id="ana", key="diet", text="Eats no gluten.", pinned=True)
    sheaf.call("PutFact", user_id="ana", key="boat", text="Paddles a red kayak.")
    view = session.prompt(2000, **STABLE)
    assert "no gluten" in view.messages[0].content
    assert "red kayak" in view.messages[view.stable_messages].content


def test_what_is_forgotten_leaves_the_summary_at_once(sheaf):
    secret = event("user", "I decided yesterday that my locker code must be 48151 from March.")
    session = Session(sheaf, [secret, *chat(80)])
    assert "48151" in session.prompt(2000, **STABLE).messages[0].content
    session.call("ForgetEvents", sequences=[1])
    assert "48151" not in session.prompt(2000, **STABLE).prompt


def test_the_newest_result_has_the_free_room_and_is_not_counted_as_stable(sheaf):
    table = "id,site,otters\n" + "".join(f"{n},weir {n},{n % 7}\n" for n in range(900))
    session = Session(sheaf, [event("user", "Count them."), calling("t"), result("t", table)])
    first = session.prompt(2000, **STABLE)
    session.append(calling("u"), result("u", "Done."))
    second = session.prompt(2000, **STABLE)
    assert first.token_count > 1500 > 500 > second.token_count
    assert (first.stable_messages, second.stable_messages) == (1, 5)
