"""The owner's facts in a context window. Each is shown whole or not at all, since half a fact can mislead."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf.internal.v1 import GatherSessionResponse
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.token_cost import TokenMeter


class Facts:
    """A fact is known by its place in `gathered.facts`."""

    def __init__(self, gathered: GatherSessionResponse, meter: TokenMeter, quoter: quotes.Quoter) -> None:
        self._lines = [quotes.fact_line(fact, quoter) for fact in gathered.facts]
        self._costs = [meter.text(meter.template.escaped(line)) for line in self._lines]
        self._frame = (
            meter.messages([quotes.own_message("facts", quotes.FACTS_LABEL)]) + 1 if self._lines else 0
        )
        self.pinned = [number for number, fact in enumerate(gathered.facts) if fact.pinned]
        self.matching = [number for number, fact in enumerate(gathered.facts) if not fact.pinned]

    def cost(self, chosen: list[int]) -> float:
        return sum(self._costs[number] for number in chosen) + self._frame * bool(chosen)

    def extended(self, chosen: list[int], wanted: Iterable[int], allowed: float) -> list[int]:
        """`chosen`, and in order those of `wanted` that fit in `allowed` more tokens."""
        chosen, had = list(chosen), set(chosen)
        allowed -= self._frame * (not chosen)
        for number in wanted:
            if number not in had and self._costs[number] <= allowed:
                chosen.append(number)
                allowed -= self._costs[number]
        return chosen

    def text(self, chosen: list[int]) -> str:
        return (
            quotes.FACTS_LABEL + "".join(self._lines[number] for number in sorted(chosen)) if chosen else ""
        )
