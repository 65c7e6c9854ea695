"""Composes a session's context window: the messages that a model gets, inside a budget of tokens.

A session soon outgrows any budget. The system messages and the newest turn are pinned first, and cut if they have
to be. What they leave is shared between the sections in order of need: the owner's facts, state, notes, recent
turns, candidates from other sources, recalled events and the summary. What one section does not use goes to the next.

The invariant is that the rendered prompt never passes the budget, and that a tool call and its results stay or go
together. Costs add up only nearly, so the whole prompt is measured, and composed again with less if it is over.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sheaf import v1
from sheaf.contract.events import Lane, effective_settings
from sheaf.contract.messages import without
from sheaf.internal.v1 import GatherSessionResponse
from sheaf.ranking.model import MODEL
from sheaf.text.strings import shortened
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.token_cost import TokenMeter, longest_fitting
from sheaf_assembler.sessions.window.exchanges import Exchange, exchanges_of
from sheaf_assembler.sessions.window.facts import Facts
from sheaf_assembler.sessions.window.pinned import Pinned, Shown, pin
from sheaf_assembler.sessions.window.recall import Recall
from sheaf_assembler.sessions.window.summary_section import summary_of_the_rest

SECTIONS = ("system", "state", "notes", "facts", "summary", "candidates", "recalled", "recent", "newest")
_LANE_SECTIONS = {
    Lane.SYSTEM: "system",
    Lane.OUTCOME: "state",
    Lane.ENVIRONMENT: "state",
    Lane.NOTES: "notes",
}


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
# Recall that nobody asked for takes only strong matches, or else the best that there are.
_IMPLICIT_MIN_LOGIT = MODEL["event_window"]["implicit_threshold"] * (
    MODEL["event"]["own_score"] + MODEL["event"]["nearby_scores"]
)
_RESULT_SHARE = 0.1
# For facts that match and are not pinned.
_FACTS_SHARE = 0.2
# With no query, a summary that is allowed more than by default may take up to this share, from the recent turns.
_LARGEST_SUMMARY_SHARE = 0.9
_DEFAULT_SUMMARY_TOKENS = effective_settings().max_summary_tokens
# In a small budget a share would hold nothing but the mark of a cut.
_LEAST_USEFUL_TOKENS = 64
# About what a label and a speaker add to a recalled event.
_QUOTED_TOKENS = 24


@dataclass(slots=True)
class ContextWindow:
    # Each message with the name of its section.
    messages: list[tuple[str, v1.Event]]
    included: set[int]
    cut: set[int]
    # The events that should have been pinned, whether or not they were.
    pinned: set[int]
    candidates: list[v1.RetrievedCandidate] = field(default_factory=list)
    facts: list[v1.Fact] = field(default_factory=list)


def compose(
    gathered: GatherSessionResponse, settings: v1.SessionSettings, query: str, meter: TokenMeter
) -> ContextWindow:
    exchanges = exchanges_of(gathered.events)
    newest_turn = gathered.session.newest_turn
    to_pin = [
        exchange
        for exchange in exchanges
        if exchange.lane == Lane.SYSTEM
        or (
            exchange.lane == Lane.CONVERSATION
            and exchange.sequences[-1] >= newest_turn
            and (exchange.sequences[-1] >= gathered.tail_start or exchange.first == newest_turn)
        )
    ]
    quoter = quotes.Quoter(
        {quotes.speaker(logged.event) for logged in (*gathered.events, *gathered.other_events)}
    )
    facts = Facts(gathered, meter, quoter)
    # A session that fits beside what its owner brings keeps its own order, and is pinned as a whole.
    everything = {exchange: exchange.messages() for exchange in exchanges} if gathered.complete else {}
    tokens = meter.prompt(_flat(everything))
    # Pinned facts have what the pinned events leave, or half of the budget. Only those that fit push anything out.
    protected = (
        meter.prompt([message for exchange in to_pin for message in exchange.messages()])
        if facts.pinned
        else 0
    )
    room = max(meter.max_tokens - protected, meter.max_tokens / 2)
    reserved = facts.extended([], facts.pinned, room)
    whole = (
        gathered.complete
        and tokens + _owners_tokens(gathered, facts, reserved, query, meter) <= meter.max_tokens
    )
    pinned = Pinned(everything, tokens) if whole else pin(to_pin, meter, facts.cost(reserved))
    remaining = meter.max_tokens - pinned.tokens
    while True:
        composer = _Composer(
            gathered, settings, query, meter, quoter, facts, exchanges, pinned.shown, remaining
        )
        window = composer.window(to_pin, whole=whole)
        # This ends: with nothing remaining, the window is what `pin` measured.
        if (excess := meter.prompt([message for _, message in window.messages]) - meter.max_tokens) <= 0:
            return window
        remaining = min(remaining, remaining - composer.remaining) - excess - 1


def _owners_tokens(
    gathered: GatherSessionResponse, facts: Facts, pinned: list[int], query: str, meter: TokenMeter
) -> float:
    """About what the owner's facts and other sessions would take of a full window."""
    shares = _WITH_QUERY if query else _WITHOUT_QUERY
    others = sum(len(logged.event.content.encode()) / 4 + _QUOTED_TOKENS for logged in gathered.other_events)
    chosen = facts.extended(pinned, facts.matching, _FACTS_SHARE * meter.max_tokens)
    return facts.cost(chosen) + min(others, shares.other_sessions * meter.max_tokens)


