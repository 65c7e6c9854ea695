"""The text that is embedded for each passage and message. It holds no path, so a move changes none."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache

from sheaf import v1
from sheaf.contract.events import searchable_text
from sheaf_indexer.index.entries import ranked_texts
from sheaf_indexer.model.document import GENERATED, Body
from sheaf_indexer.store import contents, files, sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Transaction
from sheaf_indexer.store.vector_sets import VectorSet
from sheaf_indexer.store.vectors import Listed

LATIN = "LATIN"
_LEAST_BESIDE_LATIN = 0.2
_PASSAGE_CHARS, _HEADINGS_CHARS = 1400, 200
# People state facts anywhere in a message. A reply is long, and its opening says what it is about.
_USER_CHARS, _OTHER_CHARS = 1200, 400
_MARKUP = re.compile(r"(?<=\])\([^()\s]*\)|([^\w\s])\1{3,}")


def passage_inputs(body: Body, title: str) -> list[str]:
    """Each under its headings. Empty for a passage that has nothing to show. `title` is the front matter's."""
    return [
        under_headings(body, number, title, text)
        for number, (text, _) in enumerate(ranked_texts(body, body.passage_texts()))
    ]


def under_headings(body: Body, number: int, title: str, text: str) -> str:
    table, plain = body.passage_table, _plain(text, _PASSAGE_CHARS)
    trail = list(table.trail(table.passages.item(min(number, len(table) - 1), 4)))
    above = " > ".join(filter(None, dict.fromkeys([title, *reversed(trail)])))
    return plain and f"{above[-_HEADINGS_CHARS:]}\n{plain}".lstrip()


def message_input(event: v1.Event) -> str:
    text = _plain(searchable_text(event), _USER_CHARS if event.role == "user" else _OTHER_CHARS)
    return f"{event.name}: {text}" if event.name and text else text


def _plain(text: str, chars: int) -> str:
    """Link targets, rules and padding would take the model's time and say nothing."""
    return " ".join(_MARKUP.sub("", text[: 4 * chars]).split())[:chars]


def script_of(text: str) -> str:
    """Its main script other than Latin, if it has much of one: technical text in any language has Latin words."""
    if text.isascii():
        return LATIN
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        counts[_script(character)] += count
    del counts[""]
    latin = counts.pop(LATIN, 0)
    return next(
        (script for script, count in counts.most_common(1) if count >= _LEAST_BESIDE_LATIN * latin), LATIN
    )


@cache
def _script(character: str) -> str:
    name = unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name


class Inputs:
    """Reads them from the store. It keeps the last documents' own, since a long one takes many batches."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int, tuple[bytes, int, bool, str], bytes], list[str]] = {}

    def of(
        self, transaction: Transaction, vector_set: VectorSet, ids: Iterable[int]
    ) -> dict[int, tuple[int, list[str]]]:
        """Of each entry that exists, its recency and its texts."""
        scope = (transaction, vector_set.collection)
        if vector_set.kind == EntryKind.EVENTS:
            return {id: (id, [message_input(event)]) for id, event in sessions.events(*scope, ids).items()}
        found, kept = {}, {}
        for file in files.documents(*scope, list(ids)):
            key = (vector_set.collection, file.id, file.version, file.given)
            if (texts := self._kept.get(key)) is None and file.signature != GENERATED:
                title = " ".join(contents.fields(*scope, [file.id])[file.id].get("title", ()))
                texts = passage_inputs(contents.bodies(*scope, [file])[file.id], title)
            kept[key] = texts = texts or []
            found[file.id] = (file.modify_time, texts)
        self._kept = kept
        return found

    def of_rows(
        self, transaction: Transaction, vector_set: VectorSet, rows: Iterable[Listed]
    ) -> dict[Listed, str]:
        rows = list(rows)
        found = self.of(transaction, vector_set, {row.entry for row in rows})
        return {row: found[row.entry][1][row.number] for row in rows}
