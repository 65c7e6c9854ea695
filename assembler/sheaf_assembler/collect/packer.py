"""Packs one batch: turns what the indexer gathered into a reply that holds its caps.

The steps run one way: split the passages into sentences, score them, select, and build the reply. Tokens do not add
up across a seam, so the selector's costs are only estimates. The packer therefore measures the reply as it will be
sent, and undoes picks until it fits. What is left of the budget then goes to the optional fields.

The invariant is that a reply never passes a cap, whatever the estimates said, and holds at least one document if
there is any. Where both cannot hold, the error names caps that have been tried and work.
"""

from __future__ import annotations

from typing import NamedTuple

from sheaf.contract.arguments import budget_too_small
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import GatherResponse, PackedBatch
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.collect.response import ResponseBuilder, Size, measure
from sheaf_assembler.collect.selector import Selector
from sheaf_assembler.evidence.context import Context
from sheaf_assembler.evidence.query_terms import QueryTerms
from sheaf_assembler.evidence.sentence_ranker import score_sentences
from sheaf_assembler.evidence.sentences import Meaning, Sentences

_SEARCH_ROUNDS = 8


class Packing(NamedTuple):
    """A batch, and how it came about."""

    batch: PackedBatch
    sentences: Sentences
    scores: list[float]
    picks: list[list[int]]


def pack(plan: Plan, gathered: GatherResponse) -> Packing:
    packing = _attempt(plan, gathered)
    if isinstance(packing, Size):
        raise _too_small(plan, gathered, packing)
    return packing


def competing_rows(plan: Plan, sentences: Sentences) -> list[range]:
    """In path order each document gets its own share, so its sentences compete only with each other."""
    return sentences.rows if plan.by_path else [range(sum(map(len, sentences.rows)))]


def sentences_of(plan: Plan, gathered: GatherResponse) -> Sentences:
    query = QueryTerms(list(gathered.terms), gathered.phrases, plan.topic)
    return Sentences(list(gathered.documents), query, Meaning(gathered.trust, gathered.best_similarity))


def _attempt(plan: Plan, gathered: GatherResponse) -> Packing | Size:
    """The batch, or else the size of the smallest reply, which did not fit."""
    sentences = sentences_of(plan, gathered)
    scores, context = score_sentences(sentences, competing_rows(plan, sentences)), Context(sentences)
    builder = ResponseBuilder(plan, gathered, context, scores)

    selector = Selector(
        context, scores, builder.format, builder.evidence_share(), plan.settings.max_chars_per_doc
    )
    if not plan.by_path and any(sentences.excerpt[row].score for rows in sentences.rows[:1] for row in rows):
        selector.best_first()
    else:
        selector.in_order()

    headings = True
    while True:
        picks = selector.picks()
        packed = builder.required_parts(picks, headings=headings)
        size = measure(plan, packed.response)
        # A document with text may have no pick: one code unit cannot hold an emoji.
        if size.share <= 1 and all(
            picked or not rows for picked, rows in zip(picks, sentences.rows, strict=False)
        ):
            break
        if headings and selector.is_down_to_one:
            headings = False
        elif not selector.take_back(size.share - 1):
            return size
    confidence = packed.response.batch.confidence
    is_withheld = confidence < plan.settings.min_confidence and not gathered.position.cursor
    batch = builder.withheld(confidence) if is_withheld else builder.finished(packed, size)
    return Packing(batch, sentences, scores, picks)


def _too_small(plan: Plan, gathered: GatherResponse, smallest: Size) -> SheafError:
    """Finds caps that work by packing with them, since a cap also changes the token's width."""
    given, tried = without(plan.given), plan
    minimums: dict[str, int] = {}
    for _ in range(_SEARCH_ROUNDS):
        needs = {
            "max_output_chars": smallest.chars,
            "max_tokens": smallest.tokens(tried.budget),
            "max_chars_per_doc": 2,
        }
        for field, needed in needs.items():
            if 0 < getattr(tried.settings, field) < needed:
                # A little more lets the following batches through too, as their numbers grow.
                minimums[field] = needed + needed // 16
                setattr(given, field, minimums[field])
        tried = Plan.of(given)
        if not isinstance(result := _attempt(tried, gathered), Size):
            field = next(iter(minimums))
            return budget_too_small(field, getattr(plan.settings, field), minimums.pop(field), **minimums)
        smallest = result
    return SheafError(
        Reason.LIMIT_EXCEEDED, "no cap can hold the next document with this request; shorten the request"
    )
