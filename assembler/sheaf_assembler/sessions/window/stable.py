"""Composes a context window whose beginning a provider can cache.

First comes what seldom changes: the system messages, the pinned facts, a summary and the history. What changes with
the question or with each turn comes just before the last step, so that the window still ends on the newest message:
the state, matching facts, candidates and recall. Recall gets no more than leaves four fifths of a window cached.
"""

from __future__ import annotations

import math

from sheaf import v1
from sheaf.contract.blocks import returned_media
from sheaf.contract.events import Lane, stable_cap
from sheaf_assembler.sessions.render.token_cost import TokenMeter, longest_fitting
from sheaf_assembler.sessions.window.candidates import Candidates
from sheaf_assembler.sessions.window.context_window import (
    ContextWindow,
    Sections,
    in_sections,
    included_and_cut,
    own_sections,
    sequences_of,
)
from sheaf_assembler.sessions.window.exchanges import Exchange, Shown, flat
from sheaf_assembler.sessions.window.history import Choice, History, PointsBefore
from sheaf_assembler.sessions.window.material import LEAST_USEFUL_TOKENS, Material
from sheaf_assembler.sessions.window.messages import WHOLE, Cut, Extras
from sheaf_assembler.sessions.window.summary_section import summary_of

# Shares of the budget. The history leaves this much, and more if the session has state.
_RESERVED, _RESERVED_FOR_STATE = 0.04, 0.1
_PINNED_FACTS, _STATE, _MATCHING_FACTS, _CANDIDATES = 0.25, 0.25, 0.05, 0.2
_LEAST_RECALL, _MOST_RECALL = 0.025, 0.12
# Of a window, on average.
_UNCACHED = 0.17


def compose_stable(material: Material, points_before: PointsBefore) -> ContextWindow | None:
    """None if the budget has no room for the system messages, the question and the last step as they are."""
    meter, facts = material.meter, material.facts
    system = {exchange: exchange.messages(WHOLE) for exchange in material.of_lanes(Lane.SYSTEM)}
    pinned = facts.extended([], facts.pinned, _PINNED_FACTS * meter.max_tokens)
    has_state = bool(material.of_lanes(Lane.OUTCOME, Lane.ENVIRONMENT))
    reserved = (_RESERVED + _RESERVED_FOR_STATE * has_state) * meter.max_tokens
    frame = meter.count(meter.template.opening + meter.template.cue)
    free = meter.max_tokens - frame - meter.messages(flat(system)) - facts.cost(pinned)
    history = History(material, free - reserved, points_before)
    # The offsets are only nearly right, so the history may run a little over before it is compacted out of turn.
    if not (choice := next((c for c in history.choices() if c.tokens <= free - reserved / 2), None)):
        return None
    shown = system | {
        exchange: messages for part in choice.parts for exchange, messages in part.shown.items()
    }
    opening = own_sections(facts=facts.text(pinned))
    free -= choice.tokens - choice.summary_tokens
    if choice.points:
        seen = {sequence for sequence in sequences_of(shown) if sequence < choice.start}
        points = [p for p in choice.points if p.sequence < choice.start and p.sequence not in seen]
        summary, cost = summary_of(points, seen, choice.start - 1, meter, choice.summary_tokens)
        opening, free = opening + own_sections(summary=summary), free - cost
    while True:
        window = _Ending(material, history, choice, shown, free).window(opening, pinned)
        if (excess := meter.prompt([message for _, message in window.messages]) - meter.max_tokens) <= 0:
            return window
        if free <= 0:
            return None
        free -= max(excess, reserved / 4, 1)


