"""A session as the frameworks expect a history to be: empty until it is written, and replaceable."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from typing import Any

from sheaf import v1
from sheaf.client import chat_formats, options
from sheaf.contract.arguments import MAX_QUERY_CHARS
from sheaf.contract.events import before_cut_mark
from sheaf.contract.limits import MAX_EVENT_BYTES
from sheaf.errors import Reason, SheafError
from sheaf.integrations._handles import AnySession, blocking_session
from sheaf.text.strings import first_chars

_END = 2**62
_PAGE_SIZE = 100
# Others may have added a few events since a framework's last message, such as notes.
_LOOKED_BACK = 10
_BETWEEN = "@"
_BESIDE_CONTENT_BYTES = 4096


class Log:
    def __init__(self, session: AnySession, view: options.View) -> None:
        self.session, self._view = blocking_session(session), view

    def view(self, query: str = "") -> list[v1.Event]:
        with _if_it_exists():
            asked: options.View = {"query": first_chars(query, MAX_QUERY_CHARS)} if query else {}
            return list(self.session._view(asked | self._view).messages)
        return []

    def events(self, limit: int | None = None) -> list[v1.Event]:
        """The newest, whole, in order."""
        with _if_it_exists():
            listed = list(islice(self._newest_first(limit), limit))
            return [
                self.session._whole_event(event.sequence) if event.truncated else event
                for event in reversed(listed)
            ]
        return []

    def clear(self) -> None:
        with _if_it_exists():
            self.session.delete()

    def append(self, *messages: Any) -> None:
        self.session.append([_within_limit(event) for event in chat_formats.events_from(*messages)])

    def catch_up(self, ids: Sequence[str], message_at: Callable[[int], Any]) -> None:
        """Appends what the log lacks of a list that a framework keeps. `ids` are those of `event_id`."""
        logged: list[str] = []
        with _if_it_exists():
            logged = [event.event_id for event in islice(self._newest_first(_LOOKED_BACK), _LOOKED_BACK)]
        events = []
        for place in range(_first_new(ids, logged), len(ids)):
            (event,) = chat_formats.events_from(message_at(place))
            event.event_id = ids[place]
            events.append(event)
        # The list may hold a message that was changed after it was logged. The first version stays.
        if not self._appended(events):
            for event in events:
                self._appended([event])

    def _appended(self, events: list[v1.Event]) -> bool:
        try:
            self.append(events)
        except SheafError as error:
            if error.reason != Reason.EVENT_CONFLICT:
                raise
            return False
        return True

    def _newest_first(self, wanted: int | None) -> Iterator[v1.Event]:
        page = self.session.events(before_sequence=_END, page_size=min(wanted or _PAGE_SIZE, _PAGE_SIZE))
        while True:
            yield from (event for event in reversed(page.events) if not event.forgotten)
            if not page.page.next_cursor:
                return
            page = self.session.events(cursor=page.page.next_cursor)


def is_same(given: v1.Event, logged: v1.Event) -> bool:
    """A view may have cut the text of a result or of a long message."""
    kept = before_cut_mark(given.content)
    is_cut = kept != given.content
    has_text = given.role == "tool" or (logged.content.startswith(kept) if is_cut else logged.content == kept)
    return has_text and (given.role, given.tool_call_id) == (logged.role, logged.tool_call_id)


def event_id(said: object, instance: object) -> str:
    """From what a message says, and from what tells it from another that says the same, such as its id or its time."""
    return _BETWEEN.join(hashlib.sha256(repr(part).encode()).hexdigest()[:20] for part in (said, instance))


def _first_new(ids: Sequence[str], logged: list[str]) -> int:
    """`logged` are the newest first. A history that was made anew for this run is known only by what it says."""
    if start := max((place + 1 for place, id in enumerate(ids) if id in logged), default=0):
        return start
    said, held = ([id.partition(_BETWEEN)[0] for id in some if _BETWEEN in id] for some in (ids, logged))

    def overlap(end: int) -> int:
        pairs = zip(reversed(said[max(end - len(held), 0) : end]), held, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    # The last message is new in any case.
    return max(filter(overlap, range(len(ids) - 1, 0, -1)), key=overlap, default=0)


def _within_limit(event: v1.Event) -> v1.Event:
    """A tool's result that is too large to store loses its middle, since refusing it would end the conversation."""
    utf8, room = (
        event.content.encode(),
        MAX_EVENT_BYTES - _BESIDE_CONTENT_BYTES - len(event.provider_json.encode()),
    )
    if event.role == "tool" and len(utf8) > room > 0:
        note = f"\n… {len(utf8) - room:,} bytes were too many to store\n".encode()
        event.content = (utf8[: room // 2] + note + utf8[-room // 2 :]).decode(errors="ignore")
    return event


@contextmanager
def _if_it_exists() -> Iterator[None]:
    try:
        yield
    except SheafError as error:
        if error.reason not in (Reason.SESSION_NOT_FOUND, Reason.COLLECTION_NOT_FOUND):
            raise
