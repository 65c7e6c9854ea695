"""A composed context window, whatever its layout."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.window.exchanges import Exchange, Shown, flat
from sheaf_assembler.sessions.window.recall import Recall

SECTIONS = ("system", "state", "notes", "facts", "summary", "candidates", "recalled", "recent", "newest")
_LANE_SECTIONS = {
    Lane.SYSTEM: "system",
    Lane.OUTCOME: "state",
    Lane.ENVIRONMENT: "state",
    Lane.NOTES: "notes",
}
# Each message with the name of its section.
Sections = list[tuple[str, v1.Event]]


@dataclass(slots=True)
class ContextWindow:
    messages: Sections
    included: set[int]
    cut: set[int]
    # The events that should have been pinned, whether or not they were.
    pinned: set[int]
    candidates: list[v1.RetrievedCandidate]
    facts: list[v1.Fact]
    # How many of the messages the next window is expected to begin with.
    stable_messages: int


def in_sections(shown: Shown, protected: Iterable[Exchange]) -> Sections:
    newest = set(protected)
    return [
        (_LANE_SECTIONS.get(exchange.lane) or ("newest" if exchange in newest else "recent"), message)
        for exchange in sorted(shown, key=lambda exchange: exchange.place)
        for message in shown[exchange]
    ]


def own_sections(**texts: str) -> Sections:
    """Sheaf's own messages, by the names of their sections. An empty one is left out."""
    return [(name, quotes.own_message(name, text)) for name, text in texts.items() if text]


def sequences_of(exchanges: Iterable[Exchange]) -> set[int]:
    """Of the session's own events."""
    return {sequence for exchange in exchanges if not exchange.session_id for sequence in exchange.sequences}


def included_and_cut(shown: Shown, recall: Recall) -> tuple[set[int], set[int]]:
    recalled = sequences_of(recall.picked)
    cut = recalled & {sequence for session_id, sequence in recall.cut if not session_id}
    return recalled | sequences_of(shown), cut | {m.sequence for m in flat(shown) if m.truncated}
