"""Chooses the sentences of a batch: a knapsack problem in which costs depend on what is already chosen.

A sentence costs its text, plus a label unless it touches a chosen one, plus its document's header if it is the
document's first. The method is greedy: it takes the sentence with the best score per cost, and queues that one's
neighbours again, since they have just become cheaper. Costs are estimates, so the packer measures the result and
undoes the newest picks until it fits.

A sentence is taken with what it needs to be understood, or not at all (`evidence/context.py`). The rest of its list or
code comes too if that fits, and the nearer its score is to the best, the more of the budget that may take.

The invariant is that the picks always cover a leading run of the documents, also after any are undone. That is what
lets the next batch start at one position and still return every document once. So a sentence of a later document
first opens each document before it with that document's best sentence.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Protocol

from sheaf.cancellation import checkpoint
from sheaf.ranking.model import MODEL
from sheaf.text.strings import char_count
from sheaf_assembler.collect.shown_text import DUPLICATE_CHARS, ShownText
from sheaf_assembler.evidence.context import Context
from sheaf_assembler.evidence.sentences import NONE

_MISSES_BEFORE_FULL = 12
_NEARLY_FULL = 0.05
_MIN_FRAGMENT_CHARS = 24
# Enough to cite a generated file by, behind a document that someone wrote.
_GENERATED_CHARS = 60
# The factor on the score of a sentence whose label passes the overhead share.
_PAST_OVERHEAD = MODEL["labels"]["past_their_share"]
_WHOLE = MODEL["whole"]


class Costs(Protocol):
    """Each is a share of the whole budget."""

    # A typical label's cost, in characters of text.
    label_chars: int
    # Once labels and headers take this much of what evidence may, a sentence that needs another must be far better.
    overhead_share: float
    # What they must leave to text, while there is text that needs none.
    least_text: float
    # Whether a passage may run on into the next section.
    spans_sections: bool

    def document(self, number: int) -> float: ...

    def label(self, row: int) -> float: ...

    def text(self, row: int) -> float: ...


class Selector:
    def __init__(
        self, context: Context, scores: Sequence[float], costs: Costs, budget: float, chars_per_doc: int
    ) -> None:
        """It adds a fragment to the context's sentences for each one that it has to cut."""
        self._context, self._sentences, self._scores, self._costs = context, context.sentences, scores, costs
        self._budget = self._remaining = budget
        # In the order of picking: the document, the rows (none if the document has no text) and their cost.
        self._steps: list[tuple[int, list[int], float]] = []
        self._picked: set[int] = set()
        # The sentences of which a fragment was picked.
        self._cut: set[int] = set()
        # What each document may still show.
        self._chars_left = [chars_per_doc] * len(self._sentences.rows)
        self._overhead = 0.0
        # Zero where scores do not compare between documents.
        self._best_score = 0.0
        self._document_cost, self._text_cost = cache(costs.document), cache(costs.text)
        # By the identity of an excerpt, since a message has no hash.
        self._label_costs: dict[int, float] = {}
        self._shown = ShownText(sentences := context.sentences)
        # Each row's neighbour, if the two would be one passage. A fragment has none.
        self._joined_before = {
            row: before
            for row, before in enumerate(sentences.previous)
            if before != NONE and (costs.spans_sections or sentences.continues[row])
        }
        self._joined_after = {before: row for row, before in self._joined_before.items()}

    def picks(self) -> list[list[int]]:
        """The rows of each document of the leading run, in the order of picking."""
        picks: list[list[int]] = [[] for _ in range(self._opened)]
        for document, rows, _ in self._steps:
            picks[document] += rows
        return picks

    @property
    def is_down_to_one(self) -> bool:
        """Whether all that is left is one sentence and what it needs."""
        return len(self._steps) <= 1

    def best_first(self) -> None:
        """Spends the budget on the likeliest evidence, in whichever document it stands."""
        documents = self._sentences.documents
        offered = [row for number in range(len(documents)) for row in self._context.offered(number)]
        self._best_score = max(map(self._scores.__getitem__, offered), default=0.0)
        for number, document in enumerate(documents):
            if document.generated and not documents[0].generated:
                self._chars_left[number] = min(self._chars_left[number], _GENERATED_CHARS)
        self._open_first()
        soft_limit = self._costs.overhead_share * self._budget
        self._fill(offered, soft_limit, max(self._budget - self._costs.least_text, soft_limit))
        if self._remaining > _NEARLY_FULL:
            self._fill([row for row in offered if row not in self._picked])
        while self._remaining > _NEARLY_FULL and self._opened < len(documents) and self._open(self._opened):
            pass

    def in_order(self) -> None:
        """Gives each document its full share, and leaves the first that does not fit to the next batch."""
        self._open_first()
        for document in range(len(self._sentences.rows)):
            before, rows = len(self._steps), self._context.offered(document)
            if document and not self._open(document):
                return
            matches = any(self._sentences.terms[row] for row in rows)
            if not (self._fill(rows) if matches else self._read_on(rows)):
                while document and len(self._steps) > before:
                    self._undo()
                return

    def take_back(self, excess: float) -> bool:
        """Undoes the newest picks, or else strips or shortens the only one. False when none of that is possible."""
        if len(self._steps) > 1:
            # Costs are estimates, so only half of the excess goes before the reply is measured again.
            enough = self._remaining + excess / 2
            self._undo()
            while len(self._steps) > 1 and self._remaining < enough:
                self._undo()
            return True
        if not self._steps or not (rows := self._steps[0][1]):
            return False
        row = rows[0]
        if len(rows) == 1:
            if (length := char_count(self._sentences.text[row].strip())) <= _MIN_FRAGMENT_CHARS:
                return False
            if (row := self._sentences.add_fragment(row, max(length * 7 // 8, _MIN_FRAGMENT_CHARS))) == NONE:
                return False
        self._undo()
        self._take(0, [row], 0.0)
        return True

    @property
    def _opened(self) -> int:
        return max([document + 1 for document, _, _ in self._steps], default=0)

    def _open_first(self) -> None:
        """Whatever it costs, since a batch must make progress."""
        if self._sentences.rows and not self._open(0):
            self._take(0, self._opener(0)[1][0], self._remaining)

    def _open(self, document: int) -> bool:
        row, (needed, *fuller) = self._opener(document)
        cost = self._document_cost(document) + self._cost(needed)
        if fits := cost <= self._remaining:
            self._overhead += self._document_cost(document)
            self._take(document, needed, cost)
            self._complete(row, fuller)
        return fits

    def _opener(self, document: int) -> tuple[int, list[list[int]]]:
        """A document's best sentence and its bundles. If all its text is in the batch, a few words to cite it by."""
        if not (rows := self._context.offered(document)):
            return NONE, [[]]
        best, limit = max(rows, key=self._scores.__getitem__), self._chars_left[document]
        if self._shown.by_another(best):
            new = [row for row in rows if not self._shown.by_another(row)]
            best = max(new, key=self._scores.__getitem__, default=best)
            limit = limit if new else min(limit, DUPLICATE_CHARS)
        bundles = self._context.bundles(best)
        if self._fit_in(bundles[0], limit):
            return best, bundles
        alone = bundles[0][0]
        if not self._fit_in([alone], limit):
            alone = self._sentences.add_fragment(alone, limit)
        return best, [[alone] if alone != NONE else []]

    def _read_on(self, rows: Sequence[int]) -> bool:
        """Takes the sentences in order, as far as the document's share goes. False if the budget ended that."""
        for row in rows:
            if row not in self._picked and not self._shown.by_another(row):
                needed, *fuller = self._context.bundles(row)
                if not self._within_share(needed := self._new(needed)):
                    break
                if (cost := self._cost(needed)) > self._remaining:
                    return False
                self._take(self._sentences.document[row], needed, cost)
                self._complete(row, fuller)
        return True

    def _fill(self, rows: Sequence[int], soft_limit: float = 1.0, hard_limit: float = 1.0) -> bool:
        """Takes sentences by score per cost, within the limits on overhead. False if the budget turned any away."""
        sentences, picked, order = self._sentences, self._picked, count()
        queue = [(-self._score_per_cost(row), next(order), row) for row in rows]
        heapq.heapify(queue)
        offered = set(rows)
        postponed: set[int] = set()
        demoted: set[int] = set()
        misses, opened, queued_after = 0, self._opened, len(self._steps)
        while queue and misses < _MISSES_BEFORE_FULL:
            priority, _, row = heapq.heappop(queue)
            if row in picked:
                continue
            overhead = self._overhead + self._overhead_of(row, opened)
            if overhead > hard_limit:
                continue
            if overhead > soft_limit and row not in demoted:
                demoted.add(row)
                heapq.heappush(queue, (_PAST_OVERHEAD * priority, next(order), row))
                continue
            document = sentences.document[row]
            while opened <= document and self._open(opened):
                opened += 1
            if opened <= document:
                misses += 1
            elif row in picked or self._shown.by_another(row):
                pass
            elif row in self._shown and row not in postponed:
                # A document that repeats itself is still shown whole, if nothing else needs the budget.
                postponed.add(row)
                heapq.heappush(queue, (0.0, next(order), row))
            else:
                misses += not self._add(row)
            if queued_after == len(self._steps):
                continue
            for _, taken, _ in self._steps[queued_after:]:
                for neighbour in {
                    near[each] for each in taken for near in (sentences.next, sentences.previous)
                }:
                    if neighbour in offered and neighbour not in picked:
                        heapq.heappush(queue, (-self._score_per_cost(neighbour), next(order), neighbour))
            queued_after = len(self._steps)
        return not misses

    def _add(self, row: int) -> bool:
        """False if it is the budget that turns the sentence away."""
        if not self._within_share([row]):
            return True
        text = self._text_cost(row)
        if text > self._remaining and text - self._label_cost(row) > self._remaining:
            return False
        needed, *fuller = self._context.bundles(row)
        if len(needed := self._new(needed)) > 1 and not self._within_share(needed):
            return True
        if (cost := self._cost(needed)) > self._remaining:
            return False
        self._take(self._sentences.document[row], needed, cost)
        self._complete(row, fuller)
        return True

    def _complete(self, row: int, bundles: list[list[int]]) -> None:
        """Takes the fullest of a picked sentence's bundles that it has earned."""
        for bundle in reversed(bundles):
            allowed = self._remaining
            if self._best_score:
                sure = (self._scores[row] / self._best_score) ** _WHOLE["sureness"]
                most = 1.0 if self._context.should_be_whole(bundle[-1]) else _WHOLE["most"]
                allowed = min(allowed, max(sure * most, _WHOLE["least"]) * self._budget)
            if (
                (rest := self._new(bundle))
                and self._within_share(rest)
                and (cost := self._cost(rest)) <= allowed
            ):
                self._take(self._sentences.document[row], rest, cost)
                return

    def _new(self, rows: list[int]) -> list[int]:
        return [row for row in rows if row not in self._picked]

    def _score_per_cost(self, row: int) -> float:
        """A score is per character, so it is discounted by the part of the cost that is not text."""
        length = len(self._sentences.text[row])
        cost = length + self._labels_added(row) * self._costs.label_chars
        return self._scores[row] * length / (cost if 4 * cost > length else length / 4)

    def _cost(self, rows: list[int]) -> float:
        return sum(map(self._text_cost, rows)) + self._labels_cost(rows)

    def _labels_cost(self, rows: list[int]) -> float:
        """Of the labels that new rows add, less those that they save by joining passages."""
        cost, picked = 0.0, self._picked
        before, after = self._joined_before.get, self._joined_after.get
        earlier: set[int] = set()
        for row in rows:
            first, second = before(row), after(row)
            if labels := 1 - (first in picked or first in earlier) - (second in picked or second in earlier):
                cost += labels * self._label_cost(row)
            earlier.add(row)
        return cost

    def _overhead_of(self, row: int, opened: int) -> float:
        """The labels and headers that the sentence would add. One that only lengthens a passage is exempt."""
        if self._labels_added(row) <= 0:
            return -math.inf
        if (document := self._sentences.document[row]) < opened:
            return self._label_cost(row)
        unopened = range(opened, document + 1)
        return sum(map(self._document_cost, unopened)) + len(unopened) * self._label_cost(row)

    def _label_cost(self, row: int) -> float:
        if (key := id(self._sentences.excerpt[row])) not in self._label_costs:
            self._label_costs[key] = self._costs.label(row)
        return self._label_costs[key]

    def _labels_added(self, row: int) -> int:
        """1 if the sentence starts a passage, 0 if it lengthens one, -1 if it joins two."""
        picked = self._picked
        return 1 - (self._joined_before.get(row) in picked) - (self._joined_after.get(row) in picked)

    def _within_share(self, rows: list[int]) -> bool:
        left = self._chars_left[self._sentences.document[rows[0]]]
        return self._cut.isdisjoint(rows) and self._fit_in(rows, left)

    def _fit_in(self, rows: list[int], chars: int) -> bool:
        """White space at the end of a passage is not shown."""
        texts = self._sentences.text
        # Most are far from the limit, and a character has two code units at most.
        if len(rows) == 1 and 2 * len(texts[rows[0]]) <= chars:
            return True
        following = self._sentences.next[last := max(rows)]
        shown = "".join([texts[row] for row in rows if row != last]) if len(rows) > 1 else ""
        return (
            char_count(shown + (texts[last] if following in self._picked else texts[last].rstrip())) <= chars
        )

    def _take(self, document: int, rows: list[int], cost: float) -> None:
        checkpoint()
        self._steps.append((document, rows, cost))
        self._remaining -= cost
        self._overhead += self._labels_cost(rows)
        self._picked.update(rows)
        for row in rows:
            if self._sentences.is_fragment(row):
                self._cut.add(self._sentences.origin[row])
            self._chars_left[document] -= char_count(self._sentences.text[row])
            self._shown.add(row)

    def _undo(self) -> None:
        document, rows, cost = self._steps.pop()
        self._remaining += cost
        self._picked.difference_update(rows)
        self._chars_left[document] += sum(char_count(self._sentences.text[row]) for row in rows)
