"""Packs one batch. Whatever the estimates said, the result is measured as it will be sent."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain

from sheaf import v1
from sheaf.cancellation import checkpoint, with_checkpoints
from sheaf.contract.arguments import MAX_OUTPUT_CHARS, budget_too_small
from sheaf.contract.json_form import json_form
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.text.strings import char_count
from sheaf_assembler.collect.formats import PromptFormat, QuietFormat, StructuredFormat
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.collect.selector import Picker
from sheaf_assembler.evidence import sentence_ranker
from sheaf_assembler.evidence.query_terms import Topic
from sheaf_assembler.evidence.sentences import Unit, units_of
from sheaf_assembler.memory import packet
from sheaf_assembler.memory.facts import findings_of

MAX_REASON_CHARS = 24
_REVISION_CHARS = 26
# Text beside a reserved field may split into tokens differently once the field is filled.
_SEAM_CHARS = 4
# The packet may take a fifth. It is promised less, so that most of a batch is source text.
_PACKET_SHARE = 0.17
_SEARCH_ROUNDS = 8
_BYTES_A_TOKEN = 3.6
_PACKET_CHARS_A_SOURCE = 900


def pack(plan: Plan, gathered: internal.GatherResponse) -> internal.PackedBatch:
    packer = _Packer(plan, gathered)
    if packed := packer.pack():
        return packed
    raise _too_small(plan, gathered, packer)


def _too_small(plan: Plan, gathered: internal.GatherResponse, packer: _Packer) -> SheafError:
    """Finds caps that work by packing with them, since a cap also changes the token's width."""
    given = without(plan.given)
    minimums: dict[str, int] = {}
    for _ in range(_SEARCH_ROUNDS):
        settings = Plan.of(given).settings
        for field, needed in packer.needs().items():
            if 0 < getattr(settings, field) < needed:
                # A little more lets the batches after this one through too, as their numbers grow.
                minimums[field] = needed + (needed // 16 if field != "max_chars_per_doc" else 0)
                setattr(given, field, minimums[field])
        packer = _Packer(Plan.of(given), gathered)
        if packer.pack():
            field = next(iter(minimums))
            return budget_too_small(field, getattr(plan.settings, field), minimums.pop(field), **minimums)
    return SheafError(
        Reason.LIMIT_EXCEEDED, "no cap can hold the next document with this request; shorten the request"
    )


class _Packer:
    def __init__(self, plan: Plan, gathered: internal.GatherResponse) -> None:
        self._plan, self._gathered, self._budget = plan, gathered, plan.budget
        self._sources = list(gathered.sources)
        self._topic = Topic(list(gathered.terms), gathered.phrases)
        self._units = [
            units_of(number, source) for number, source in enumerate(with_checkpoints(self._sources))
        ]
        self._prompt = PromptFormat(self._sources, self._budget)
        self._structured = (QuietFormat if plan.settings.quiet else StructuredFormat)(
            self._sources, self._budget
        )
        self._names = True
        self._measured = ("", 0)

    def pack(self) -> internal.PackedBatch | None:
        picker = self._pick()
        while True:
            picks = picker.picks()
            packed = self._batch(picks)
            # One code unit cannot hold an emoji.
            starved = any(units and not picked for units, picked in zip(self._units, picks, strict=False))
            remaining = self._room(packed.response)
            if remaining >= 0 and not starved:
                break
            if self._names and sum(map(len, picks)) <= 1:
                self._names = False
            elif not picker.take_back():
                return None
        if not (self._plan.shows_prompt or self._plan.settings.quiet):
            self._add_what_fits(packed, remaining)
        return self._finished(packed)

    def needs(self) -> dict[str, int]:
        """The caps that the last attempt would have met."""
        text, reserved = self._measured
        return {
            "max_output_chars": char_count(text) + reserved,
            "max_tokens": self._budget.count(text) + reserved,
            "max_chars_per_doc": 2,
        }

    def _pick(self) -> Picker:
        plan = self._plan
        rivals = self._units if plan.by_path else [list(chain.from_iterable(self._units))]
        for units in rivals:
            if any(unit.excerpt.score for unit in units):
                sentence_ranker.score(units, self._topic)
        envelope = self._batch([]).response
        envelope.batch.processed_docs = envelope.batch.consumed_candidates = len(self._sources)
        envelope.compression.source_chars = sum(source.chars for source in self._sources)
        remaining = self._room(envelope)
        if plan.shows_packet:
            natural = _PACKET_CHARS_A_SOURCE * len(self._sources) / self._budget.likely_chars
            remaining -= min(_PACKET_SHARE, natural)
        costs = self._prompt if plan.shows_prompt else self._structured
        picker = Picker(self._units, costs, self._topic, remaining, plan.settings.max_chars_per_doc)
        if plan.by_path or not (self._units and any(unit.excerpt.score for unit in self._units[0])):
            picker.in_order()
        else:
            picker.best_first()
        return picker

    def _batch(self, picks: list[list[Unit]]) -> internal.PackedBatch:
        """The batch with what cannot be shed, and a stand-in for each field that varies by delivery."""
        plan, gathered = self._plan, self._gathered
        sources = self._sources[: len(picks)]
        cut = [self._is_cut(number, picked) for number, picked in enumerate(picks)]
        packed = internal.PackedBatch(next=gathered.position)
        early = len(picks) < len(self._sources)
        packed.next.cursor = self._sources[len(picks)].cursor if early else gathered.end_cursor
        packed.next.after_id = sources[-1].id if sources and plan.by_path else 0
        response = packed.response
        response.batch.MergeFrom(
            v1.Batch(
                matched_total=gathered.matched_total,
                total_documents=gathered.total_documents,
                start_cursor=gathered.position.cursor,
                processed_docs=len(picks),
                consumed_candidates=packed.next.cursor - gathered.position.cursor,
                has_more=early or gathered.has_more,
                incomplete=gathered.incomplete,
                filter_matches_nothing=gathered.filter_matches_nothing,
            )
        )
        covered = [
            sentence_ranker.coverage(source, picked, self._topic)
            for source, picked in zip(with_checkpoints(sources), picks, strict=True)
        ]
        if plan.shows_packet or plan.writes_note:
            packed.findings.CopyFrom(findings_of(sources, picks, cut, covered, self._topic))
        if plan.settings.quiet:
            response.documents.extend(v1.Document(path=source.path) for source in sources)
            return packed
        response.compression.truncated = any(cut)
        response.compression.source_chars = sum(source.chars for source in sources)
        if plan.shows_prompt:
            response.prompt = self._prompt.render(picks, headings=self._names)
            return packed
        for source, picked, is_cut, share in zip(with_checkpoints(sources), picks, cut, covered, strict=True):
            document = self._structured.render(source, picked, names=self._names)
            document.truncated = is_cut
            document.relevance = sentence_ranker.relevance(share) if plan.topic else v1.RELEVANCE_UNSPECIFIED
            response.documents.append(document)
        if plan.shows_packet:
            response.memory_packet.confidence = packed.findings.confidence
        return packed

    def _is_cut(self, number: int, picked: list[Unit]) -> bool:
        units = self._units[number]
        return bool(units) and not (
            self._sources[number].whole and all(unit.picked for unit in units) and len(picked) == len(units)
        )

    def _room(self, response: v1.CollectContextResponse) -> float:
        """The share of the budget that is left, negative if `response` passes a cap."""
        checkpoint()
        plan, callers = self._plan, self._plan.settings.reserved_chars
        if plan.shows_prompt:
            text, reserved = response.prompt, plan.token_width if callers and response.batch.has_more else 0
        else:
            text, reserved = self._at_its_widest(response)
        self._measured = (text, reserved + callers)
        return 1 - self._budget.share(*self._measured)

    def _at_its_widest(self, response: v1.CollectContextResponse) -> tuple[str, int]:
        """The JSON form with a letter in each field that varies, and how much longer those may get."""
        plan, widest = self._plan, without(response)
        widest.revision, reserved = "a", _REVISION_CHARS + _SEAM_CHARS
        if widest.batch.has_more:
            widest.batch.continuation_token = "a"
            reserved += plan.token_width
        widest.memory_write.status = v1.WRITE_STATUS_NOT_REQUESTED
        if plan.writes_note:
            widest.memory_write.path, widest.memory_write.reason = plan.settings.memory_path, "A"
            reserved += MAX_REASON_CHARS
        if not plan.settings.quiet:
            widest.cache.hit = False
            widest.compression.estimated_tokens = 10 * MAX_OUTPUT_CHARS - 1
        return json_form(widest), reserved

    def _add_what_fits(self, packed: internal.PackedBatch, remaining: float) -> None:
        """The packet, then stats, summaries and backlinks: the reverse of the order in which they are shed."""
        response, plan = packed.response, self._plan

        def attempt(change: Callable[[v1.CollectContextResponse], None]) -> bool:
            nonlocal remaining
            trial, measured = without(response), self._measured
            change(trial)
            if trial != response:
                if (left := self._room(trial)) < 0:
                    self._measured = measured
                    return False
                response.CopyFrom(trial)
                remaining = left
            return True

        if plan.shows_packet:
            entries = packet.batch_entries(plan.topic, packed.findings, response.batch)
            for share in (min(remaining, _PACKET_SHARE), min(remaining, _PACKET_SHARE) / 2):
                fitted = packet.fitted(entries, packed.findings.confidence, self._budget, share)
                if attempt(lambda trial: trial.memory_packet.CopyFrom(fitted)):  # noqa: B023
                    break
        shed_documents = len(response.documents) < len(self._sources)
        if not shed_documents and remaining * self._budget.likely_chars > 30 * len(response.documents):
            all(attempt(change) for change in (self._add_stats, self._add_summaries, self._add_backlinks))

    def _add_stats(self, response: v1.CollectContextResponse) -> None:
        for document, source in zip(response.documents, self._sources, strict=False):
            document.stats.CopyFrom(v1.DocumentStats(chars=source.chars, words=source.words))

    def _add_summaries(self, response: v1.CollectContextResponse) -> None:
        shown = " ".join(
            " ".join(p.text.split()) for document in response.documents for p in document.passages
        )
        for document, source in zip(response.documents, self._sources, strict=False):
            if source.summary.removesuffix("…") not in shown:
                document.summary = source.summary
                shown += source.summary

    def _add_backlinks(self, response: v1.CollectContextResponse) -> None:
        for document, source in zip(response.documents, self._sources, strict=False):
            document.backlinks.extend(source.backlinks)

    def _tokens(self) -> int:
        text, reserved = self._measured
        if self._plan.shows_prompt:
            return self._budget.count(text)
        if self._budget.tokens:
            return self._budget.count(text) + reserved
        # Nobody asked for tokens, and counting them would take a tenth of the batch's time.
        return round((len(text.encode()) + reserved) / _BYTES_A_TOKEN)

    def _finished(self, packed: internal.PackedBatch) -> internal.PackedBatch:
        packed.response.revision = self._gathered.revision
        packed.budget_used = self._budget.share(*self._measured)
        if not self._plan.settings.quiet:
            packed.response.compression.estimated_tokens = self._tokens()
        if not self._plan.writes_note:
            packed.ClearField("findings")
        return packed
