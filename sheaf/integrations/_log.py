"""A session as the frameworks expect a history to be: empty until it is written, and replaceable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from sheaf import v1
from sheaf.client import options
from sheaf.client.whole_events import whole_event
from sheaf.contract.arguments import MAX_QUERY_CHARS
from sheaf.contract.lenient_json import message_from
from sheaf.errors import Reason, SheafError
from sheaf.integrations._handles import AnySession, blocking_session
from sheaf.text.strings import first_chars

_END = 2**62
_PAGE_SIZE = 100
# Others may have added a few events since a framework's last message, such as notes.
_LOOKED_BACK = 10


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
            return [self._whole(event) if event.truncated else event for event in reversed(listed)]
        return []

    def clear(self) -> None:
        with _if_it_exists():
            self.session.delete()

    def catch_up(self, ids: Sequence[str], events_of: Callable[[int], list[v1.Event]]) -> None:
        """Appends what the log lacks of a list that a framework keeps. `events_of` converts a message, by its place."""
        logged: set[str] = set()
        with _if_it_exists():
            newest = islice(self._newest_first(_LOOKED_BACK), _LOOKED_BACK)
            logged = {event.event_id.rpartition("/")[0] for event in newest}
        start = max((place + 1 for place, id in enumerate(ids) if id in logged), default=0)
        events = []
        for place in range(start, len(ids)):
            for number, event in enumerate(events_of(place)):
                event.event_id = f"{ids[place]}/{number}"
                events.append(event)
        # The list may hold a message that was changed after it was logged. The first version stays.
        if not self._appended(events):
            for event in events:
                self._appended([event])

    def _appended(self, events: list[v1.Event]) -> bool:
        try:
            self.session.append(events)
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

    def _whole(self, event: v1.Event) -> v1.Event:
        return message_from(v1.Event, whole_event(self.session._ask, self.session.session_id, event.sequence))


@contextmanager
def _if_it_exists() -> Iterator[None]:
    try:
        yield
    except SheafError as error:
        if error.reason not in (Reason.SESSION_NOT_FOUND, Reason.COLLECTION_NOT_FOUND):
            raise
