"""Appends to a session's log, pages through it, and changes, erases or deletes it."""

from __future__ import annotations

from contextlib import suppress
from itertools import accumulate

from sheaf import v1
from sheaf.contract import event_checks, limits
from sheaf.contract.arguments import size
from sheaf.contract.events import clip, effective_settings, event_json, no_event
from sheaf.contract.json_form import json_form
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf.text.strings import char_count, first_chars
from sheaf_assembler.budget import tokenizers
from sheaf_assembler.paging import pages
from sheaf_assembler.paging.signer import Signer
from sheaf_assembler.sessions.render.chat_templates import PLAIN
from sheaf_assembler.sessions.render.token_cost import longest_fitting
from sheaf_assembler.sessions.summary import compaction
from sheaf_assembler.sessions.window.messages import as_appended

# A cursor holds a sequence in `id`.
_LAST = 2**62


class EventLog:
    def __init__(self, indexer: Channel, signer: Signer, compactor: compaction.Compactor) -> None:
        self._indexer, self._signer, self._compactor = indexer, signer, compactor

    def append(self, request: v1.AppendEventsRequest) -> v1.AppendEventsResponse:
        ask = internal.AppendRequest(
            collection=request.collection,
            session_id=event_checks.session_id(request.session_id),
            user_id=event_checks.user_id(request.user_id, required=False),
        )
        for number, event in enumerate(request.events):
            event_checks.event(event, f"events[{number}]")
        for event in request.events:
            block = PLAIN.block(as_appended(event))
            tokens = {name: tokenizers.counter(name)(block) for name in tokenizers.TOKENIZERS}
            ask.events.add(event=without(event, "sequence", "truncated", "forgotten"), tokens=tokens)
        appended = self._indexer.call(ask, internal.AppendResponse)
        state = appended.session
        settings = effective_settings(state.settings)
        # Only a new user message or a long run of steps can finish a turn.
        finishing = any(
            e.role == "user" or n % 8 == 0 for e, n in zip(request.events, appended.sequences, strict=True)
        )
        if finishing and compaction.is_due(state, settings, 0):
            # The events are stored, and the next prompt catches the summary tree up.
            with suppress(SheafError):
                self._compactor.catch_up(
                    compaction.Job(ask.collection, ask.session_id, settings, state.last_sequence)
                )
        return v1.AppendEventsResponse(revision=appended.revision, sequences=appended.sequences)

    def page(self, request: v1.ListEventsRequest) -> v1.ListEventsResponse:
        given, position = pages.continued(self._signer, request, internal.ListPosition)
        limit = pages.page_size("page_size", given.page_size)
        after, before, around = (
            size(f, getattr(given, f), 0, _LAST)
            for f in ("after_sequence", "before_sequence", "around_sequence")
        )
        if around and (after or before):
            raise SheafError(
                Reason.INVALID_ARGUMENT, "around_sequence goes with neither after_ nor before_sequence"
            )
        backwards = bool(before) and not given.HasField("after_sequence")
        scan = internal.ScanLogRequest(
            collection=given.collection,
            session_id=event_checks.session_id(given.session_id),
            after=position.id if position.id and not backwards else max(after, around - 1),
            before=position.id if position.id and backwards else before,
            backwards=backwards,
            roles=sorted({event_checks.role(role) for role in given.roles}),
            wake_id=given.wake_id,
            limit=limit,
        )
        found = self._indexer.call(scan, internal.ScanLogResponse)
        identity = _identity(found.session, position.fingerprint)
        events, total, beyond = [*found.events], position.seen + found.total, found.total
        if around and not position.id:
            if around > found.session.last_sequence:
                raise no_event(around, found.session.last_sequence)
            scan.after, scan.before, scan.backwards = 0, around, True
            earlier = self._indexer.call(scan, internal.ScanLogResponse)
            # Nearest first, so that a page too small for all of them stays centred and has no gap.
            ranks = {event.sequence: n + 0.6 for n, event in enumerate(earlier.events)}
            ranks |= {event.sequence: n for n, event in enumerate(events)}
            events = sorted([*events, *earlier.events], key=lambda event: ranks[event.sequence])[:limit]
            total += earlier.total
        for event in events:
            if event.truncated:
                event.ClearField("raw_json")  # it is stored apart
        reached = accumulate((event.sequence for event in events), min if backwards else max)
        passed = accumulate(int(position.id > 0 or event.sequence >= around) for event in events)
        positions = [
            internal.ListPosition(seen=total - beyond + count, id=sequence, fingerprint=identity)
            for sequence, count in zip(reached, passed, strict=True)
        ]
        reply = v1.ListEventsResponse(revision=found.revision, events=events[:1], page=v1.Page(total=total))
        if events:
            _cut_to_fit(reply, given)
        reply.events.extend(events[1:])
        rest = positions[-1] if positions and positions[-1].seen < total else None
        pages.fit_list(self._signer, given, reply, "events", positions, rest)
        reply.events.sort(key=lambda event: event.sequence)
        return reply

    def read(self, request: v1.ReadEventRequest) -> v1.ReadEventResponse:
        given, position = pages.continued(self._signer, request, internal.TextPosition)
        max_chars, sequence = (
            pages.text_page_size(given.max_chars),
            size("sequence", given.sequence, 0, _LAST),
        )
        offset = size("start_offset", given.start_offset, 0, _LAST)
        if offset and given.as_json:
            raise SheafError(Reason.INVALID_ARGUMENT, "start_offset does not go with as_json")
        scan = internal.ScanLogRequest(
            collection=given.collection,
            session_id=event_checks.session_id(given.session_id),
            after=max(sequence - 1, 0),
            before=sequence + 1,
            limit=1,
            json_start=position.start if given.as_json else None,
        )
        found = self._indexer.call(scan, internal.ScanLogResponse)
        position.fingerprint = _identity(found.session, position.fingerprint)
        if not found.events:
            raise no_event(sequence, found.session.last_sequence)
        event = found.events[0]
        if offset and not event.forgotten:
            position.start = position.start or _start_of(event.content, offset)
        if found.json_bytes:
            unread, position.end = found.json_piece, found.json_bytes
        else:
            utf8 = (event_json(event) if given.as_json else event.content).encode()
            unread, position.end = utf8[position.start :], len(utf8)
        content, rest = pages.text_page(unread.decode(errors="ignore"), position, max_chars)
        return v1.ReadEventResponse(
            revision=found.revision,
            sequence=sequence,
            role=event.role,
            forgotten=event.forgotten,
            content=content,
            truncated=rest is not None,
            next_cursor=self._signer.seal(given, rest) if rest else "",
        )

    def update(self, request: v1.UpdateSessionRequest) -> v1.UpdateSessionResponse:
        ask = internal.UpdateLogRequest(
            collection=request.collection,
            session_id=event_checks.session_id(request.session_id),
            settings=event_checks.settings(request),
        )
        session = self._indexer.call(ask, internal.UpdateLogResponse).session
        return v1.UpdateSessionResponse(settings=effective_settings(session.settings))

    def delete(self, request: v1.DeleteSessionRequest) -> v1.DeleteSessionResponse:
        ask = internal.DeleteLogRequest(
            collection=request.collection, session_id=event_checks.session_id(request.session_id)
        )
        self._indexer.call(ask, internal.DeleteLogResponse)
        return v1.DeleteSessionResponse()

    def forget(self, request: v1.ForgetEventsRequest) -> v1.ForgetEventsResponse:
        limits.check_count(request.DESCRIPTOR.fields_by_name["sequences"], len(request.sequences))
        if not request.sequences:
            raise SheafError(Reason.INVALID_ARGUMENT, "sequences is empty; name the events to forget")
        ask = internal.EraseEventsRequest(
            collection=request.collection,
            session_id=event_checks.session_id(request.session_id),
            sequences=request.sequences,
        )
        return self._indexer.call(ask, internal.EraseEventsResponse).reply

    def sessions(self, request: v1.ListSessionsRequest) -> v1.ListSessionsResponse:
        given, position = pages.continued(self._signer, request, internal.ListPosition)
        limit = pages.page_size("page_size", given.page_size)
        scan = internal.ScanSessionsRequest(
            collection=given.collection,
            after=position.fingerprint.decode(),
            limit=limit + 1,
            user_id=event_checks.user_id(given.user_id, required=False),
        )
        reply = self._indexer.call(scan, internal.ScanSessionsResponse).reply
        positions = [
            internal.ListPosition(fingerprint=session.session_id.encode()) for session in reply.sessions
        ]
        pages.fit_first(self._signer, given, reply, "sessions", positions, limit)
        return reply


