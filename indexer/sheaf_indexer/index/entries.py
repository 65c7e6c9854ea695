"""Documents and events as the index sees them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from sheaf import v1
from sheaf.contract.events import searchable_text
from sheaf.text.analyzer import MAX_WORD
from sheaf.text.dates import date_terms
from sheaf.text.sentences import Kind
from sheaf_indexer.index.protocol import Entry
from sheaf_indexer.model.document import Body, DocumentMetadata
from sheaf_indexer.model.filter import document_facets, facet
from sheaf_indexer.model.passage_table import HIDDEN, kinds_of

_CONTEXT_CHARS = 400
_SPECIAL = frozenset((*HIDDEN, Kind.TABLE_HEADER))
# Cheaper than sentence ends, which matters because a query cuts a long event again.
EVENT_PASSAGE = re.compile(r".{1,1000}\Z|.{400,800}\s|.{800}", re.DOTALL)


def session_facet(session: int) -> str:
    return facet("s", str(session))


def event_entry(id: int, session: int, event: v1.Event) -> Entry:
    return Entry(b"%d" % id, event_passages(event), [session_facet(session)])


def event_passages(event: v1.Event) -> list[str]:
    """Each carries its speaker, since questions name who said a thing."""
    passages = EVENT_PASSAGE.findall(searchable_text(event)) or [""]
    return [_with_dates(f"{passage} {event.name}") for passage in passages]


def fingerprint(path: str, sha256: bytes, given: bytes, convert: bool) -> bytes:
    return sha256 + bytes([convert]) + given + path.encode()


def document_entry(
    path: str, fingerprint: bytes, metadata: DocumentMetadata, fields: dict[str, list[str]], body: Body
) -> Entry:
    """Each passage is indexed with the names of its document and its folders, and the headings above it."""
    passage_table = body.passage_table
    rows = passage_table.passages.tolist()
    texts = body.passage_texts()
    file = PurePosixPath(path)
    stem = [] if file.stem.lower() in ("readme", "index") else [file.stem]
    names = " ".join(
        dict.fromkeys([metadata.title, *stem, *file.parts[-2::-1], *metadata.aliases, *metadata.tags])
    )
    unranked = [
        body.utf8[: rows[0][0]].decode(),
        *(_seam(text, following) for text, following in pairwise(texts)),
    ]
    passages = []
    for number, (text, hidden) in enumerate(ranked_texts(body, texts)):
        trail = " ".join(
            heading for heading in passage_table.trail(rows[number][4]) if heading != metadata.title
        )
        passages.append(_with_dates(f"{text} {trail} {names[:_CONTEXT_CHARS] if number else names}"))
        unranked += hidden
    facets = document_facets(path, metadata.tags, fields)
    return Entry(fingerprint, passages, facets, " ".join(unranked), adds_words=True)


def ranked_texts(body: Body, texts: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Of each passage, what ranks and what only a literal search finds. A table's header ranks with all its rows."""
    lengths, codes = body.passage_table.blocks.T.tolist()
    kinds, header = kinds_of(codes), ""
    for text, (first, end) in zip(texts, pairwise(body.passage_table.passages[:, 3].tolist()), strict=True):
        context = header if kinds[first : first + 1] == [Kind.ROWS] else ""
        shown, hidden, start = [text], [], 0
        if not _SPECIAL.isdisjoint(kinds[first:end]):
            shown = []
            for length, kind in zip(lengths[first:end], kinds[first:end], strict=True):
                block = text[start : start + length]
                if kind in HIDDEN:
                    hidden += [
                        block,
                        _seam(text[:start][-MAX_WORD:], block),
                        _seam(block, text[start + length :]),
                    ]
                shown.append(" " if kind in HIDDEN else block)
                header, start = (
                    block[:_CONTEXT_CHARS] if kind == Kind.TABLE_HEADER else header,
                    start + length,
                )
        yield "".join([*shown, " ", context]), hidden


def _with_dates(text: str) -> str:
    return " ".join([text, *date_terms(text)])


def _seam(text: str, following: str) -> str:
    """Where a cut had to fall inside a word, the word whole, so that a literal search still finds it."""
    if not (text[-1:].strip() and following[:1].strip()) or text[-1] in "。！？":
        return ""
    return text[-MAX_WORD:].split()[-1] + following[:MAX_WORD].split()[0]
