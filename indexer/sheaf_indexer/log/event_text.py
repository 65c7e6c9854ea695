"""An event as the index sees it."""

from __future__ import annotations

import re
from collections.abc import Mapping

from sheaf import v1
from sheaf.events import searchable_text
from sheaf.snippets import best_snippet
from sheaf_indexer.index.protocol import Entry, Scores
from sheaf_indexer.selection import facet

# Cheaper than sentence ends, which matters because a query cuts a long event again.
_PASSAGE = re.compile(r".{1,1000}\Z|.{400,800}\s|.{800}", re.DOTALL)


def session_facet(session: int) -> str:
    return facet("s", str(session))


def event_entry(id: int, session: int, event: v1.Event) -> Entry:
    """Each passage carries its speaker, since questions name who said a thing."""
    passages = _PASSAGE.findall(searchable_text(event)) or [""]
    return Entry(b"%d" % id, [f"{passage} {event.name}" for passage in passages], [session_facet(session)])


def event_snippet(event: v1.Event, scores: Scores, weights: Mapping[str, float], chars: int) -> str:
    text = searchable_text(event)
    if len(text) <= chars:
        return text
    spans = [match.span() for match in _PASSAGE.finditer(text)]
    start, end = spans[min(int(scores.argmax()), len(spans) - 1)]
    around = text[max(start - 200, 0) : end + chars]
    start, end = best_snippet(around, weights, chars)
    return around[start:end]
