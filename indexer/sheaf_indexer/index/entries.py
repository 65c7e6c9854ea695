"""Documents and events as the index sees them."""

from __future__ import annotations

import re
from itertools import pairwise
from pathlib import PurePosixPath

from sheaf import v1
from sheaf.contract.events import searchable_text
from sheaf.text.analyzer import MAX_WORD
from sheaf_indexer.index.protocol import Entry
from sheaf_indexer.model.document import Body, DocumentMetadata
from sheaf_indexer.model.filter import document_facets, facet

_CONTEXT_CHARS = 400
# Cheaper than sentence ends, which matters because a query cuts a long event again.
EVENT_PASSAGE = re.compile(r".{1,1000}\Z|.{400,800}\s|.{800}", re.DOTALL)


def session_facet(session: int) -> str:
    return facet("s", str(session))


def event_entry(id: int, session: int, event: v1.Event) -> Entry:
    """Each passage carries its speaker, since questions name who said a thing."""
    passages = EVENT_PASSAGE.findall(searchable_text(event)) or [""]
    return Entry(b"%d" % id, [f"{passage} {event.name}" for passage in passages], [session_facet(session)])


def fingerprint(path: str, sha256: bytes) -> bytes:
    return sha256 + path.encode()


def document_entry(
    path: str, sha256: bytes, metadata: DocumentMetadata, fields: dict[str, list[str]], body: Body
) -> Entry:
    """Each passage is indexed with the names of its document and the headings above it."""
    passage_table = body.passage_table
    rows = passage_table.passages.tolist()
    texts = [body.utf8[row[0] : following[0]].decode() for row, following in pairwise(rows)]
    file = PurePosixPath(path)
    name = file.parent.name if file.stem.lower() in ("readme", "index") else file.stem
    names = " ".join(dict.fromkeys([metadata.title, name, *metadata.aliases, *metadata.tags]))
    brief_names = names[:_CONTEXT_CHARS]
    passages = []
    for number, text in enumerate(texts):
        trail = " ".join(
            heading for heading in passage_table.trail(rows[number][4]) if heading != metadata.title
        )
        context = (
            brief_names if number else " ".join([names, *(v for values in fields.values() for v in values)])
        )
        passages.append(f"{text} {trail} {context}")
    front_matter = body.utf8[: rows[0][0]].decode()
    unranked = " ".join([front_matter, *(_seam(text, following) for text, following in pairwise(texts))])
    return Entry(fingerprint(path, sha256), passages, document_facets(path, metadata.tags, fields), unranked)


def _seam(text: str, following: str) -> str:
    """Where a cut had to fall inside a word, the word whole, so that a literal search still finds it."""
    if text[-1:].isspace() or text[-1:] in "。！？" or following[:1].isspace():
        return ""
    return text[-MAX_WORD:].split()[-1] + following[:MAX_WORD].split()[0]
