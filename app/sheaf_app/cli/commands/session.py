"""`sheaf session …` and `sheaf retrieve`."""

from __future__ import annotations

import sys
from pathlib import Path

from sheaf import v1
from sheaf.batches import batched_by_size
from sheaf.contract.enums import enum_word
from sheaf.contract.events import searchable_text
from sheaf.contract.json_form import json_form
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import counted, shortened
from sheaf_app.cli import options
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import BOLD, DIM, minute_of, one_line, remark, say, say_next_page

_BAR_CELLS = 40


def register(commands: Registry) -> None:
    commands.add_call(
        "retrieve", "Rank documents, events, memory notes and facts.", "Retrieve", _show_candidates, "query"
    )
    group = commands.group("session", "Keep a conversation, and build prompts from it.")
    parser = group.add("append", "Append one event.", _append, reads=True)
    options.add_fields(parser, v1.AppendEventsRequest, "session_id", leave_out=["events"])
    options.add_fields(
        parser,
        v1.Event,
        "content",
        leave_out=["sequence", "tool_calls", "truncated", "forgotten", "provider_json"],
    )
    parser = group.add("import", "Append a list of messages, or an agent's transcript.", _import, reads=True)
    options.add_fields(parser, v1.AppendEventsRequest, "session_id", leave_out=["events"])
    parser.add_argument("file", metavar="FILE", help="JSON or JSON Lines; - for standard input.")
    group.add_call("events", "List events.", "ListEvents", _show_events, "session_id")
    group.add_call("read", "Read one event.", "ReadEvent", _show_event, "session_id", "sequence")
    group.add_call(
        "prompt", "Build a prompt inside a token budget.", "BuildPrompt", _show_prompt, "session_id"
    )
    group.add_call(
        "describe",
        "Draw how a prompt spends its budget.",
        "DescribeContext",
        _show_description,
        "session_id",
    )
    group.add_call("compact", "Summarise now.", "CompactSession", _show_compaction, "session_id")
    group.add_call("list", "List sessions.", "ListSessions", _show_sessions)
    group.add_call("get", "Show settings and stats.", "GetSession", _show_session, "session_id")
    group.add_call("update", "Change settings.", "UpdateSession", _show_settings, "session_id")
    group.add_call(
        "forget",
        "Erase events, and the facts that cite them.",
        "ForgetEvents",
        _show_forgotten,
        "session_id",
        "sequences",
    )
    group.add_call("delete", "Delete a session.", "DeleteSession", lambda _: say("Deleted."), "session_id")


def _append(context: Context) -> None:
    request, event = context.request(v1.AppendEventsRequest), context.request(v1.Event)
    event.role = event.role or "user"
    if event.content == "-":
        from sheaf.text.encoding import decode

        event.content = decode(sys.stdin.buffer.read()).text
    elif context.arguments.content is None and context.arguments.bare_content is None and not event.raw_json:
        raise SheafError(
            Reason.INVALID_ARGUMENT, "give the event's content, or - to read it from standard input"
        )
    request.events.append(event)
    context.ask(request, v1.AppendEventsResponse, _show_appended)


def _show_appended(reply: v1.AppendEventsResponse) -> None:
    say(
        f"Appended event {reply.sequences[0]}."
        if reply.sequences[0]
        else "Not appended: this event was forgotten."
    )


def _import(context: Context) -> None:
    from sheaf_app.cli.transcripts import read_transcript

    name = context.arguments.file
    try:
        events, skipped = read_transcript(sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes())
    except OSError as error:
        raise SheafError(Reason.UNREADABLE, f"cannot read {name}: {error.strerror}") from None
    total = v1.AppendEventsResponse()
    for batch in batched_by_size(events):
        request = context.request(v1.AppendEventsRequest)
        request.events.extend(batch)
        total.MergeFrom(context.services.assembler.call(request, v1.AppendEventsResponse))
    context.show(total, _show_imported)
    if skipped and not context.arguments.json:
        remark(f"Passed over: {counted(skipped, 'record')} that the agent wrote for itself or its subagents.")


def _show_imported(reply: v1.AppendEventsResponse) -> None:
    held = sum(map(bool, reply.sequences))
    say(f"The session holds the file's {counted(held, 'event')}.")
    if forgotten := len(reply.sequences) - held:
        remark(
            f"Left out: {counted(forgotten, 'event')} forgotten earlier. Another session's name takes them all."
        )


def _show_forgotten(reply: v1.ForgetEventsResponse) -> None:
    say(f"Forgot {counted(reply.forgotten_events, 'event')} and {counted(reply.deleted_facts, 'fact')}.")