def _flat(shown: Shown) -> list[v1.Event]:
    return [message for messages in shown.values() for message in messages]


class _Composer:
    def __init__(
        self,
        gathered: GatherSessionResponse,
        settings: v1.SessionSettings,
        query: str,
        meter: TokenMeter,
        quoter: quotes.Quoter,
        facts: Facts,
        exchanges: list[Exchange],
        pinned: Shown,
        remaining: float,
    ) -> None:
        self._gathered, self._settings, self._meter, self._exchanges = gathered, settings, meter, exchanges
        self._shown, self.remaining, self._free = dict(pinned), remaining, remaining
        self._shares = _WITH_QUERY if query else _WITHOUT_QUERY
        self._quoter, self._facts, self._shown_facts = quoter, facts, list[int]()
        self._conversation = [exchange for exchange in exchanges if exchange.lane == Lane.CONVERSATION]
        asked = query or "".join(
            e.logged[0].event.content[:1000]
            for e in self._conversation
            if e.first == gathered.session.newest_turn
        )
        self._recall = Recall(
            [*exchanges_of(gathered.other_events), *self._conversation], asked, meter, quoter
        )
        self._candidates: list[v1.RetrievedCandidate] = []
        self._turns = self._earlier_turns()

    def window(self, to_pin: list[Exchange], *, whole: bool) -> ContextWindow:
        summary = self._fill(whole) if self.remaining > 0 else ""
        written = {
            "facts": self._facts.text(self._shown_facts),
            "summary": summary,
            "candidates": "".join(map(self._quoted_candidate, self._candidates)),
            "recalled": self._recall.text(),
        }
        newest = set(to_pin)
        own = [(name, quotes.own_message(name, text)) for name, text in written.items() if text]
        messages = []
        for exchange in sorted(self._shown, key=lambda exchange: exchange.first):
            section = _LANE_SECTIONS.get(exchange.lane) or ("newest" if exchange in newest else "recent")
            messages += [(section, message) for message in self._shown[exchange]]
        if whole or self._free <= 0:
            at = next((n for n, (section, _) in enumerate(messages) if section != "system"), len(messages))
            messages[at:at] = own
        else:
            # Recent and newest share a rank, since a late result can put an old call in the newest turn.
            messages = sorted(
                messages + own, key=lambda item: min(SECTIONS.index(item[0]), SECTIONS.index("recent"))
            )
        recalled = self._recalled()
        cut = {sequence for session_id, sequence in self._recall.cut if not session_id}
        return ContextWindow(
            messages,
            included=recalled | {sequence for exchange in self._shown for sequence in exchange.sequences},
            cut=(recalled & cut) | {m.sequence for m in _flat(self._shown) if m.truncated},
            pinned={sequence for exchange in to_pin for sequence in exchange.sequences},
            candidates=self._candidates,
            facts=[self._gathered.facts[number] for number in self._shown_facts],
        )

    def _recalled(self) -> set[int]:
        """Of the session's own events."""
        return {sequence for e in self._recall.picked if not e.session_id for sequence in e.sequences}

    def _fill(self, whole: bool) -> str:
        """Fills the sections in order of need. Returns the summary."""
        self._add_facts(self._facts.pinned, self.remaining)
        shares, free = self._shares, self.remaining
        self._add_facts(self._facts.matching, max(_FACTS_SHARE * free, _LEAST_USEFUL_TOKENS))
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
        state = [exchange for exchange in self._exchanges if exchange.lane >= Lane.OUTCOME]
        notes = [exchange for exchange in self._exchanges if exchange.lane == Lane.NOTES]
        notes.sort(key=lambda note: (note.logit is None, -(note.logit or 0), -note.first))
        for exchange in state:
            self._add_singly([exchange], max(shares.state * free / len(state), _LEAST_USEFUL_TOKENS))
        self._add_singly(notes, max(shares.notes * free, _LEAST_USEFUL_TOKENS))
        self._add_turns(shares.recent * free, self._settings.max_turns - 1)
        self._add_candidates(max(shares.candidates * free, _LEAST_USEFUL_TOKENS))
        reserve = min(shares.summary * free, summary_tokens, self.remaining) if summarised else 0
        if shares is _WITH_QUERY:
            self._recall_more(self.remaining - reserve)
        else:
            best = max(
                (logged.logit for logged in (*self._gathered.events, *self._gathered.other_events)), default=0
            )
            self._recall_more(min(self.remaining - reserve, free / 7), min(_IMPLICIT_MIN_LOGIT, best))
        self._add_turns(self.remaining - reserve, len(self._turns))
        summary = self._summary() if summarised else ""
        self._add_singly(notes, self.remaining)
        self._add_facts(self._facts.matching, self.remaining)
        if shares is _WITH_QUERY or not summary:
            self._recall_more(self.remaining)
        if not summary:
            self._add_turns(self.remaining, len(self._turns))
        return summary

    def _add_facts(self, wanted: list[int], allowed: float) -> None:
        facts, before = self._facts, self._shown_facts
        self._shown_facts = facts.extended(before, wanted, min(allowed, self.remaining))
        self.remaining -= facts.cost(self._shown_facts) - facts.cost(before)

    def _recall_more(self, allowed: float, min_logit: float = -math.inf) -> None:
        """An event of another session is not quoted again if a candidate holds all of it."""
        snippets = {(found.session_id, found.sequence, found.snippet) for found in self._candidates}
        self.remaining -= self._recall.fill(
            allowed,
            lambda e: e in self._shown or (e.session_id, e.first, e.logged[0].event.content) in snippets,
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
        result_chars = max(int(4 * _RESULT_SHARE * self._meter.max_tokens), 200)
        # What was quoted for recall is now shown in place.
        refund = sum(self._recall.picked.get(exchange, 0) for exchange in exchanges)
        remaining = min(remaining, self.remaining) + refund

        def shown(chars: int | None) -> Shown:
            return {exchange: exchange.messages(chars, result_chars) for exchange in exchanges}

        if (cost := self._meter.messages(_flat(chosen := shown(None)))) > remaining:
            longest = max(exchange.longest for exchange in exchanges)
            chars = may_cut and longest_fitting(
                longest, lambda n: self._meter.messages(_flat(shown(n))) <= remaining
            )
            if not chars:
                return None
            cost = self._meter.messages(_flat(chosen := shown(chars)))
        for exchange in exchanges:
            self._recall.picked.pop(exchange, None)
        self._shown |= chosen
        self.remaining -= cost - refund
        return cost - refund

    def _add_singly(self, exchanges: Iterable[Exchange], allowed: float) -> None:
        for exchange in exchanges:
            if exchange not in self._shown and (left := min(allowed, self.remaining)) > 4:
                allowed -= self._take([exchange], allowed, may_cut=left >= _LEAST_USEFUL_TOKENS / 3) or 0

    def _add_turns(self, remaining: float, limit: int) -> None:
        """Goes back turn by turn. A turn is cut only if a large part of the budget would otherwise go unused."""
        for _ in range(min(limit, len(self._turns))):
            left = min(remaining, self.remaining)
            may_cut = left >= max(self._meter.max_tokens / 5, _LEAST_USEFUL_TOKENS / 2)
            if (cost := self._take(self._turns[-1], remaining, may_cut=may_cut)) is None:
                return
            remaining -= cost
            self._turns.pop()

    def _quoted_candidate(self, candidate: v1.RetrievedCandidate) -> str:
        return f"{quotes.candidate_label(candidate)}{self._quoter.escaped(candidate.snippet)}\n"

    def _add_candidates(self, allowed: float) -> None:
        frame = self._meter.messages([quotes.own_message("candidates", "")])
        allowed = min(allowed, self.remaining) - frame
        for found in self._gathered.candidates:
            if candidate := self._cut_to_fit(found, allowed):
                allowed -= (cost := self._candidate_cost(candidate))
                self.remaining -= cost + frame * (not self._candidates)
                self._candidates.append(candidate)

    def _cut_to_fit(self, found: v1.RetrievedCandidate, tokens: float) -> v1.RetrievedCandidate | None:
        def cut(chars: int) -> v1.RetrievedCandidate:
            candidate = without(found)
            if chars < len(found.snippet):
                candidate.snippet = shortened(found.snippet, chars)
            return candidate

        chars = longest_fitting(len(found.snippet), lambda n: self._candidate_cost(cut(n)) <= tokens)
        return cut(chars) if chars else None

    def _candidate_cost(self, candidate: v1.RetrievedCandidate) -> float:
        return self._meter.text(self._meter.template.escaped(self._quoted_candidate(candidate)))

    def _summary(self) -> str:
        seen = {sequence for exchange in self._shown for sequence in exchange.sequences} | self._recalled()
        allowed = min(self.remaining, self._settings.max_summary_tokens)
        text, cost = summary_of_the_rest(self._gathered, self._settings, self._meter, seen, allowed)
        self.remaining -= cost
        return text
