"""The summary in a context window: the best points of the events that it does not show."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf import v1
from sheaf.contract.events import last_summarised
from sheaf.internal.v1 import GatherSessionResponse, Point
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.summary import tree


def summary_of_the_rest(
    gathered: GatherSessionResponse,
    settings: v1.SessionSettings,
    meter: TokenMeter,
    seen: set[int],
    allowed: float,
) -> tuple[str, float]:
    """Its text and its cost. `seen` are the sequences that the window shows."""
    stored = gathered.summary_tree
    points = [point for part in stored.parts for point in part.points if point.sequence not in seen]
    covered = last_summarised(stored)
    for logged in gathered.events:
        if (sequence := logged.event.sequence) > covered and sequence not in seen:
            points += tree.node_of(logged.event, settings.summary_method).points
    return summary_of(points, seen, gathered.session.last_sequence, meter, allowed)


def summary_of(
    points: Sequence[Point], seen: set[int], last: int, meter: TokenMeter, allowed: float
) -> tuple[str, float]:
    """Of the events up to `last` that are not `seen`."""
    while last in seen:
        last -= 1
    label = quotes.summary_label(next(n for n in range(1, len(seen) + 2) if n not in seen), last)
    remaining = allowed - meter.messages([quotes.own_message("summary", label)]) - 1
    kept = tree.best_points(
        points, remaining, lambda p: meter.text(meter.template.escaped(f"{p.speaker}: {p.text}\n"))
    )
    dated = len({point.day for point in points}) > 1
    while True:
        text = label + tree.text_of(kept, dated=dated) if kept else ""
        cost = meter.messages([quotes.own_message("summary", text)]) if kept else 0
        if cost <= allowed or not kept:
            return text, cost
        kept.remove(min(kept, key=lambda point: point.importance))  # the dates take tokens too