def _show_candidates(reply: v1.RetrieveResponse) -> None:
    for candidate in reply.candidates:
        line = candidate.reread.read_document.start_line
        where = f"{candidate.session_id} #{candidate.sequence}" if candidate.sequence else candidate.path
        if candidate.HasField("create_time"):
            where = f"{where or candidate.key} {minute_of(candidate.create_time)} {candidate.role}".rstrip()
        source = enum_word(v1.Source, candidate.source)
        say(one_line(f"{where}{f':{line}' if line else ''}  ({source}, {candidate.score:.2f})"), BOLD)
        say(one_line(f"    {shortened(candidate.snippet, 1000)}"))
    if not reply.candidates:
        remark("Nothing matches.")


def _show_events(reply: v1.ListEventsResponse) -> None:
    for event in reply.events:
        time, mark = (
            minute_of(event.create_time),
            " (cut)" * event.truncated + " (forgotten)" * event.forgotten,
        )
        say(
            one_line(f"#{event.sequence} {time} {event.role} {event.name}".rstrip() + mark),
            BOLD,
        )
        say("\n".join(f"    {line}" for line in searchable_text(event).splitlines()))
    say_next_page(reply.page.next_cursor)


def _show_event(reply: v1.ReadEventResponse) -> None:
    if reply.forgotten:
        remark("This event was forgotten.")
    say(reply.content, end="" if reply.next_cursor or not sys.stdout.isatty() else "\n")
    say_next_page(reply.next_cursor)


def _show_prompt(reply: v1.BuildPromptResponse) -> None:
    say(reply.prompt, end="")
    remark(f"{reply.token_count:,} tokens. {_pressure_line(reply.pressure)}", DIM)


def _pressure_line(pressure: v1.Pressure) -> str:
    reasons = f" ({', '.join(pressure.reasons)})" if pressure.reasons else ""
    events = f"{counted(pressure.included_events, 'event')} shown, {pressure.dropped_events:,} not"
    if pressure.included_facts or pressure.dropped_facts:
        events += f"; {counted(pressure.included_facts, 'fact')} shown, {pressure.dropped_facts:,} not"
    return f"Pressure {enum_word(v1.PressureLevel, pressure.level)}{reasons}: {events}."


def _show_description(reply: v1.DescribeContextResponse) -> None:
    say(f"{reply.stats.view_tokens:,} of {reply.max_tokens:,} tokens", BOLD)
    rows = [(section.name, section.tokens, "█") for section in reply.sections]
    for name, tokens, cell in [*rows, ("free", reply.max_tokens - reply.stats.view_tokens, "░")]:
        bar = cell * -(-tokens * _BAR_CELLS // reply.max_tokens)
        say(f"  {name:<10} {tokens:>7,}  {bar}".rstrip())
    say(_pressure_line(reply.pressure))
    for summary in reply.summaries:
        level = enum_word(v1.SummaryLevel, summary.level)
        say(
            one_line(
                f"  {level} #{summary.first_sequence}-{summary.last_sequence}: {', '.join(summary.key_topics)}"
            )
        )
    for call in reply.pressure.recommended_calls:
        say(one_line(f"Next: {json_form(call)}"), DIM)


def _stats_line(stats: v1.SessionStats) -> str:
    sizes = f"{stats.source_tokens:,} tokens, {stats.view_tokens:,} in its view"
    counts = f"{counted(stats.total_events, 'event')}, {counted(stats.total_turns, 'turn')}"
    return f"{counts}, {sizes}; summaries: {stats.total_summaries}"


def _show_compaction(reply: v1.CompactSessionResponse) -> None:
    say(f"Before: {_stats_line(reply.before)}\nAfter:  {_stats_line(reply.after)}")


def _show_sessions(reply: v1.ListSessionsResponse) -> None:
    for session in reply.sessions:
        size, time = counted(session.total_events, "event"), minute_of(session.update_time)
        say(one_line(f"{session.session_id}  {size}  {time}  {session.user_id}".rstrip()))
    if not reply.sessions:
        remark("There are no sessions. `sheaf session append` or `import` starts one.")
    say_next_page(reply.page.next_cursor)


def _show_session(reply: v1.GetSessionResponse) -> None:
    say(one_line(f"{reply.session_id}: {_stats_line(reply.stats)}"), BOLD)
    if reply.user_id:
        say(one_line(f"User: {reply.user_id}"))
    say(one_line(f"Topics: {', '.join(reply.stats.key_topics)}"))
    _show_settings(reply)


def _show_settings(reply: v1.GetSessionResponse | v1.UpdateSessionResponse) -> None:
    for field, value in reply.settings.ListFields():
        say(
            f"  {field.name}: {enum_word(getattr(v1, field.enum_type.name), value) if field.enum_type else value}"
        )
