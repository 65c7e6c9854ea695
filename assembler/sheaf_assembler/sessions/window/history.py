"""Chooses the history of a stable view, which only grows between rare compactions.

The history has an old part, which is frozen, and a new part, to which each event is added as it comes. The old part is
a function of where the new one starts, and that is a function of the log: the indexer gives each event a fixed offset
in tokens, and the new part starts where the log last crossed a multiple of a step. So no state is kept, and every
replica shows the same. The old part leaves room for a whole step. If that proves too little, a finer step is taken.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from sheaf import v1
from sheaf.contract.blocks import carried_text
from sheaf.contract.events import WINDOW_TOKENS, Lane, stable_cap
from sheaf.internal.v1 import LoggedEvent, Point
from sheaf_assembler.sessions.render.chat_templates import PLAIN
from sheaf_assembler.sessions.window.exchanges import Exchange, Shown, may_fit
from sheaf_assembler.sessions.window.material import Material
from sheaf_assembler.sessions.window.messages import POINTER, WHOLE, Cut, Extras

# From the first event of a history, the points of the events before it.
PointsBefore = Callable[[v1.Event], Sequence[Point]]

# Of the history's room. A larger step compacts less often, and leaves more of the budget unused.
_STEP_SHARE = 0.48
_MOST_HEADROOM = 0.8
# Of the old part, for the newest of its long results. The others are pointers.
_RESULTS_SHARE = 0.35
# Of the history's room.
_SUMMARY_SHARE, _NOTES_SHARE = 0.14, 0.15
# What the mark of a cut and a speaker add to a message.
_MARK_TOKENS = 16
# What its label and its dates add to a summary.
_LABEL_TOKENS = 40


@dataclass(eq=False)
class Step:
    """A message, or one reply of the model with the results of its calls."""

    exchanges: list[Exchange]
    # The user's message that began its turn, if it is not that itself.
    opener: Step | None


@dataclass(frozen=True, slots=True)
class Part:
    shown: Shown
    tokens: float


@dataclass(frozen=True, slots=True)
class Choice:
    parts: list[Part]
    # If events are left out: the sequence from which none is, and the points and the tokens for a summary.
    start: int = 0
    points: Sequence[Point] = ()
    summary_tokens: float = 0

    @property
    def tokens(self) -> float:
        return sum(part.tokens for part in self.parts) + self.summary_tokens


class History:
    def __init__(self, material: Material, room: float, points_before: PointsBefore) -> None:
        self._material, self._meter, self._room = material, material.meter, room
        self._protected, self._points_before = set(material.protected), points_before
        self.steps, self._first = _steps_of(material)
        # Offsets are measured in the plain template.
        empty = v1.Event(role="user")
        markup = self._meter.count(self._meter.template.block(empty)) - self._meter.count(PLAIN.block(empty))
        self.ends = [
            max(logged.offset + markup * logged.event.sequence for e in step.exchanges for logged in e.logged)
            for step in self.steps
        ]
        self.stride = max(int(_STEP_SHARE * min(room, WINDOW_TOKENS)), 4)
        self.part = cache(self._part)

    def choices(self) -> Iterator[Choice]:
        """The best first. As the log grows, one that has ceased to fit never fits again."""
        steps = self.steps[self._first :]
        exchanges = [exchange for step in steps for exchange in step.exchanges]
        if self._material.gathered.complete:
            if may_fit(exchanges, self._room):
                yield Choice([self._whole(step) for step in steps])
            if sum(map(self._least_tokens, exchanges)) <= self._room:
                yield Choice([self.part(step) for step in steps])
        if not steps:
            return
        ends = self.ends
        for stride in (self.stride, self.stride // 2, self.stride // 4):
            line = ends[-1] - ends[-1] % stride
            if self._first < (new := bisect_left(ends, line, self._first)):
                headroom = self._scale(new) * (line + stride - ends[new - 1])
                yield self._compacted(new, self._room - min(headroom, _MOST_HEADROOM * self._room))
        yield self._compacted(len(self.steps) - 1, self._room - self.part(steps[-1]).tokens)

    def widened(self, step: Step, times: float) -> Part:
        """The last step may have more of its results than history will keep, and they are cut for the query."""
        return self._part(step, times, self._material.asked)

    def _least_tokens(self, exchange: Exchange) -> float:
        """A bound that spares cutting the results of a session that is far too long."""
        cap = stable_cap(self._meter.max_tokens, is_result=True)
        return sum(min(logged.tokens, cap) for logged in exchange.logged) / 2

    def _whole(self, step: Step) -> Part:
        shown = {e: e.messages(WHOLE if e in self._protected else Cut()) for e in step.exchanges}
        return Part(shown, sum(map(self._meter.messages, shown.values())))

    def _part(self, step: Step, times: float = 1, question: str = "") -> Part:
        """`times` is how much of their cap its results have."""
        shown = {
            e: e.paired(
                [e.message(logged, self._cut(logged, e, step, times), question) for logged in e.logged]
            )
            for e in step.exchanges
        }
        return Part(shown, sum(map(self._meter.messages, shown.values())))

    def _cut(self, logged: LoggedEvent, exchange: Exchange, step: Step, times: float) -> Cut:
        event, is_newest = logged.event, exchange in self._protected
        extras = Extras.ALL if is_newest and times else Extras.TEXT
        cap = stable_cap(self._meter.max_tokens, is_result=event.role == "tool")
        if event.role == "tool" and not times:
            return Cut(None, POINTER, Extras.OPAQUE)
        if event.role == "tool":
            cap = int(cap * times)
        elif is_newest and (event.role == "user" or step is self.steps[-1]):
            return WHOLE
        if logged.tokens <= cap:
            return Cut(extras=extras)
        carried = carried_text(v1.Event(raw_json=logged.blocks_json, provider_json=event.provider_json))
        texts = [event.content, *(call.arguments for call in event.tool_calls)]
        # What was clipped for the window is no measure of its characters to a token.
        chars_a_token = 3 if event.truncated else (sum(map(len, texts)) + len(carried)) / logged.tokens
        chars = int((cap - _MARK_TOKENS) * chars_a_token)
        if len(carried) > chars / 2:
            extras, carried = Extras.OPAQUE, ""
        chars = max(
            (chars - len(carried)) // max(sum(len(text) > chars / len(texts) for text in texts), 1), 24
        )
        return Cut(chars, chars, extras)

    def _scale(self, new: int) -> float:
        """What the step before `new` cost for each token of offset. Tokenizers differ in that."""
        ends = self.ends
        first = min(max(bisect_right(ends, ends[new - 1] - self.stride, self._first), self._first + 1), new)
        cost = sum(self.part(step).tokens for step in self.steps[first:new])
        return cost / (ends[new - 1] - ends[first - 1]) if first < new else 1

    def _compacted(self, new: int, allowed: float) -> Choice:
        """With steps from `new` on as they are, after an old part within `allowed`."""
        fresh = [self.part(step) for step in self.steps[new:]]
        start, old = self._old_part(new, allowed, _RESULTS_SHARE * allowed)
        if start == 0 and self._material.gathered.complete:
            closed = sum(self.part(step, 0).tokens for step in self.steps[:new])
            return Choice(
                self._old_part(new, allowed, max(allowed - closed, _RESULTS_SHARE * allowed))[1] + fresh
            )
        settings = self._material.settings
        summary = settings.enable_summarization * min(
            settings.max_summary_tokens, _SUMMARY_SHARE * self._room, max(allowed / 2, 0)
        )
        notes = self._notes_before(start, min(_NOTES_SHARE * self._room, allowed / 4))
        for_old = allowed - Choice(notes).tokens
        start, old = self._old_part(new, for_old - summary, _RESULTS_SHARE * allowed)
        points = self._points_before(self.steps[start].exchanges[0].event) if summary else ()
        # An agent's work leaves little to quote, and the history has what a summary cannot use.
        if (needed := sum(point.tokens for point in points) + _LABEL_TOKENS) < summary:
            summary = needed
            start, old = self._old_part(new, for_old - summary, _RESULTS_SHARE * allowed)
        # The notes that the shorter part has lost are newer, and so come first.
        notes = self._notes_before(start, allowed - summary - Choice(old).tokens)
        return Choice(notes + old + fresh, self.steps[start].exchanges[0].place, points, summary)

    def _old_part(self, new: int, allowed: float, for_results: float) -> tuple[int, list[Part]]:
        """The number of its first step, and its parts. One that starts within a turn has that turn's opener too."""
        parts: list[Part] = []
        start = new
        while start > self._first:
            step = self.steps[start - 1]
            part = self.part(step, 0) if _has_long_result(step) else self.part(step)
            left = allowed - (self.part(step.opener).tokens if step.opener else 0)
            if part.tokens > left:
                break
            if _has_long_result(step) and for_results > 0:
                added = self.part(step).tokens - part.tokens
                is_open = added <= for_results and part.tokens + added <= left
                part, for_results = (self.part(step), for_results - added) if is_open else (part, 0)
            parts.append(part)
            allowed, start = allowed - part.tokens, start - 1
        opener = self.steps[start].opener
        return start, [*parts, *([self.part(opener)] if opener else [])]

    def _notes_before(self, start: int, allowed: float) -> list[Part]:
        """The newest, as far as they fit."""
        parts = []
        for step in reversed(self.steps[:start]):
            if step.exchanges[0].lane == Lane.NOTES:
                if (allowed := allowed - self.part(step).tokens) < 0:
                    break
                parts.append(self.part(step))
        return parts


def _has_long_result(step: Step) -> bool:
    return any(exchange.has_long_result for exchange in step.exchanges)


def _steps_of(material: Material) -> tuple[list[Step], int]:
    """All that were fetched, and the number of the first from which none is missing."""
    steps: list[Step] = []
    opener, question, first = None, "", 0
    for exchange in material.of_lanes(Lane.CONVERSATION, Lane.NOTES):
        if exchange.role == "user":
            steps.append(opener := Step([exchange], None))
            question = exchange.event.content
        elif exchange.continues and steps:
            steps[-1].exchanges.append(exchange)
        else:
            steps.append(Step([exchange], opener))
        # A result must read the same whatever is asked later.
        exchange.question = question
        if exchange.place < material.gathered.tail_start:
            first = len(steps)
    return steps, min(first, max(len(steps) - 1, 0))
