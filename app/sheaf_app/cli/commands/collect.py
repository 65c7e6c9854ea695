"""`sheaf collect` and `sheaf memory`."""

from __future__ import annotations

from sheaf import v1
from sheaf.contract.enums import enum_word
from sheaf_app.cli import options
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import BOLD, DIM, one_line, remark, say


def register(commands: Registry) -> None:
    parser = commands.add(
        "collect", "Collect cited evidence on a topic, inside a budget.", _collect, reads=True
    )
    parser.add_argument("--all-batches", action="store_true", help="Print every batch, not only the first.")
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
        context.show(reply, _show_batch)
        batch = reply.batch
    if batch.has_more and not context.arguments.json:
        remark(f"For the next batch, add: --token {batch.continuation_token}", DIM)


def _show_batch(reply: v1.CollectContextResponse) -> None:
    if reply.prompt:
        say(reply.prompt + ("\n" if reply.batch.has_more else ""))
    for document in reply.documents:
        _show_document(document)
    batch, written = reply.batch, reply.memory_write
    if batch.filter_matches_nothing:
        remark(f"The filter matches none of the {batch.total_documents:,} documents.")
    elif not batch.processed_docs:
        remark(
            f"Nothing {'more ' if batch.start_cursor else ''}matches among {batch.total_documents:,} documents."
        )
    else:
        first, last = batch.start_cursor + 1, batch.start_cursor + batch.consumed_candidates
        packet = reply.memory_packet
        confidence = f" Confidence {packet.confidence:.2f}." if packet.HasField("confidence") else ""
        remark(f"Documents {first:,} to {last:,} of {batch.matched_total:,}.{confidence}", DIM)
    if batch.incomplete and not batch.has_more:
        remark("A ranking holds 10,000 documents; --order path reaches the rest.")
    if written.status == v1.WRITE_STATUS_FAILED:
        remark(one_line(f"The memory note {written.path} was not written: {written.reason}"))
    elif written.path:
        remark(one_line(f"Remembered in {written.path}"), DIM)


def _show_document(document: v1.Document) -> None:
    relevance = f"  ({enum_word(v1.Relevance, document.relevance)} relevance)" if document.relevance else ""
    say(one_line(f"{document.path}  {document.title}{relevance}".rstrip()), BOLD)
    for passage in document.passages:
        one = passage.start_line == passage.end_line
        lines = f"line {passage.start_line}" if one else f"lines {passage.start_line}-{passage.end_line}"
        say(one_line(f"  {lines}  {passage.heading}".rstrip()), DIM)
        say("\n".join(f"    {line}".rstrip() for line in passage.text.splitlines()))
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
