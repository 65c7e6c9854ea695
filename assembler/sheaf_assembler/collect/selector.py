"""Picks units for a batch by their estimated cost. The packer then measures the result exactly."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Protocol

from sheaf.cancellation import checkpoint
from sheaf.text.strings import char_count
from sheaf_assembler.evidence.query_terms import Topic
from sheaf_assembler.evidence.sentences import Unit, narrowed

# Shorter text, such as a closing brace, is too common to call a repeat.
_REPEAT_CHARS = 40
_MISSES_BEFORE_FULL = 24
_NEARLY_FULL = 0.05
_LEAST_CHARS = 24


class Costs(Protocol):
    """Shares of the budget."""

    # What a label weighs, in characters of text.
    label_chars: int
    # The most that labels and documents' names take of the room, while there is text that needs none.
    overhead_share: float

    def document(self, source: int) -> float: ...

    def label(self, unit: Unit) -> float: ...

    def text(self, unit: Unit) -> float: ...

    def joins(self, unit: Unit) -> bool:
        """Whether the unit continues a passage that ends just before it."""


class Picker:
    """The picks always cover a leading run of the documents, also after the newest are taken back."""

    def __init__(
        self,
        documents: Sequence[list[Unit]],
        costs: Costs,
        topic: Topic,
        remaining: float,
        chars_per_doc: int,
    ) -> None:
        self._documents, self._prices, self._topic = documents, costs, topic
        self._room, self._chars_per_doc = remaining, chars_per_doc
        self._chars = [0] * len(documents)
        self._overhead = 0.0
        self._document_price = cache(costs.document)
        self._label_prices: dict[tuple[int, int], float] = {}
        self._owners: dict[str, int] = {}
        # Each step is its document, its unit (none for a document without text) and its price.
        self._steps: list[tuple[int, Unit | None, float]] = []

    @property
    def reach(self) -> int:
        return max((source + 1 for source, _, _ in self._steps), default=0)

    def picks(self) -> list[list[Unit]]:
        picks: list[list[Unit]] = [[] for _ in range(self.reach)]
        for source, unit, _ in self._steps:
            picks[source] += [unit] if unit else []
        return picks

    def best_first(self) -> None:
        """Spends the budget on the likeliest evidence, in whichever document it stands."""
        overhead_limit = self._prices.overhead_share * self._room
        self._open_first()
        units = [unit for units in self._documents for unit in units]
        self._grow(units, overhead_limit)
        if self._room > _NEARLY_FULL:
            self._grow([unit for unit in units if not unit.picked])
        while self._room > _NEARLY_FULL and self.reach < len(self._documents) and self._open(self.reach):
            pass

    def in_order(self) -> None:
        """Gives each document its full share, and leaves for the next batch the first that does not fit."""
        self._open_first()
        for source, units in enumerate(self._documents):
            before = len(self._steps)
            if source and not self._open(source):
                return
            scored = any(unit.hits for unit in units)
            if not (self._grow(units) if scored else self._continue(source)):
                while source and len(self._steps) > before:
                    self.take_back()
                return

    def take_back(self) -> bool:
        """Undoes the newest pick, or else shortens the only one. False when nothing is left to give."""
        if len(self._steps) > 1:
            self._undo()
            return True
        unit = self._steps[0][1] if self._steps else None
        length = char_count(unit.text.strip()) if unit else 0
        shorter = (
            self._narrowed(unit, max(length * 7 // 8, _LEAST_CHARS))
            if unit and length > _LEAST_CHARS
            else None
        )
        if shorter:
            self._undo()
            self._take(0, shorter, 0.0)
        return shorter is not None

    def _open_first(self) -> None:
        if self._documents and not self._open(0):
            self._take(0, self._opener(0), self._room)

    def _open(self, source: int) -> bool:
        unit = self._opener(source)
        cost = self._document_price(source) + (self._price(unit) if unit else 0.0)
        if fits := cost <= self._room:
            self._overhead += self._document_price(source)
            self._take(source, unit, cost)
        return fits

    def _opener(self, source: int) -> Unit | None:
        """A document's best unit. If all it has to say is already in the batch, a few words to cite it by."""
        units = self._documents[source]
        if not units:
            return None
        best = max(units, key=lambda unit: unit.worth)
        limit = self._chars_per_doc
        if self._is_repeat(best):
            fresh = [unit for unit in units if not self._is_repeat(unit)]
            best = max(fresh, key=lambda unit: unit.worth, default=best)
            limit = limit if fresh else min(limit, _REPEAT_CHARS)
        return best if char_count(best.text.rstrip()) <= limit else self._narrowed(best, limit)

    def _narrowed(self, unit: Unit, chars: int) -> Unit | None:
        shorter = narrowed(unit, chars, lambda text: self._topic.weight(self._topic.hits(text)))
        if shorter:
            shorter.hits = self._topic.hits(shorter.text)
            shorter.cut_from = unit.cut_from or unit
        return shorter

    def _continue(self, source: int) -> bool:
        """Reads on from the document's opening. False if the budget ended it."""
        unit = self._steps[-1][1]
        while unit and (unit := unit.after) and self._within_share(unit):
            if not self._is_repeat(unit):
                if (cost := self._price(unit)) > self._room:
                    return False
                self._take(source, unit, cost)
        return True

    def _grow(self, units: list[Unit], overhead_limit: float = 1.0) -> bool:
        """Takes units by worth for their price. False if the budget turned any away."""
        order = count()
        queue = [(-self._density(unit), next(order), unit) for unit in units]
        heapq.heapify(queue)
        put_off: set[Unit] = set()
        misses, reach = 0, self.reach
        while queue and misses < _MISSES_BEFORE_FULL:
            _, _, unit = heapq.heappop(queue)
            if not unit.picked and self._overhead + self._overhead_of(unit, reach) > overhead_limit:
                continue
            if unit.source >= reach:
                while reach <= unit.source and self._open(reach):
                    reach += 1
                misses += reach <= unit.source
            if unit.source >= reach:
                continue
            if not unit.picked:
                if not self._within_share(unit) or self._is_repeat(unit):
                    continue
                if _repeat_key(unit) in self._owners and unit not in put_off:
                    # A document that repeats itself is still shown whole, if nothing else wants the room.
                    put_off.add(unit)
                    heapq.heappush(queue, (0.0, next(order), unit))
                    continue
                if (cost := self._price(unit)) > self._room:
                    misses += 1
                    continue
                self._take(unit.source, unit, cost)
            for neighbour in (unit.after, unit.before):
                if neighbour and not neighbour.picked and not neighbour.replaced:
                    heapq.heappush(queue, (-self._density(neighbour), next(order), neighbour))
        return not misses

    def _overhead_of(self, unit: Unit, reach: int) -> float:
        """What taking `unit` adds that is not text. Nothing, if it only lengthens a passage."""
        if self._labels_added(unit) <= 0:
            return -math.inf
        opened = range(reach, unit.source + 1)
        return sum(map(self._document_price, opened)) + max(len(opened), 1) * self._label_price(unit)

    def _label_price(self, unit: Unit) -> float:
        key = (unit.source, unit.excerpt.ordinal)
        if key not in self._label_prices:
            self._label_prices[key] = self._prices.label(unit)
        return self._label_prices[key]

    def _labels_added(self, unit: Unit) -> int:
        """1 for a new passage, 0 for a longer one, -1 for two joined."""
        joins, before, after = self._prices.joins, unit.before, unit.after
        return (
            1 - bool(before and before.picked and joins(unit)) - bool(after and after.picked and joins(after))
        )

    def _density(self, unit: Unit) -> float:
        length = len(unit.text)
        return (
            unit.worth
            * length
            / max(length + self._labels_added(unit) * self._prices.label_chars, length / 4)
        )

    def _price(self, unit: Unit) -> float:
        labels = self._labels_added(unit)
        return self._prices.text(unit) + (labels * self._label_price(unit) if labels else 0.0)

    def _within_share(self, unit: Unit) -> bool:
        shown = unit.text if unit.after and unit.after.picked else unit.text.rstrip()
        return not unit.replaced and self._chars[unit.source] + char_count(shown) <= self._chars_per_doc

    def _is_repeat(self, unit: Unit) -> bool:
        return self._owners.get(_repeat_key(unit), unit.source) != unit.source

    def _take(self, source: int, unit: Unit | None, cost: float) -> None:
        checkpoint()
        self._steps.append((source, unit, cost))
        self._room -= cost
        if unit:
            self._overhead += self._labels_added(unit) * self._label_price(unit)
            unit.picked = True
            if unit.cut_from:
                unit.cut_from.replaced = True
            self._chars[source] += char_count(unit.text)
            if key := _repeat_key(unit):
                self._owners.setdefault(key, source)

    def _undo(self) -> None:
        source, unit, cost = self._steps.pop()
        self._room += cost
        if unit:
            unit.picked = False
            self._chars[source] -= char_count(unit.text)


def _repeat_key(unit: Unit) -> str:
    return " ".join(unit.text.split()) if len(unit.text) > _REPEAT_CHARS else ""
