"""The passage stage of ranking: scores passages in their context, and chooses those to send the assembler."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from sheaf.cancellation import with_checkpoints
from sheaf.ranking.model import MODEL
from sheaf.text.query import phrases_in
from sheaf_indexer.index.protocol import Scores
from sheaf_indexer.model.document import Body
from sheaf_indexer.model.mentions import plain

_NEIGHBOUR_SHARE = np.float32(MODEL["passage"]["neighbour"])
# The assembler picks sentences, so it needs more text to choose from than it can show.
_OVERFETCH = 1.8
_LEAST_FETCHED = 4000
_GAP = np.zeros(1, np.float32)
_LEAST_OF_FIRST = 1400
_PASSAGES_WITH_PHRASES = 8
_BLANK_LINE = re.compile(rb"\n\s*\n")
_LONGEST_BLOCK = 4000


def in_context(documents: Sequence[tuple[Scores, float]]) -> list[Scores]:
    """Adds a share of the neighbours' and the document's. A passage far from any match stays at zero."""
    # All at once, with a zero after each document so that none is another's neighbour.
    sizes = [len(scores) + 1 for scores, _ in documents]
    spread = np.concatenate([part for scores, _ in documents for part in (scores, _GAP)])
    shares = _NEIGHBOUR_SHARE * spread
    spread[1:] += shares[:-1]
    spread[:-1] += shares[1:]
    spread += np.array([whole for _, whole in documents], np.float32).repeat(sizes) * (spread > 0)
    return [spread[start : end - 1] for start, end in pairwise(accumulate(sizes, initial=0))]


def favour_phrases(scores: Scores, body: Body, phrases: Sequence[str]) -> None:
    """The index has no positions, so its best passage need not be one that holds a quoted phrase."""
    if len(scores) == len(body.passage_table):
        starts, lift = body.passage_table.passages[:, 0].tolist(), float(scores.max()) or 1.0
        holding = 0
        for number in with_checkpoints(np.argsort(-scores, kind="stable").tolist()):
            if found := phrases_in(body.utf8[starts[number] : starts[number + 1]].decode(), phrases):
                scores[number] += lift * found
                holding += 1
            if holding >= _PASSAGES_WITH_PHRASES or (holding and not scores[number]):
                return


def choose_by_score(
    scores: Sequence[Scores], length_of: Callable[[int], int], chars_per_doc: int, chars: int
) -> list[list[int]]:
    """Passage numbers for a leading run of the documents, of which `length_of` gives the whole lengths."""
    sizes = [len(some) for some in scores]
    joined = np.concatenate(scores)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    firsts = np.cumsum([0, *sizes]).tolist()
    scored = np.flatnonzero(joined)
    order = scored[np.argsort(-joined[scored], kind="stable")]
    chosen: list[list[int]] = [[] for _ in scores]
    remaining, reach = max(_OVERFETCH * chars, _LEAST_FETCHED), 1
    for index, owner in zip(order.data, owners[order].data, strict=True):
        typical = length_of(owner) / sizes[owner]
        if len(chosen[owner]) * typical < _OVERFETCH * chars_per_doc + 700:
            chosen[owner].append(index - firsts[owner])
            remaining -= typical
            reach = max(reach, owner + 1)
            if remaining <= 0:
                break
    else:
        reach = len(scores)
    for number in range(reach):
        if length_of(number) <= chars_per_doc and (remaining > 0 or sizes[number] <= 3):
            chosen[number] = list(range(sizes[number]))
        elif not chosen[number] and scores[number].any():
            chosen[number] = [int(scores[number].argmax())]
    # A small budget may have space for one document only, which then has to fill it.
    enough = math.ceil(min(chars_per_doc, _LEAST_OF_FIRST) * sizes[0] / max(length_of(0), 1))
    if len(chosen[0]) < enough:
        best = np.argsort(-scores[0], kind="stable")[: min(enough, np.count_nonzero(scores[0]))]
        chosen[0] = list({*chosen[0], *best.tolist()})
    return [sorted(numbers) for numbers in chosen[:reach]]


def choose_in_order(
    scores: Sequence[Scores], length_of: Callable[[int], int], chars_per_doc: int, chars: int
) -> list[list[int]]:
    """The same, when each document gets its full share whatever the others score."""
    lengths = list(map(length_of, range(len(scores))))
    shown = np.cumsum(np.minimum(lengths, chars_per_doc) + 40)
    reach = int(np.searchsorted(shown, 1.5 * chars)) + 1
    return [
        choose_by_score([some], [length].__getitem__, chars_per_doc, chars_per_doc)[0]
        for some, length in zip(scores[:reach], lengths, strict=False)
    ]


def linked_block(body: Body, fragment: str) -> range:
    """The bytes of the block that a link's fragment names by its id. Empty if it names none."""
    mark = rb"\^%b(?![\w-]|\]\])" % re.escape(fragment[1:].encode())
    if not (fragment.startswith("^") and (found := re.search(mark, body.utf8))):
        return range(0)
    # An id on a line of its own names the block before it.
    end = len(body.utf8[: found.start()].rstrip())
    gaps = _BLANK_LINE.finditer(body.utf8, max(end - _LONGEST_BLOCK, 0), end)
    return range(max((gap.end() for gap in gaps), default=max(end - _LONGEST_BLOCK, 0)), end)


def linked_passages(body: Body, fragment: str) -> list[int]:
    """Those under the heading, or with the block, that a link's fragment names."""
    table = body.passage_table
    if block := linked_block(body, fragment):
        first, last = table.passages[:-1, 0].searchsorted([block[0], block[-1]], "right").tolist()
        return list(range(max(first - 1, 0), last))
    wanted = plain(fragment.rpartition("#")[2])
    headings = [number for number, (text, _) in enumerate(table.headings) if wanted and plain(text) == wanted]
    return np.flatnonzero(table.passages[:-1, 4] == headings[0]).tolist() if headings else []


def opening(body: Body, chars: int) -> list[int]:
    """The first passages that hold `chars` of text, white space, front matter and noise aside."""
    table = body.passage_table
    rows = table.passages
    start = int(rows[0, 0])
    blank = (
        len(body.utf8) - start - len(body.utf8[start:].lstrip())
        if body.utf8[start : start + 64].isspace()
        else 0
    )
    first = max(int(np.searchsorted(rows[:-1, 0], start + blank, "right")) - 1, 0)
    shown = table.shown_before()
    last = int(np.searchsorted(shown[:-1], shown[first] + chars + min(blank, 2000) + 64))
    return list(range(first, max(last, first + 1)))
