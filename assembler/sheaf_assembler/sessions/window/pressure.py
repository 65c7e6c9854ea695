"""Says what a context window holds and lacks, and what to call next."""

from __future__ import annotations

from itertools import pairwise

from sheaf import v1
from sheaf.internal.v1 import GatherSessionResponse
from sheaf_assembler.sessions.window.context_window import ContextWindow

_RANGES_LISTED = 100
_CALLS_OF_A_KIND = 3
_HIGH_LOAD = 1.5


def pressure_of(
    window: ContextWindow,
    gathered: GatherSessionResponse,
    settings: v1.SessionSettings,
    load: float,
    collection: str,
    session_id: str,
) -> v1.Pressure:
    """`load` is the session's size over the budget."""
    state = gathered.session
    accounted = window.included.union(gathered.forgotten)
    edges = pairwise([0, *sorted(accounted), state.last_sequence + 1])
    ranges = [(after + 1, before - 1) for after, before in edges if before - after > 1]
    # A turn may be so long that its first steps were never fetched.
    lost = bool(window.pinned - window.included) or gathered.tail_start > state.newest_turn
    dropped_facts = gathered.pinned_facts + gathered.matching_facts - len(window.facts)
    lacks_pinned_fact = sum(fact.pinned for fact in window.facts) < gathered.pinned_facts
    reasons = {
        "OVER_THRESHOLD": load >= settings.summary_threshold,
        "OVER_MAX_TURNS": state.turns > settings.max_turns,
        "EVENTS_DROPPED": ranges,
        "EVENTS_CUT": window.cut,
        "PROTECTED_CUT": window.pinned & window.cut,
        "PROTECTED_DROPPED": lost,
        "FACTS_DROPPED": dropped_facts,
    }
    is_high = load > _HIGH_LOAD or lost or reasons["PROTECTED_CUT"] or lacks_pinned_fact
    level = v1.PRESSURE_LEVEL_MODERATE if reasons["OVER_THRESHOLD"] or window.cut else v1.PRESSURE_LEVEL_LOW
    pressure = v1.Pressure(
        level=v1.PRESSURE_LEVEL_HIGH if is_high else level,
        reasons=[reason for reason, holds in reasons.items() if holds],
        included_events=len(window.included),
        dropped_events=state.last_sequence - len(accounted),
        protected_events=len(window.pinned & window.included),
        included_facts=len(window.facts),
        dropped_facts=dropped_facts,
    )
    for first, last in ranges[-_RANGES_LISTED:]:
        pressure.dropped_ranges.add(first_sequence=first, last_sequence=last)
    events = (logged.event for logged in gathered.events)
    with_more = {event.sequence for event in events if event.tool_calls or event.raw_json}
    for sequence in sorted(window.cut, reverse=True)[:_CALLS_OF_A_KIND]:
        read = v1.ReadEventRequest(
            collection=collection, session_id=session_id, sequence=sequence, as_json=sequence in with_more
        )
        pressure.recommended_calls.add(read_event=read)
    for first, last in sorted(ranges, key=lambda run: run[0] - run[1])[:_CALLS_OF_A_KIND]:
        listing = v1.ListEventsRequest(
            collection=collection, session_id=session_id, after_sequence=first - 1, before_sequence=last + 1
        )
        pressure.recommended_calls.add(list_events=listing)
    if dropped_facts:
        pressure.recommended_calls.add(
            list_facts=v1.ListFactsRequest(collection=collection, user_id=state.user_id)
        )
    return pressure
