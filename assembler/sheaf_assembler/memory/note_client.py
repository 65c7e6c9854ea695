"""Writes and loads memory notes through the indexer."""

from __future__ import annotations

import time

from sheaf import v1
from sheaf.contract import memory_note
from sheaf.contract.arguments import MAX_OUTPUT_CHARS, MAX_REPLY_BYTES, budget_too_small, checked_path, size
from sheaf.contract.json_form import json_form
from sheaf.contract.memory_note.note import Note
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf.text.strings import char_count, counted, shortened, to_json
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.memory import packet

_ATTEMPTS = 20
_STALE_REFS_FIRST = 10


def remember(
    indexer: Channel, request: v1.CollectContextRequest, walk: int, packed: internal.PackedBatch
) -> tuple[int, v1.MemoryWrite]:
    """Adds a batch to the note. `walk` is 0 for a walk's first batch, and is returned as it then stands."""
    written = v1.MemoryWrite(status=v1.WRITE_STATUS_WRITTEN, path=request.memory_path)
    started = walk or time.time_ns() // 1000
    try:
        started = _store(indexer, request, started, packed, first=not walk)
    except SheafError as error:
        written.status, written.reason = v1.WRITE_STATUS_FAILED, error.reason[: memory_note.MAX_REASON_CHARS]
    return started, written


def _store(
    indexer: Channel,
    request: v1.CollectContextRequest,
    walk: int,
    packed: internal.PackedBatch,
    *,
    first: bool,
) -> int:
    if first and not packed.findings.sources:
        raise SheafError(Reason.NOTHING_FOUND, "a walk that found nothing leaves the note as it is")
    collection, path = request.collection, request.memory_path
    for _ in range(_ATTEMPTS):
        stored = indexer.call(
            internal.GetNoteRequest(collection=collection, path=path), internal.GetNoteResponse
        )
        note = Note.from_text(stored.text) if stored.version else Note(0, "")
        # A walk that has delivered nothing yet is the newest, whatever the clocks say.
        walk = max(walk, note.walk + 1) if first else walk
        if note.walk > walk:
            raise SheafError(Reason.SUPERSEDED, "a newer walk owns the note")
        if note.walk < walk:
            note = Note(walk, request.topic.strip())
        note.absorb(packed.findings, packed.response.batch)
        put = internal.PutNoteRequest(
            collection=collection, path=path, text=note.to_text(), version=stored.version
        )
        for finding in note.sources:
            put.sources.add(path=finding.source.path, doc_hash=finding.source.doc_hash)
        if put.text == stored.text or indexer.call(put, internal.PutNoteResponse).stored:
            return walk
    raise SheafError(Reason.UNAVAILABLE, "too many walks are writing the note at once")


def load(indexer: Channel, request: v1.LoadMemoryRequest) -> v1.LoadMemoryResponse:
    cap = size("max_output_chars", request.max_output_chars, 5200, MAX_OUTPUT_CHARS)
    path = checked_path(request.memory_path or memory_note.DEFAULT_PATH, "memory_path")
    get = internal.GetNoteRequest(collection=request.collection, path=path, with_sources=True)
    stored = indexer.call(get, internal.GetNoteResponse)
    reply = v1.LoadMemoryResponse(revision=stored.revision, found=bool(stored.version))
    note = Note.from_text(stored.text) if stored.version else None
    text = stored.text if request.include_note else ""
    budget = Budget(cap, bytes=MAX_REPLY_BYTES - len(to_json({"note": text}).encode()))
    if note:
        reply.topic, reply.documents_count = note.topic, note.documents_count
        if budget.share(to_json(note.topic)) > 0.3:
            reply.topic = shortened(note.topic, 80)
        if not request.quiet:
            reply.memory_packet.confidence = note.confidence
    if not budget.fits(least := json_form(reply)):
        raise budget_too_small("max_output_chars", cap, char_count(least) + 8)
    if note and not request.quiet:
        entries = _checked_entries(note, dict(stored.source_hashes))
        share = 1 - budget.share(least) + budget.share(json_form(reply.memory_packet))
        reply.memory_packet.CopyFrom(packet.fitted(entries, note.confidence, budget, share))
    reply.note = text
    return reply


def _checked_entries(note: Note, hashes: dict[str, bytes]) -> list[packet.Entry]:
    note.mark_stale(hashes)
    stale = [finding for finding in note.sources if finding.source.freshness != v1.FRESHNESS_FRESH]
    warning = [f"{counted(len(stale), 'source')} changed or went since"] if stale else []
    # A reader most needs to hear of the sources that no longer hold.
    first = {finding.source.path for finding in stale[:_STALE_REFS_FIRST]}
    ordered = sorted(note.sources, key=lambda finding: finding.source.path not in first)
    return packet.entries(note.summary, [*warning, *note.gaps], ordered)
