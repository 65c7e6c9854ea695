"""Chooses the sentences of a batch: a knapsack problem in which costs depend on what is already chosen.

A sentence costs its text, plus a label unless it touches a chosen one, plus its document's header if it is the
document's first. The method is greedy: it takes the sentence with the best score per cost, and queues that one's
neighbours again, since they have just become cheaper. Costs are estimates, so the packer measures the result and
undoes the newest picks until it fits.

The invariant is that the picks always cover a leading run of the documents, also after any are undone. That is what
lets the next batch start at one position and still return every document once. So a sentence of a later document
first opens each document before it with that document's best sentence.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, count
from typing import Protocol

from sheaf.cancellation import checkpoint
from sheaf.text.strings import char_count
from sheaf_assembler.evidence.sentences import NONE, Sentences

# Shorter text, such as a closing brace, is too common to call a duplicate.
_DUPLICATE_CHARS = 40
_MISSES_BEFORE_FULL = 24
_NEARLY_FULL = 0.05
_MIN_FRAGMENT_CHARS = 24


class Costs(Protocol):
    """Each is a share of the whole budget."""

    # A typical label's cost, in characters of text.
    label_chars: int
    # The most of the budget that labels and headers may take, while there is text that needs none.
    overhead_share: float

    def document(self, number: int) -> float: ...

    def label(self, row: int) -> float: ...

    def text(self, row: int) -> float: ...

    def joins(self, row: int) -> bool:
        """Whether the sentence can continue a passage that ends just before it."""


class Selector:
    def __init__(
        self, sentences: Sentences, scores: Sequence[float], costs: Costs, budget: float, chars_per_doc: int
    ) -> None:
        """It adds a fragment to `sentences` for each sentence that it has to cut."""
        self._sentences, self._scores, self._costs = sentences, scores, costs
        self._remaining, self._chars_per_doc = budget, chars_per_doc
        # In the order of picking: the document, the row (`NONE` if the document has no text) and the cost.
        self._steps: list[tuple[int, int, float]] = []
        self._picked: set[int] = set()
        # The sentences of which a fragment was picked.
        self._cut: set[int] = set()
        self._chars = [0] * len(sentences.rows)
        self._overhead = 0.0
        self._document_cost = cache(costs.document)
        self._label_costs: dict[tuple[int, int], float] = {}
        self._key = cache(lambda row: _duplicate_key(sentences.text[row]))
        # By a picked text's key, the first document that showed it.
        self._shown_by: dict[str, int] = {}

    def picks(self) -> list[list[int]]:
        """The rows of each document of the leading run, in the order of picking."""
        picks: list[list[int]] = [[] for _ in range(self._opened)]
        for document, row, _ in self._steps:
            if row != NONE:
                picks[document].append(row)
        return picks

    def best_first(self) -> None:
        """Spends the budget on the likeliest evidence, in whichever document it stands."""
        overhead_limit = self._costs.overhead_share * self._remaining
        self._open_first()
        documents = self._sentences.rows
        self._fill(chain(*documents), overhead_limit)
        if self._remaining > _NEARLY_FULL:
            self._fill(row for row in chain(*documents) if row not in self._picked)
        while self._remaining > _NEARLY_FULL and self._opened < len(documents) and self._open(self._opened):
            pass

    def in_order(self) -> None:
        """Gives each document its full share, and leaves the first that does not fit to the next batch."""
        self._open_first()
        for document, rows in enumerate(self._sentences.rows):
            before = len(self._steps)
            if document and not self._open(document):
                return
            matches = any(self._sentences.terms[row] for row in rows)
            if not (self._fill(rows) if matches else self._read_on()):
                while document and len(self._steps) > before:
                    self._undo()
                return

    def take_back(self) -> bool:
        """Undoes the newest pick, or else shortens the only one. False when neither is possible."""
        if len(self._steps) > 1:
            self._undo()
            return True
        if not self._steps or (row := self._steps[0][1]) == NONE:
            return False
        if (length := char_count(self._sentences.text[row].strip())) <= _MIN_FRAGMENT_CHARS:
            return False
        if (shorter := self._sentences.add_fragment(row, max(length * 7 // 8, _MIN_FRAGMENT_CHARS))) == NONE:
            return False
        self._undo()
        self._take(0, shorter, 0.0)
        return True

    @property
    def _opened(self) -> int:
        return max((document + 1 for document, _, _ in self._steps), default=0)

    def _open_first(self) -> None:
        """Whatever it costs, since a batch must make progress."""
        if self._sentences.rows and not self._open(0):
            self._take(0, self._opener(0), self._remaining)

    def _open(self, document: int) -> bool:
        row = self._opener(document)
        cost = self._document_cost(document) + (0.0 if row == NONE else self._cost(row))
        if fits := cost <= self._remaining:
            self._overhead += self._document_cost(document)
            self._take(document, row, cost)
        return fits

    def _opener(self, document: int) -> int:
        """A document's best sentence. If all of its text is already in the batch, a few words to cite it by."""
        if not (rows := self._sentences.rows[document]):
            return NONE
        best, limit = max(rows, key=self._scores.__getitem__), self._chars_per_doc
        if self._is_duplicate(best):
            new = [row for row in rows if not self._is_duplicate(row)]
            best = max(new, key=self._scores.__getitem__, default=best)
            limit = limit if new else min(limit, _DUPLICATE_CHARS)
        fits = char_count(self._sentences.text[best].rstrip()) <= limit
        return best if fits else self._sentences.add_fragment(best, limit)

    def _read_on(self) -> bool:
        """Takes the sentences that follow the newest pick. False if the budget ended that."""
        document, row, _ = self._steps[-1]
        while row != NONE and (row := self._sentences.next[row]) != NONE and self._within_share(row):
            if not self._is_duplicate(row):
                if (cost := self._cost(row)) > self._remaining:
                    return False
                self._take(document, row, cost)
        return True

    def _fill(self, rows: Iterable[int], overhead_limit: float = 1.0) -> bool:
        """Takes sentences by score per cost. False if the budget turned any away."""
        sentences, picked, order = self._sentences, self._picked, count()
        queue = [(-self._score_per_cost(row), next(order), row) for row in rows]
        heapq.heapify(queue)
        postponed: set[int] = set()
        misses, opened = 0, self._opened
        while queue and misses < _MISSES_BEFORE_FULL:
            row = heapq.heappop(queue)[2]
            if row not in picked and self._overhead + self._overhead_of(row, opened) > overhead_limit:
                continue
            document = sentences.document[row]
            while opened <= document and self._open(opened):
                opened += 1
            if opened <= document:
                misses += 1
                continue
            if row not in picked:
                if not self._within_share(row) or self._is_duplicate(row):
                    continue
                if self._key(row) in self._shown_by and row not in postponed:
                    # A document that repeats itself is still shown whole, if nothing else needs the budget.
                    postponed.add(row)
                    heapq.heappush(queue, (0.0, next(order), row))
                    continue
                if (cost := self._cost(row)) > self._remaining:
                    misses += 1
                    continue
                self._take(document, row, cost)
            for neighbour in (sentences.next[row], sentences.previous[row]):
                if neighbour != NONE and neighbour not in picked and neighbour not in self._cut:
                    heapq.heappush(queue, (-self._score_per_cost(neighbour), next(order), neighbour))
        return not misses

    def _score_per_cost(self, row: int) -> float:
        """A score is per character, so it is discounted by the part of the cost that is not text."""
        length = len(self._sentences.text[row])
        cost = length + self._labels_added(row) * self._costs.label_chars
        return self._scores[row] * length / max(cost, length / 4)

    def _cost(self, row: int) -> float:
        labels = self._labels_added(row)
        return self._costs.text(row) + (labels * self._label_cost(row) if labels else 0.0)

    def _overhead_of(self, row: int, opened: int) -> float:
        """The labels and headers that the sentence would add. One that only lengthens a passage is exempt."""
        if self._labels_added(row) <= 0:
            return -math.inf
        if not (unopened := range(opened, self._sentences.document[row] + 1)):
            return self._label_cost(row)
        return sum(map(self._document_cost, unopened)) + len(unopened) * self._label_cost(row)

    def _label_cost(self, row: int) -> float:
        key = (self._sentences.document[row], self._sentences.excerpt[row].ordinal)
        if key not in self._label_costs:
            self._label_costs[key] = self._costs.label(row)
        return self._label_costs[key]

    def _labels_added(self, row: int) -> int:
        """1 if the sentence starts a passage, 0 if it lengthens one, -1 if it joins two."""
        joins, following = self._costs.joins, self._sentences.next[row]
        continues = self._sentences.previous[row] in self._picked and joins(row)
        return 1 - continues - (following in self._picked and joins(following))

    def _within_share(self, row: int) -> bool:
        sentences = self._sentences
        shown = sentences.text[row] if sentences.next[row] in self._picked else sentences.text[row].rstrip()
        used = self._chars[sentences.document[row]]
        return row not in self._cut and used + char_count(shown) <= self._chars_per_doc

    def _is_duplicate(self, row: int) -> bool:
        """Whether another document has already shown this text."""
        document = self._sentences.document[row]
        return self._shown_by.get(self._key(row), document) != document

    def _take(self, document: int, row: int, cost: float) -> None:
        checkpoint()
        self._steps.append((document, row, cost))
        self._remaining -= cost
        if row != NONE:
            self._overhead += self._labels_added(row) * self._label_cost(row)
            self._picked.add(row)
            if self._sentences.is_fragment(row):
                self._cut.add(self._sentences.origin[row])
            self._chars[document] += char_count(self._sentences.text[row])
            if key := self._key(row):
                self._shown_by.setdefault(key, document)

    def _undo(self) -> None:
        document, row, cost = self._steps.pop()
        self._remaining += cost
        if row != NONE:
            self._picked.remove(row)
            self._chars[document] -= char_count(self._sentences.text[row])


def _duplicate_key(text: str) -> str:
    return " ".join(text.split()) if len(text) > _DUPLICATE_CHARS else ""
