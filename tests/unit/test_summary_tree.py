from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from sheaf import v1
from sheaf.contract.events import effective_settings, last_summarised
from sheaf.internal.v1 import Point, SummaryTree
from sheaf_assembler.sessions.summary import tree

SETTINGS = effective_settings()
ROLES = st.integers(1, 150).flatmap(
    lambda count: st.lists(
        st.sampled_from(["user", "assistant", "tool", "note"]), min_size=count, max_size=count
    )
)


def events_of(roles):
    text = "We agreed to fire batch {0} on day {0}. Is that fine? The glaze of lot {0}x needs cone {0}y."
    return [v1.Event(sequence=n, role=role, content=text.format(n)) for n, role in enumerate(roles, 1)]


def extended(stored, events, *, closing=False):
    return tree.extended(stored, events[last_summarised(stored) :], SETTINGS, closing=closing)


@given(ROLES)
def test_the_nodes_cover_every_event_once_in_a_bounded_size(roles):
    nodes = extended(SummaryTree(), events_of(roles), closing=True).parts
    assert (nodes[0].first_sequence, nodes[-1].last_sequence) == (1, len(roles))
    assert all(before.last_sequence + 1 == after.first_sequence for before, after in pairwise(nodes))
    most = Counter({v1.SUMMARY_LEVEL_TURN: 5, v1.SUMMARY_LEVEL_GROUP: 2, v1.SUMMARY_LEVEL_SESSION: 1})
    assert Counter(node.level for node in nodes) <= most
    for node in nodes:
        assert sum(point.tokens for point in node.points) <= SETTINGS.max_summary_tokens
        assert all(node.first_sequence <= point.sequence <= node.last_sequence for point in node.points)


@given(ROLES, st.integers(1, 40))
def test_the_tree_is_the_same_however_the_events_were_batched(roles, step):
    events, grown = events_of(roles), SummaryTree()
    for end in range(step, len(events) + step, step):
        grown = extended(grown, events[:end])
    assert grown == extended(SummaryTree(), events)


def test_the_last_turn_waits_until_it_is_finished():
    events = events_of(["user", "assistant", "user", "assistant"])
    trees = [extended(SummaryTree(), events, closing=closing) for closing in (False, True)]
    assert [last_summarised(each) for each in trees] == [2, 4]


def test_a_summary_only_quotes():
    events = events_of(["user", "assistant"] * 40)
    points = [point for node in extended(SummaryTree(), events).parts for point in node.points]
    assert points and all(point.text in events[point.sequence - 1].content for point in points)


def test_the_best_points_that_fit_are_kept_in_order_without_repeats():
    said = [
        ("fire the kiln today", 2),
        ("buy more clay", 1),
        ("glaze the bowls", 3),
        ("Fire the kiln today", 4),
    ]
    points = [Point(text=text, importance=importance, tokens=5) for text, importance in said]
    for budget, kept in ((10, [2, 3]), (100, [1, 2, 3])):
        assert tree.best_points(points, budget, lambda point: point.tokens) == [points[n] for n in kept]
