"""`sheaf collect` and `sheaf memory`."""

from __future__ import annotations

from functools import partial

from sheaf import v1
from sheaf.contract.batch_notes import corrections_note, is_withheld
from sheaf.contract.enums import enum_word
from sheaf.contract.file_formats import page_and_place
from sheaf_app.cli import options
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import BOLD, DIM, Highlighter, one_line, remark, say, say_highlighted

_FOUND = {v1.RETRIEVAL_HYBRID: ", by words and meaning", v1.RETRIEVAL_RERANKED: ", reranked"}


def register(commands: Registry) -> None:
    parser = commands.add(
        "collect", "Collect cited evidence on a topic, inside a budget.", _collect, reads=True
    )
    parser.add_argument("--all-batches", action="store_true", help="Print every batch, not only the first.")
    parser.add_argument(
        "--explain",
        action="store_true",
        help="Also print the query's terms, each passage's factors, and the best that missed.",
    )
    options.add_fields(parser, v1.CollectContextRequest, "topic")

    parser = commands.add("memory", "Load what a walk remembered.", _memory, reads=True)
    options.add_fields(parser, v1.LoadMemoryRequest, "memory_path")


def _collect(context: Context) -> None:
    request = context.request(v1.CollectContextRequest)
    request.max_batches = request.max_batches or (0 if context.arguments.all_batches else 1)
    assembler = context.services.assembler
    batch = v1.Batch()
    for reply in assembler.stream(request, v1.CollectContextResponse):
        if context.folder and reply.memory_write.path:
            from sheaf_app.folder.note_copy import copy_note

            copy_note(assembler, context.collection, context.folder, reply.memory_write)
        context.show(reply, partial(_show_batch, request))
        if context.arguments.explain:
            _explain(context, request, batch.continuation_token or request.continuation_token)
        batch = reply.batch
    if batch.has_more and not context.arguments.json:
        remark(f"For the next batch, add: --token {batch.continuation_token}", DIM)


def _explain(context: Context, request: v1.CollectContextRequest, token: str) -> None:
    from sheaf.internal.v1 import ExplainRequest, ExplainResponse
    from sheaf_app.cli.explanation import show_explanation

    asked = ExplainRequest(collection=request.collection, request=request)
    asked.request.continuation_token = token
    context.show(context.services.assembler.call(asked, ExplainResponse), show_explanation)


def _show_batch(request: v1.CollectContextRequest, reply: v1.CollectContextResponse) -> None:
    batch, written = reply.batch, reply.memory_write

    def matches_in(text: str) -> list[tuple[int, int]]:
        from sheaf_app.cli.highlight import matches_of

        return matches_of(" ".join([request.topic, *(each.corrected for each in batch.corrections)]), text)

    if reply.prompt:
        say_highlighted(reply.prompt + ("\n" if batch.has_more else ""), matches_in)
    for document in reply.documents:
        _show_document(document, matches_in)
    if batch.corrections:
        remark(one_line(corrections_note(batch).strip()))
    if batch.filter_matches_nothing:
        remark(f"The filter matches none of the {batch.total_documents:,} documents.")
    elif is_withheld(request, batch):
        remark(
            f"Nothing is sure enough: confidence {batch.confidence:.2f} is under {request.min_confidence:g}."
        )
    elif not batch.processed_docs:
        remark(
            f"Nothing {'more ' if batch.start_cursor else ''}matches among {batch.total_documents:,} documents."
        )
    else:
        first, last = batch.start_cursor + 1, batch.start_cursor + batch.consumed_candidates
        confidence = f" Confidence {batch.confidence:.2f}." if batch.HasField("confidence") else ""
        found = _FOUND.get(batch.retrieval, "")
        remark(f"Documents {first:,} to {last:,} of {batch.matched_total:,}{found}.{confidence}", DIM)
    if batch.incomplete and not batch.has_more:
        remark("A ranking holds 10,000 documents; --order path reaches the rest.")
    if written.status == v1.WRITE_STATUS_FAILED:
        remark(one_line(f"The memory note {written.path} was not written: {written.reason}"))
    elif written.path:
        remark(one_line(f"Remembered in {written.path}"), DIM)


def _show_document(document: v1.Document, matches_in: Highlighter) -> None:
    relevance = f"  ({enum_word(v1.Relevance, document.relevance)} relevance)" if document.relevance else ""
    say(one_line(f"{document.path}  {document.title}{relevance}".rstrip()), BOLD)
    for passage in document.passages:
        one = passage.start_line == passage.end_line
        lines = f"line {passage.start_line}" if one else f"lines {passage.start_line}-{passage.end_line}"
        trail = " > ".join(filter(None, [passage.section, passage.heading])) + " (… more)" * passage.partial
        place = page_and_place(document.path, passage.page, trail.strip())
        say(one_line(f"  {lines}  {place}".rstrip()), DIM)
        say_highlighted("\n".join(f"    {line}".rstrip() for line in passage.text.splitlines()), matches_in)
    if document.doc_hash:
        say()


def _memory(context: Context) -> None:
    context.ask(context.request(v1.LoadMemoryRequest), v1.LoadMemoryResponse, _show_memory)


def _show_memory(reply: v1.LoadMemoryResponse) -> None:
    packet = reply.memory_packet
    if not reply.found:
        return say("There is no such memory note. `sheaf collect --memory-mode both` writes one.")
    if reply.note:
        return say(reply.note, end="")
    say(one_line(packet.topic_summary or f"{reply.documents_count:,} documents read: {reply.topic}"), BOLD)
    sections = {
        "Key facts": [
            f"{'(source changed) ' * bool(fact.freshness)}{' '.join(fact.text.split())} ({fact.path}:{fact.line})"
            for fact in packet.key_facts
        ],
        "Sources": [f"{ref.path} ({enum_word(v1.Freshness, ref.freshness)})" for ref in packet.source_refs],
        "What they add": list(packet.experience_bullets),
        "Open questions": list(packet.open_questions),
    }
    for heading, items in sections.items():
        if items:
            say(f"\n{heading}", BOLD)
            say("\n".join(f"  - {one_line(item)}" for item in items))
    return say(f"\nConfidence {packet.confidence:.2f}") if packet.HasField("confidence") else None
