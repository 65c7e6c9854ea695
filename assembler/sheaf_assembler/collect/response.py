"""Builds a batch's reply from the picked sentences, and measures it as it will be sent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sheaf import v1
from sheaf.cancellation import checkpoint, with_checkpoints
from sheaf.contract.arguments import MAX_OUTPUT_CHARS
from sheaf.contract.batch_notes import corrections_note
from sheaf.contract.json_form import json_form
from sheaf.contract.memory_note import MAX_REASON_CHARS
from sheaf.contract.messages import without
from sheaf.internal.v1 import GatherResponse, PackedBatch
from sheaf.text.strings import char_count
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.collect.formats import PromptFormat, QuietFormat, StructuredFormat
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.evidence.confidence import confidence, confidence_stages
from sheaf_assembler.evidence.context import Context
from sheaf_assembler.evidence.coverage import relevance
from sheaf_assembler.memory import packet
from sheaf_assembler.memory.facts import Picked, findings_of

Response = v1.CollectContextResponse

_REVISION_CHARS = 26
# Text beside a reserved field may split into tokens differently once the field is filled.
_SEAM_CHARS = 4
# The contract lets the packet take a fifth. It gets less, so that most of a batch is source text.
_PACKET_SHARE = 0.17
# Under a tight cap the packet gives way, until the documents have this share.
_LEAST_FOR_DOCUMENTS = 0.6
_PACKET_CHARS_A_DOCUMENT = 900
_STATS_CHARS = 30
_BYTES_A_TOKEN = 3.6


class Size(NamedTuple):
    # The text that the caps apply to, and how many ASCII characters may yet be added to it.
    text: str
    reserved: int
    # Of the tightest cap.
    share: float

    @property
    def chars(self) -> int:
        return char_count(self.text) + self.reserved

    def tokens(self, budget: Budget) -> int:
        return budget.count(self.text) + self.reserved


def measure(plan: Plan, response: Response) -> Size:
    """An upper bound: fields that differ between deliveries of a cached batch count at their widest."""
    checkpoint()
    reserved, has_token = plan.settings.reserved_chars, response.batch.has_more
    if plan.shows_prompt:
        text = response.prompt
        if reserved:  # such a caller puts the corrections and the token in its text
            text += corrections_note(response.batch) + f" {plan.token.stand_in}" * has_token
            reserved += plan.token.reserved * has_token
        return Size(text, reserved, plan.budget.share(text, reserved))
    widest = without(response)
    widest.revision = "a"
    reserved += _REVISION_CHARS + _SEAM_CHARS
    if has_token:
        widest.batch.continuation_token = plan.token.stand_in
        reserved += plan.token.reserved
    widest.memory_write.status = v1.WRITE_STATUS_NOT_REQUESTED
    if plan.writes_note:
        widest.memory_write.path, widest.memory_write.reason = plan.settings.memory_path, "A"
        reserved += MAX_REASON_CHARS
    if not plan.settings.quiet:
        widest.cache.hit = False
        widest.compression.estimated_tokens = 10 * MAX_OUTPUT_CHARS - 1
    text = json_form(widest)
    return Size(text, reserved, plan.budget.share(text, reserved))


class ResponseBuilder:
    def __init__(
        self, plan: Plan, gathered: GatherResponse, context: Context, scores: Sequence[float]
    ) -> None:
        self._plan, self._gathered, self._sentences, self._scores = plan, gathered, context.sentences, scores
        self._documents = context.sentences.documents
        kind = PromptFormat if plan.shows_prompt else QuietFormat if plan.settings.quiet else StructuredFormat
        self.format: PromptFormat | StructuredFormat = kind(context, plan.budget)

    def evidence_share(self) -> float:
        """The share of the budget that an empty reply and the memory packet leave."""
        plan, empty = self._plan, self.required_parts([], headings=True).response
        empty.batch.processed_docs = empty.batch.consumed_candidates = len(self._documents)
        empty.batch.confidence = empty.memory_packet.confidence = 0.55
        empty.compression.source_chars = sum(document.chars for document in self._documents)
        packet_share = _PACKET_CHARS_A_DOCUMENT * len(self._documents) / plan.budget.likely_chars
        spare = 1 - measure(plan, empty).share
        return (
            spare - max(min(_PACKET_SHARE, packet_share, spare - _LEAST_FOR_DOCUMENTS), 0) * plan.shows_packet
        )

    def required_parts(self, picks: list[list[int]], *, headings: bool) -> PackedBatch:
        """All that cannot be left out of a batch with these picks."""
        plan, packed = self._plan, self._positioned(len(picks))
        response, picked = packed.response, self._described(picks)
        if plan.shows_packet or plan.writes_note:
            packed.findings.CopyFrom(findings_of(picked, self._sentences, self._scores))
        response.batch.confidence = packed.findings.confidence = round(self._confidence(picked), 2)
        if headings:
            response.batch.corrections.extend(self._gathered.corrections)
        if plan.settings.quiet:
            response.documents.extend(v1.Document(path=each.document.path) for each in picked)
            return packed
        response.compression.truncated = any(each.is_cut for each in picked)
        response.compression.source_chars = sum(each.document.chars for each in picked)
        if isinstance(self.format, PromptFormat):
            response.prompt = self.format.render(picks, headings=headings)
            return packed
        for each in with_checkpoints(picked):
            document = self.format.render(each.document, each.rows, headings=headings)
            document.truncated = each.is_cut
            if plan.topic:
                document.relevance = relevance(self._sentences, each.rows)
            response.documents.append(document)
        if plan.shows_packet:
            response.memory_packet.confidence = packed.findings.confidence
        return packed

    def withheld(self, confidence: float) -> PackedBatch:
        """An empty batch that ends the walk, in place of one with that confidence."""
        packed = self.required_parts([], headings=True)
        response = packed.response
        response.batch.confidence, response.batch.has_more = confidence, False
        if self._plan.shows_packet:
            response.memory_packet.confidence = packed.findings.confidence = confidence
        if measure(self._plan, response).share > 1:
            del response.batch.corrections[:]
        return self.finished(packed, measure(self._plan, response))

    def finished(self, packed: PackedBatch, size: Size) -> PackedBatch:
        """Adds the optional fields that fit, to a batch of that size."""
        plan = self._plan
        if not (plan.shows_prompt or plan.settings.quiet):
            size = self._add_optional(packed, size)
        packed.response.revision, packed.budget_used = self._gathered.revision, size.share
        if not plan.settings.quiet:
            packed.response.compression.estimated_tokens = self._estimated_tokens(packed.response, size)
        if not plan.writes_note:
            packed.ClearField("findings")
        return packed

    def _positioned(self, count: int) -> PackedBatch:
        """An empty batch that stands for the first `count` documents."""
        gathered, documents = self._gathered, self._documents
        packed, ends_early = PackedBatch(next=gathered.position), count < len(documents)
        packed.next.cursor = documents[count].cursor if ends_early else gathered.end_cursor
        packed.next.after_id = documents[count - 1].id if count and self._plan.by_path else 0
        packed.response.batch.MergeFrom(
            v1.Batch(
                matched_total=gathered.matched_total,
                total_documents=gathered.total_documents,
                start_cursor=gathered.position.cursor,
                processed_docs=count,
                consumed_candidates=packed.next.cursor - gathered.position.cursor,
                has_more=ends_early or gathered.has_more,
                incomplete=gathered.incomplete,
                filter_matches_nothing=gathered.filter_matches_nothing,
                retrieval=gathered.retrieval,
            )
        )
        return packed

    def _described(self, picks: list[list[int]]) -> list[Picked]:
        sentences, described = self._sentences, []
        for document, rows, every in zip(
            with_checkpoints(self._documents), picks, sentences.rows, strict=False
        ):
            is_whole = (
                document.whole and len(rows) == len(every) and not any(map(sentences.is_fragment, rows))
            )
            described.append(Picked(document, rows, bool(every) and not is_whole))
        return described

    def _confidence(self, picked: list[Picked]) -> float:
        if not picked:
            return 0.0
        if self._sentences.query:
            return confidence(
                confidence_stages(self._sentences, self._scores, [each.rows for each in picked])
            )
        # With no question to answer, what counts is how much of the documents was read.
        read = [
            sum(len(self._sentences.text[row]) for row in each.rows) / max(each.document.chars, 1)
            for each in picked
        ]
        return sum(
            min(share, 1) if each.is_cut else 1 for share, each in zip(read, picked, strict=True)
        ) / len(read)

    def _add_optional(self, packed: PackedBatch, size: Size) -> Size:
        """The packet, then stats, summaries and backlinks, for as long as each fits."""
        plan, response = self._plan, packed.response

        if plan.shows_packet:
            entries = packet.batch_entries(plan.topic, packed.findings, response.batch)
            share = min(1 - size.share, _PACKET_SHARE)
            for allowed in (share, share / 2):
                fitted = packet.fitted(entries, packed.findings.confidence, plan.budget, allowed)
                # No string can hold the field's name, since JSON escapes its quotation marks.
                text = size.text.replace(_packet_field(response.memory_packet), _packet_field(fitted))
                if (larger := Size(text, size.reserved, plan.budget.share(text, size.reserved))).share <= 1:
                    response.memory_packet.CopyFrom(fitted)
                    size = larger
                    break
        # A budget that turned documents away has nothing to spare.
        spare_chars = (1 - size.share) * plan.budget.likely_chars
        if len(response.documents) == len(self._documents) and spare_chars > _STATS_CHARS * len(
            self._documents
        ):
            for change in (self._add_stats, self._add_summaries, self._add_backlinks):
                change(trial := without(response))
                if trial != response:
                    if (larger := measure(plan, trial)).share > 1:
                        break
                    response.CopyFrom(trial)
                    size = larger
        return size

    def _add_stats(self, response: Response) -> None:
        for document, given in zip(response.documents, self._documents, strict=True):
            document.stats.CopyFrom(v1.DocumentStats(chars=given.chars, words=given.words))

    def _add_summaries(self, response: Response) -> None:
        shown = " ".join(
            " ".join(p.text.split()) for document in response.documents for p in document.passages
        )
        for document, given in zip(response.documents, self._documents, strict=True):
            if given.summary.removesuffix("…") not in shown:
                document.summary = given.summary
                shown += given.summary

    def _add_backlinks(self, response: Response) -> None:
        for document, given in zip(response.documents, self._documents, strict=True):
            document.backlinks.extend(given.backlinks)

    def _estimated_tokens(self, response: Response, size: Size) -> int:
        budget = self._plan.budget
        if self._plan.shows_prompt:
            return budget.count(response.prompt)
        if budget.tokens:
            return size.tokens(budget)
        # Nobody asked for tokens, and counting them would take a tenth of the batch's time.
        return round((len(size.text.encode()) + size.reserved) / _BYTES_A_TOKEN)


def _packet_field(memory_packet: v1.MemoryPacket) -> str:
    return f'"memory_packet":{json_form(memory_packet)}'
