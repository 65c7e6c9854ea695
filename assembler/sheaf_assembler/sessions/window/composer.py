"""Composes a session's context window: the messages that a model gets, inside a budget of tokens.

A session soon outgrows any budget. The system messages and the newest turn are pinned first, and cut if they have
to be. What they leave is shared between the sections in order of need: the owner's facts, state, notes, recent
turns, candidates from other sources, recalled events and the summary. What one section does not use goes to the next.
Older turns come with pointers in place of their long results, which are reopened only with what is left.

The invariant is that the rendered prompt never passes the budget, and that a tool call and its results stay or go
together. Costs add up only nearly, so the whole prompt is measured, and composed again with less if it is over.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import starmap, takewhile

from sheaf.contract.events import Lane, effective_settings
from sheaf_assembler.sessions.render.token_cost import longest_fitting
from sheaf_assembler.sessions.window.candidates import Candidates
from sheaf_assembler.sessions.window.context_window import (
    SECTIONS,
    ContextWindow,
    in_sections,
    included_and_cut,
    own_sections,
    sequences_of,
)
from sheaf_assembler.sessions.window.exchanges import Exchange, Shown, flat, may_fit
from sheaf_assembler.sessions.window.material import LEAST_USEFUL_TOKENS, Material
from sheaf_assembler.sessions.window.messages import POINTER, WHOLE, Cut, Extras
from sheaf_assembler.sessions.window.pinned import Pinned, pin
from sheaf_assembler.sessions.window.summary_section import summary_of_the_rest


@dataclass(frozen=True, slots=True)
class _Shares:
    """Of the budget that the pinned events leave."""

    state: float
    notes: float
    recent: float
    candidates: float
    summary: float
    # What a session must leave to its owner's other sessions to be shown whole.
    other_sessions: float


_WITH_QUERY = _Shares(state=0.2, notes=0.15, recent=0.04, candidates=0.3, summary=0.03, other_sessions=0.5)
_WITHOUT_QUERY = _Shares(
    state=0.25, notes=0.25, recent=0.35, candidates=0.2, summary=0.5, other_sessions=1 / 7
)
_RESULT_SHARE = 0.1
# For facts that match and are not pinned.
_FACTS_SHARE = 0.2
# With no query, a summary that is allowed more than by default may take up to this share, from the recent turns.
_LARGEST_SUMMARY_SHARE = 0.9
_DEFAULT_SUMMARY_TOKENS = effective_settings().max_summary_tokens
# About what a label and a speaker add to a recalled event.
_QUOTED_TOKENS = 24


def compose(material: Material) -> ContextWindow:
    meter, facts, protected = material.meter, material.facts, material.protected
    # Pinned facts have what the pinned events leave, or half of the budget. Only those that fit push anything out.
    needed = 0.0
    if facts.pinned:
        fits = may_fit(protected, meter.max_tokens)
        needed = meter.prompt(flat({e: e.messages(WHOLE) for e in protected})) if fits else math.inf
    reserved = facts.extended([], facts.pinned, max(meter.max_tokens - needed, meter.max_tokens / 2))
    whole = _whole_session(material, reserved)
    gathered = material.gathered
    has_more = gathered.tail_start or gathered.other_events or gathered.candidates or facts.matching
    is_alone = not has_more and len(protected) == len(material.exchanges)
    pinned = whole or pin(protected, meter, facts.cost(reserved), is_alone=is_alone)
    remaining = meter.max_tokens - pinned.tokens
    while True:
        composer = _Composer(material, pinned.shown, remaining)
        window = composer.window(whole=bool(whole))
        # This ends: with nothing remaining, the window is what `pin` measured.
        if (excess := meter.prompt([message for _, message in window.messages]) - meter.max_tokens) <= 0:
            return window
        remaining = min(remaining, remaining - composer.remaining) - excess - 1


def _whole_session(material: Material, pinned_facts: list[int]) -> Pinned | None:
    """A session that fits beside what its owner brings keeps its own order, and is pinned as a whole."""
    gathered, facts, meter = material.gathered, material.facts, material.meter
    if not (gathered.complete and may_fit(material.exchanges, meter.max_tokens)):
        return None
    protected = set(material.protected)
    everything = {e: e.messages(WHOLE if e in protected else Cut()) for e in material.exchanges}
    shares = _WITH_QUERY if material.query else _WITHOUT_QUERY
    others = sum(len(logged.event.content.encode()) / 4 + _QUOTED_TOKENS for logged in gathered.other_events)
    chosen = facts.extended(pinned_facts, facts.matching, _FACTS_SHARE * meter.max_tokens)
    owners = facts.cost(chosen) + min(others, shares.other_sessions * meter.max_tokens)
    tokens = meter.prompt(flat(everything))
    return Pinned(everything, tokens) if tokens + owners <= meter.max_tokens else None


class _Composer:
    def __init__(self, material: Material, pinned: Shown, remaining: float) -> None:
        self._material, self._gathered, self._settings = material, material.gathered, material.settings
        self._meter, self._facts, self._shown_facts = material.meter, material.facts, list[int]()
        self._shown, self.remaining, self._free = dict(pinned), remaining, remaining
        self._shares = _WITH_QUERY if material.query else _WITHOUT_QUERY
        self._conversation = material.of_lanes(Lane.CONVERSATION)
        self._recall = material.recall(self._conversation, self._meter.max_tokens)
        self._candidates = Candidates(self._meter, material.quoter)
        self._turns = self._earlier_turns()
        self._last_turn = set(self._turns[-1] if self._turns else ())
        self._result_chars = max(int(4 * _RESULT_SHARE * self._meter.max_tokens), 200)
        # Those whose results are shown as pointers, with their cuts.
        self._closed: dict[Exchange, Cut] = {}

    def window(self, *, whole: bool) -> ContextWindow:
        summary = self._fill(whole) if self.remaining > 0 else ""
        own = own_sections(
            facts=self._facts.text(self._shown_facts),
            summary=summary,
            candidates=self._candidates.text(),
            recalled=self._recall.text(),
        )
        messages = in_sections(self._shown, self._material.protected)
        if whole or self._free <= 0:
            at = next((n for n, (section, _) in enumerate(messages) if section != "system"), len(messages))
            messages[at:at] = own
        else:
            # Recent and newest share a rank, since a late result can put an old call in the newest turn.
            messages = sorted(
                messages + own, key=lambda item: min(SECTIONS.index(item[0]), SECTIONS.index("recent"))
            )
        opening = takewhile(lambda item: item[0] == "system" and not item[1].truncated, messages)
        return ContextWindow(
            messages,
            *included_and_cut(self._shown, self._recall),
            pinned=sequences_of(self._material.protected),
            candidates=self._candidates.shown,
            facts=[self._gathered.facts[number] for number in self._shown_facts],
            stable_messages=len(list(opening)),
        )

    def _fill(self, whole: bool) -> str:
        """Fills the sections in order of need. Returns the summary."""
        self._add_facts(self._facts.pinned, self.remaining)
        shares, free = self._shares, self.remaining
        self._add_facts(self._facts.matching, max(_FACTS_SHARE * free, LEAST_USEFUL_TOKENS))
        if whole:
            self._add_candidates(free / 2 if self._gathered.other_events else free)
            self._recall_more(self.remaining if shares is _WITH_QUERY else min(self.remaining, free / 2))
            self._add_facts(self._facts.matching, self.remaining)
            return ""
        summarised, summary_tokens = self._settings.enable_summarization, self._settings.max_summary_tokens
        if (
            summarised
            and shares is _WITHOUT_QUERY
            and summary_tokens > max(_DEFAULT_SUMMARY_TOKENS, shares.summary * free)
        ):
            share = min(summary_tokens / max(free, 1), _LARGEST_SUMMARY_SHARE)
            shares = replace(shares, summary=share, recent=min(shares.recent, 1 - share))
        state = self._material.of_lanes(Lane.OUTCOME, Lane.ENVIRONMENT)
        notes = self._material.of_lanes(Lane.NOTES)
        notes.sort(key=lambda note: (note.logit is None, -(note.logit or 0), -note.first))
        for exchange in state:
            self._add_singly([exchange], max(shares.state * free / len(state), LEAST_USEFUL_TOKENS))
        self._add_singly(notes, max(shares.notes * free, LEAST_USEFUL_TOKENS))
        self._add_turns(shares.recent * free, self._settings.max_turns - 1)
        self._add_candidates(max(shares.candidates * free, LEAST_USEFUL_TOKENS))
        reserve = min(shares.summary * free, summary_tokens, self.remaining) if summarised else 0
        if shares is _WITH_QUERY:
            self._recall_more(self.remaining - reserve)
        else:
            self._recall_more(min(self.remaining - reserve, free / 7), self._material.least_implicit_logit)
        self._add_turns(self.remaining - reserve, len(self._turns))
        summary = self._summary() if summarised else ""
        self._add_singly(notes, self.remaining)
        self._add_facts(self._facts.matching, self.remaining)
        if not self._turns:
            self._reopen_results()
        if shares is _WITH_QUERY or not summary:
            self._recall_more(self.remaining)
        if not summary:
            self._add_turns(self.remaining, len(self._turns))
        self._reopen_results()
        return summary

    def _add_facts(self, wanted: list[int], allowed: float) -> None:
        facts, before = self._facts, self._shown_facts
        self._shown_facts = facts.extended(before, wanted, min(allowed, self.remaining))
        self.remaining -= facts.cost(self._shown_facts) - facts.cost(before)

    def _recall_more(self, allowed: float, min_logit: float = -math.inf) -> None:
        self.remaining -= self._recall.fill(
            allowed,
            lambda e: (e in self._shown and e not in self._closed) or self._candidates.hold(e),
            min_logit,
        )

    def _earlier_turns(self) -> list[list[Exchange]]:
        """The whole turns before the newest, oldest first. None, if the newest itself has lost steps."""
        turns: list[list[Exchange]] = []
        start, newest = self._gathered.tail_start, self._gathered.session.newest_turn
        for exchange in self._conversation:
            if exchange.first >= start and exchange not in self._shown:
                if exchange.first >= newest:
                    return []
                if exchange.role == "user" or not (turns or start):
                    turns.append([])
                if turns:
                    turns[-1].append(exchange)
        return turns

    def _take(self, exchanges: list[Exchange], remaining: float, *, may_cut: bool) -> float | None:
        """Shows all of `exchanges` or none. Returns their cost."""
        # What was quoted for recall is now shown in place.
        picked = self._recall.picked
        refund = sum(picked.get(exchange, 0) for exchange in exchanges)
        remaining = min(remaining, self.remaining) + refund

        def cuts(
            chars: int | None = None, extras: Extras = Extras.TEXT, *, opens: bool = False
        ) -> dict[Exchange, Cut]:
            opened = min(self._result_chars, chars or self._result_chars)
            return {e: Cut(chars, opened if opens or e in picked else POINTER, extras) for e in exchanges}

        messages_of = cache(Exchange.messages)

        @cache
        def cost_of(exchange: Exchange, cut: Cut) -> float:
            return self._meter.messages(messages_of(exchange, cut))

        def fitting(chosen: dict[Exchange, Cut]) -> dict[Exchange, Cut] | None:
            return chosen if sum(starmap(cost_of, chosen.items())) <= remaining else None

        chosen = (exchanges[0] in self._last_turn and fitting(cuts(opens=True))) or fitting(cuts())
        if not chosen and may_cut:
            longest = max(exchange.longest for exchange in exchanges)
            chars = longest_fitting(longest, lambda n: bool(fitting(cuts(n, Extras.OPAQUE))))
            chosen = cuts(chars, Extras.OPAQUE) if chars else None
        if not chosen:
            return None
        for exchange, cut in chosen.items():
            picked.pop(exchange, None)
            self._shown[exchange] = messages_of(exchange, cut)
            if cut.result_chars == POINTER and exchange.has_long_result:
                self._closed[exchange] = cut
        self.remaining -= (cost := sum(starmap(cost_of, chosen.items())) - refund)
        return cost

    def _reopen_results(self) -> None:
        """The newest first."""
        for exchange in sorted(self._closed, key=lambda exchange: -exchange.place):
            opened = exchange.messages(self._closed[exchange]._replace(result_chars=self._result_chars))
            cost = self._meter.messages(opened) - self._meter.messages(self._shown[exchange])
            if (cost := cost - self._recall.picked.get(exchange, 0)) > self.remaining:
                return
            self._recall.picked.pop(exchange, None)
            del self._closed[exchange]
            self._shown[exchange] = opened
            self.remaining -= cost

    def _add_singly(self, exchanges: Iterable[Exchange], allowed: float) -> None:
        for exchange in exchanges:
            if exchange not in self._shown and (left := min(allowed, self.remaining)) > 4:
                allowed -= self._take([exchange], allowed, may_cut=left >= LEAST_USEFUL_TOKENS / 3) or 0

    def _add_turns(self, remaining: float, limit: int) -> None:
        """Goes back turn by turn. A turn is cut only if a large part of the budget would otherwise go unused."""
        for _ in range(min(limit, len(self._turns))):
            left = min(remaining, self.remaining)
            may_cut = left >= max(self._meter.max_tokens / 5, LEAST_USEFUL_TOKENS / 2)
            if (cost := self._take(self._turns[-1], remaining, may_cut=may_cut)) is None:
                return
            remaining -= cost
            self._turns.pop()

    def _add_candidates(self, allowed: float) -> None:
        self.remaining -= self._candidates.fill(self._gathered.candidates, min(allowed, self.remaining))

    def _summary(self) -> str:
        seen = sequences_of([*self._shown, *self._recall.picked])
        allowed = min(self.remaining, self._settings.max_summary_tokens)
        text, cost = summary_of_the_rest(self._gathered, self._settings, self._meter, seen, allowed)
        self.remaining -= cost
        return text