class _Ending:
    """Spends what the history leaves."""

    def __init__(
        self, material: Material, history: History, choice: Choice, shown: Shown, free: float
    ) -> None:
        self._material, self._meter, self._history, self._choice = material, material.meter, history, choice
        self._shown, self._free = dict(shown), free

    def window(self, opening: Sections, pinned_facts: list[int]) -> ContextWindow:
        material, budget, facts = self._material, self._meter.max_tokens, self._material.facts
        state = self._state()
        is_widened = self._widen_last_step()
        wanted = [number for number in facts.pinned if number not in pinned_facts]
        more_facts = facts.extended([], wanted, self._free)
        more_facts = facts.extended(
            more_facts, facts.matching, min(self._share(_MATCHING_FACTS), self._free - facts.cost(more_facts))
        )
        self._free -= facts.cost(more_facts)
        candidates = Candidates(self._meter, material.quoter)
        self._free -= candidates.fill(material.gathered.candidates, self._share(_CANDIDATES))
        allowed = self._share(self._recall_share())
        recall = material.recall(material.of_lanes(Lane.CONVERSATION, Lane.NOTES), min(2.5 * allowed, budget))
        least_logit = -math.inf if material.query else material.least_implicit_logit
        recall.fill(allowed, lambda e: self._shows(e) or candidates.hold(e), least_logit)
        ending = in_sections(state, ()) + own_sections(
            facts=facts.text(more_facts), candidates=candidates.text(), recalled=recall.text()
        )
        messages = self._arranged(opening)
        last = self._last_step_at(messages)
        stable = _repeated(messages[: last if ending or is_widened else None], messages, material)
        messages[last:last] = ending
        return ContextWindow(
            messages,
            *included_and_cut(self._shown | state, recall),
            pinned=sequences_of(material.protected),
            candidates=candidates.shown,
            facts=[material.gathered.facts[number] for number in (*pinned_facts, *more_facts)],
            stable_messages=stable,
        )

    def _shows(self, exchange: Exchange) -> bool:
        """What an earlier turn has lost to a cut may be recalled."""
        is_earlier = exchange.first < self._material.gathered.session.newest_turn
        return exchange in self._shown and not (
            is_earlier and any(m.truncated for m in self._shown[exchange])
        )

    def _share(self, share: float) -> float:
        return min(max(share * self._meter.max_tokens, LEAST_USEFUL_TOKENS), self._free)

    def _state(self) -> Shown:
        state: Shown = {}
        exchanges = self._material.of_lanes(Lane.OUTCOME, Lane.ENVIRONMENT)
        allowed = self._share(_STATE)
        for done, exchange in enumerate(sorted(exchanges, key=lambda e: e.longest)):
            if messages := _cut_to_fit(exchange, self._meter, allowed / (len(exchanges) - done)):
                state[exchange], cost = messages, self._meter.messages(messages)
                allowed, self._free = allowed - cost, self._free - cost
        return state

    def _widen_last_step(self) -> bool:
        """An agent should see all that it can of what it has just asked for."""
        step = self._history.steps[-1] if self._history.steps else None
        results = [m for e in step.exchanges for m in self._shown[e] if m.role == "tool"] if step else []
        if not (step and (cut := sum(result.truncated for result in results))):
            return False
        before = self._history.part(step).tokens
        spare = self._free - _LEAST_RECALL * self._meter.max_tokens
        added = spare / cut / stable_cap(self._meter.max_tokens, is_result=True)
        for share in (1, 0.8, 0.5, 0) if spare > 0 else ():
            if (part := self._history.widened(step, 1 + share * added)).tokens - before <= spare:
                self._shown |= part.shown
                self._free -= part.tokens - before
                return True
        return False

    def _recall_share(self) -> float:
        """What is left of the uncached share after a call's new messages, and its part of the next compaction."""
        calls = sum(step.exchanges[0].role == "assistant" for step in self._history.steps[-40:])
        ends = self._history.ends[-41:]
        new = (ends[-1] - ends[0]) / max(calls, 1) if ends else 0
        window = self._meter.max_tokens - self._free
        left = _UNCACHED * window - new * (1 + window / self._history.stride)
        return min(max(left / self._meter.max_tokens, _LEAST_RECALL), _MOST_RECALL)

    def _arranged(self, opening: Sections) -> Sections:
        """System messages from before the history open the window. Later ones stand where they were said."""
        places = (exchange.place for exchange in self._shown if exchange.lane != Lane.SYSTEM)
        start = self._choice.start or min(places, default=math.inf)
        first = {
            e: messages for e, messages in self._shown.items() if e.lane == Lane.SYSTEM and e.first < start
        }
        rest = {e: messages for e, messages in self._shown.items() if e not in first}
        return in_sections(first, ()) + opening + in_sections(rest, self._material.protected)

    def _last_step_at(self, messages: Sections) -> int:
        spoken = [step for step in self._history.steps if step.exchanges[0].lane == Lane.CONVERSATION]
        first = spoken[-1].exchanges[0].first if spoken else None
        return next(
            (n for n, (_, message) in enumerate(messages) if message.sequence == first), len(messages)
        )


def _cut_to_fit(exchange: Exchange, meter: TokenMeter, allowed: float) -> list[v1.Event] | None:
    def cut(chars: int) -> list[v1.Event]:
        return exchange.messages(Cut(chars, extras=Extras.OPAQUE))

    chars = longest_fitting(exchange.longest, lambda n: meter.messages(cut(n)) <= allowed)
    return cut(chars) if chars else None


def _repeated(leading: Sections, messages: Sections, material: Material) -> int:
    """How many of `leading` the next window will have as they are. The end of a turn takes its pictures."""
    goes_on = bool(messages) and messages[-1][1].role == "tool"
    cap = stable_cap(material.meter.max_tokens, is_result=False)
    changing = {
        logged.event.sequence
        for exchange in material.protected
        for logged in exchange.logged
        if exchange.lane == Lane.CONVERSATION
        and logged.event.role != "tool"
        and (
            len(logged.event.tool_calls) >= len(exchange.logged)
            or (logged.tokens > cap and not (goes_on and logged.event.role == "user"))
        )
    }
    for number, (section, message) in enumerate(leading):
        if message.sequence in changing or (section == "newest" and not goes_on and returned_media(message)):
            return number
    return len(leading)
