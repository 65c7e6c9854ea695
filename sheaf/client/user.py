"""A handle on one user: their facts, and all that is held on them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, Unpack

from sheaf import v1
from sheaf.client import options
from sheaf.client.whole_events import Ask, whole_event
from sheaf.contract.json_form import json_form

_PAGE_SIZE = 100
# Summaries come only with a view, and the session's own budget may be too small for one.
_VIEW_TOKENS = 8000


class User:
    """Made by `Client.user`."""

    def __init__(self, ask: Ask, user_id: str) -> None:
        self._ask, self.user_id = ask, user_id

    def put_fact(self, key: str, text: str, **fields: Unpack[options.PutFact]) -> v1.PutFactResponse:
        return self._ask(v1.PutFactResponse, user_id=self.user_id, key=key, text=text, **fields)

    def facts(self, **fields: Unpack[options.Facts]) -> v1.ListFactsResponse:
        return self._ask(v1.ListFactsResponse, user_id=self.user_id, **fields)

    def delete_fact(self, key: str) -> None:
        self._ask(v1.DeleteFactResponse, user_id=self.user_id, key=key)

    def forget(self) -> v1.ForgetUserResponse:
        """Erases the user's sessions and facts."""
        return self._ask(v1.ForgetUserResponse, user_id=self.user_id)

    def export(self) -> dict[str, Any]:
        """The user's facts with their history, and their sessions with every event whole, in their JSON forms."""
        # This also refuses an empty id, for which the next call would list everyone's sessions.
        facts = list(self._listed(v1.ListFactsResponse, "facts", user_id=self.user_id, include_history=True))
        sessions = self._listed(v1.ListSessionsResponse, "sessions", user_id=self.user_id)
        return {
            "user_id": self.user_id,
            "facts": list(map(_plain, facts)),
            "sessions": [_plain(info) | self._session(info.session_id) for info in sessions],
        }

    def _session(self, id: str) -> dict[str, Any]:
        described = self._ask(
            v1.DescribeContextResponse,
            session_id=id,
            max_tokens=_VIEW_TOKENS,
            enable_summarization=False,
            retrieval=v1.RETRIEVAL_WORDS,
        )
        events = self._listed(v1.ListEventsResponse, "events", session_id=id)
        return {
            "settings": _plain(self._ask(v1.GetSessionResponse, session_id=id).settings),
            "events": [
                whole_event(self._ask, id, event.sequence) if event.truncated else _plain(event)
                for event in events
            ],
            "summaries": list(map(_plain, described.summaries)),
        }

    def _listed(self, reply_type: Any, field: str, **fields: Any) -> Iterator[Any]:
        reply = self._ask(reply_type, page_size=_PAGE_SIZE, **fields)
        yield from getattr(reply, field)
        while reply.page.next_cursor:
            reply = self._ask(reply_type, cursor=reply.page.next_cursor)
            yield from getattr(reply, field)


def _plain(message: Any) -> Any:
    return json.loads(json_form(message))