def _start_of(content: str, offset: int) -> int:
    """In bytes."""
    if offset > char_count(content):
        problem = f"start_offset is {offset:,}, past the end at {char_count(content):,}"
        raise SheafError(Reason.INVALID_ARGUMENT, problem)
    return len(first_chars(content, offset).encode())


def _identity(session: internal.SessionState, remembered: bytes) -> bytes:
    identity = session.identity.to_bytes(6)
    if remembered not in (b"", identity):
        raise SheafError(
            Reason.TOKEN_STALE, "the session was deleted and created anew; start again without the cursor"
        )
    return identity


def _cut_to_fit(reply: v1.ListEventsResponse, request: v1.ListEventsRequest) -> None:
    """Cuts a reply's only event if it is too large for a page of its own."""
    budget, whole = pages.list_budget(request), without(reply.events[0])
    reply.page.next_cursor = pages.cursor_stand_in(request)

    def fits(chars: int) -> bool:
        event = reply.events[0]
        event.CopyFrom(whole)
        clip(event, chars)
        lengths = {"raw_json": len(whole.raw_json), "provider_json": len(whole.provider_json)}
        for name, length in (lengths | {"metadata": len(str(whole.metadata)) - 2}).items():
            if length > chars:
                event.ClearField(name)  # type: ignore[arg-type]
                event.truncated = True
        return budget.fits(json_form(reply))

    if not budget.fits(json_form(reply)):
        fits(longest_fitting(budget.chars, fits, 1) or 1)
