"""Composes the view of a session that fits a budget. Plain functions over plain data."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from sheaf import v1
from sheaf.events import Lane
from sheaf.internal.v1 import GatherSessionResponse, Point
from sheaf.text import shortened
from sheaf_assembler.sessions import digest, quoting
from sheaf_assembler.sessions.exchanges import Exchange, exchanges_of
from sheaf_assembler.sessions.meter import Meter, longest_fitting
from sheaf_assembler.sessions.protection import Protected, Shown, protect
from sheaf_assembler.sessions.recalling import Recall

SECTIONS = ("system", "state", "notes", "summary", "candidates", "recalled", "recent", "newest")
_LANE_SECTIONS = {
    Lane.SYSTEM: "system",
    Lane.OUTCOME: "state",
    Lane.ENVIRONMENT: "state",
    Lane.NOTES: "notes",
}


@dataclass(frozen=True, slots=True)
class _Shares:
    """Of the room that the protected events leave. What one section does not use goes to the others."""

    state: float
    notes: float
    recent: float
    candidates: float
    summary: float
    # Recall that nobody asked for takes only strong matches.
    least_odds: float


_WITH_QUERY = _Shares(state=0.2, notes=0.15, recent=0.04, candidates=0.3, summary=0.03, least_odds=0.0)
_WITHOUT_QUERY = _Shares(state=0.25, notes=0.25, recent=0.35, candidates=0.2, summary=0.5, least_odds=4.5)
_RESULT_SHARE = 0.1
# In a small budget a share would hold nothing but the mark of a cut.
_LEAST_USEFUL_TOKENS = 64


@dataclass(slots=True)
class View:
    # Each message with the name of its section.
    messages: list[tuple[str, v1.Event]]
    included: set[int]
    cut: set[int]
    # The events that should have been protected, whether or not they were.
    protected: set[int]
    candidates: list[v1.RetrievedCandidate] = field(default_factory=list)


def compose(gathered: GatherSessionResponse, settings: v1.SessionSettings, query: str, meter: Meter) -> View:
    exchanges = exchanges_of(gathered.events)
    newest_turn = gathered.session.newest_turn
    guarded = [
        exchange
        for exchange in exchanges
        if exchange.lane == Lane.SYSTEM
        or (
            exchange.lane == Lane.CONVERSATION
            and exchange.sequences[-1] >= newest_turn
            and (exchange.sequences[-1] >= gathered.tail_start or exchange.first == newest_turn)
        )
    ]
    # A session that fits keeps its own order, and is protected as a whole.
    everything = {exchange: exchange.messages() for exchange in exchanges} if gathered.complete else {}
    tokens = meter.prompt(_flat(everything))
    whole = gathered.complete and tokens <= meter.max_tokens
    protected = Protected(everything, tokens) if whole else protect(guarded, meter)
    room = meter.max_tokens - protected.tokens
    while True:
        composer = _Composer(gathered, settings, query, meter, exchanges, protected.shown, room)
        view = composer.view(guarded, whole=whole)
        # Prices add up almost exactly. With no room at all, the view is what `protect` measured.
        if (excess := meter.prompt([message for _, message in view.messages]) - meter.max_tokens) <= 0:
            return view
        room = min(room, room - composer.room) - excess - 1


def _flat(shown: Shown) -> list[v1.Event]:
    return [message for messages in shown.values() for message in messages]


class _Composer:
    def __init__(
        self,
        gathered: GatherSessionResponse,
        settings: v1.SessionSettings,
        query: str,
        meter: Meter,
        exchanges: list[Exchange],
        protected: Shown,
        room: float,
    ) -> None:
        self._gathered, self._settings, self._meter, self._exchanges = gathered, settings, meter, exchanges
        self._shown, self.room, self._free = dict(protected), room, room
        self._shares = _WITH_QUERY if query else _WITHOUT_QUERY
        self._quoter = quoting.Quoter({quoting.speaker(logged.event) for logged in gathered.events})
        self._conversation = [exchange for exchange in exchanges if exchange.lane == Lane.CONVERSATION]
        asked = query or "".join(
            e.logged[0].event.content[:1000]
            for e in self._conversation
            if e.first == gathered.session.newest_turn
        )
        self._recall = Recall(self._conversation, asked, meter, self._quoter)
        self._candidates: list[v1.RetrievedCandidate] = []
        self._turns = self._earlier_turns()

    def view(self, guarded: list[Exchange], *, whole: bool) -> View:
        summary = self._fill(whole) if self.room > 0 else ""
        written = {
            "summary": summary,
            "candidates": "".join(map(self._quoted_candidate, self._candidates)),
            "recalled": self._recall.text(),
        }
        newest = set(guarded)
        own = [(name, quoting.own_message(name, text)) for name, text in written.items() if text]
        messages = []
        for exchange in sorted(self._shown, key=lambda exchange: exchange.first):
            section = _LANE_SECTIONS.get(exchange.lane) or ("newest" if exchange in newest else "recent")
            messages += [(section, message) for message in self._shown[exchange]]
        if whole or self._free <= 0:
            lead = next((n for n, (section, _) in enumerate(messages) if section != "system"), len(messages))
            messages[lead:lead] = own
        else:
            # Recent and newest share a rank, since a late result can put an old call in the newest turn.
            messages = sorted(
                messages + own, key=lambda item: min(SECTIONS.index(item[0]), SECTIONS.index("recent"))
            )
        recalled = {sequence for exchange in self._recall.picked for sequence in exchange.sequences}
        return View(
            messages,
            included=recalled | {sequence for exchange in self._shown for sequence in exchange.sequences},
            cut=(recalled & self._recall.cut) | {m.sequence for m in _flat(self._shown) if m.truncated},
            protected={sequence for exchange in guarded for sequence in exchange.sequences},
            candidates=self._candidates,
        )

    def _fill(self, whole: bool) -> str:
        """Fills the sections in order of need. Returns the summary."""
        shares, free = self._shares, self._free
        if whole:
            self._add_candidates(free)
            return ""
        state = [exchange for exchange in self._exchanges if exchange.lane >= Lane.OUTCOME]
        notes = [exchange for exchange in self._exchanges if exchange.lane == Lane.NOTES]
        notes.sort(key=lambda note: (note.odds is None, -(note.odds or 0), -note.first))
        for exchange in state:
            self._add_singly([exchange], max(shares.state * free / len(state), _LEAST_USEFUL_TOKENS))
        self._add_singly(notes, max(shares.notes * free, _LEAST_USEFUL_TOKENS))
        self._add_turns(shares.recent * free, self._settings.max_turns - 1)
        self._add_candidates(max(shares.candidates * free, _LEAST_USEFUL_TOKENS))
        summarised = self._settings.enable_summarization
        reserve = (
            min(shares.summary * free, self._settings.max_summary_tokens, self.room) if summarised else 0
        )
        recall_room = self.room - reserve if shares is _WITH_QUERY else min(self.room - reserve, free / 7)
        self.room -= self._recall.fill(recall_room, self._shown, shares.least_odds)
        self._add_turns(self.room - reserve, len(self._turns))
        summary = self._summary() if summarised else ""
        self._add_singly(notes, self.room)
        self.room -= self._recall.fill(self.room, self._shown) if not summary or shares is _WITH_QUERY else 0
        if not summary:
            self._add_turns(self.room, len(self._turns))
        return summary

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

    def _take(self, exchanges: list[Exchange], room: float, *, may_cut: bool) -> float | None:
        """Shows all of `exchanges` or none. Returns their price."""
        result_chars = max(int(4 * _RESULT_SHARE * self._meter.max_tokens), 200)
        # What was quoted for recall is now shown in place.
        refund = sum(self._recall.picked.get(exchange, 0) for exchange in exchanges)
        room = min(room, self.room) + refund

        def shown(chars: int | None) -> Shown:
            return {exchange: exchange.messages(chars, result_chars) for exchange in exchanges}

        if (price := self._meter.messages(_flat(chosen := shown(None)))) > room:
            longest = max(exchange.longest for exchange in exchanges)
            chars = may_cut and longest_fitting(
                longest, lambda n: self._meter.messages(_flat(shown(n))) <= room
            )
            if not chars:
                return None
            price = self._meter.messages(_flat(chosen := shown(chars)))
        for exchange in exchanges:
            self._recall.picked.pop(exchange, None)
        self._shown |= chosen
        self.room -= price - refund
        return price - refund

    def _add_singly(self, exchanges: Iterable[Exchange], room: float) -> None:
        for exchange in exchanges:
            if exchange not in self._shown and min(room, self.room) > 4:
                room -= (
                    self._take([exchange], room, may_cut=min(room, self.room) >= _LEAST_USEFUL_TOKENS / 3)
                    or 0
                )

    def _add_turns(self, room: float, limit: int) -> None:
        """Goes back turn by turn. A turn is cut only if a large part of the budget would otherwise go unused."""
        for _ in range(min(limit, len(self._turns))):
            may_cut = min(room, self.room) >= max(self._meter.max_tokens / 5, _LEAST_USEFUL_TOKENS / 2)
            if (price := self._take(self._turns[-1], room, may_cut=may_cut)) is None:
                return
            room -= price
            self._turns.pop()

    def _quoted_candidate(self, candidate: v1.RetrievedCandidate) -> str:
        return f"{quoting.candidate_label(candidate)}{self._quoter.defused(candidate.snippet)}\n"

    def _add_candidates(self, room: float) -> None:
        meter = self._meter
        room = min(room, self.room) - (frame := meter.messages([quoting.own_message("candidates", "")]))
        for found in self._gathered.candidates:
            candidate = v1.RetrievedCandidate()
            candidate.CopyFrom(found)

            def price(chars: int) -> float:
                snippet = found.snippet  # noqa: B023
                candidate.snippet = snippet if chars >= len(snippet) else shortened(snippet, chars)  # noqa: B023
                return meter.text(meter.template.defused(self._quoted_candidate(candidate)))  # noqa: B023

            if chars := longest_fitting(len(found.snippet), lambda n: price(n) <= room):  # noqa: B023
                room -= (cost := price(chars))
                self.room -= cost + frame * (not self._candidates)
                self._candidates.append(candidate)

    def _summary(self) -> str:
        """The best points of the events that the view does not show."""
        meter, stored = self._meter, self._gathered.digest
        seen = {s for exchange in (*self._shown, *self._recall.picked) for s in exchange.sequences}
        points: list[Point] = [
            point for part in stored.parts for point in part.points if point.sequence not in seen
        ]
        last = self._gathered.session.last_sequence
        while last in seen:
            last -= 1
        for logged in self._gathered.events:
            if logged.event.sequence > digest.covered(stored) and logged.event.sequence not in seen:
                points += digest.part_of(logged.event, self._settings).points
        label = quoting.summary_label(next(n for n in range(1, len(seen) + 2) if n not in seen), last)
        allowed = min(self.room, self._settings.max_summary_tokens)
        room = allowed - meter.messages([quoting.own_message("summary", label)]) - 1
        kept = digest.best_points(
            points, room, lambda p: meter.text(meter.template.defused(f"{p.speaker}: {p.text}\n"))
        )
        dated = len({point.day for point in points}) > 1
        while True:
            text = label + digest.text_of(kept, dated=dated) if kept else ""
            price = meter.messages([quoting.own_message("summary", text)]) if kept else 0
            if price <= allowed or not kept:
                break
            kept.remove(min(kept, key=lambda point: point.importance))  # for the dates' room
        self.room -= price
        return text
