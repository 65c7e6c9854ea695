"""Remembers the text that a batch has picked, so that it does not pay for the same twice."""

from __future__ import annotations

from functools import cache

from sheaf_assembler.evidence.sentences import Sentences

# Shorter text, such as a closing brace, is too common to call a duplicate.
DUPLICATE_CHARS = 40


class ShownText:
    def __init__(self, sentences: Sentences) -> None:
        self._documents = sentences.document
        self._key = cache(lambda row: _key(sentences.text[row]))
        # By a text's key, the first document that showed it.
        self._shown_by: dict[str, int] = {}

    def __contains__(self, row: int) -> bool:
        return self._key(row) in self._shown_by

    def add(self, row: int) -> None:
        if key := self._key(row):
            self._shown_by.setdefault(key, self._documents[row])

    def by_another(self, row: int) -> bool:
        """Whether another document has already shown this text."""
        document = self._documents[row]
        return self._shown_by.get(self._key(row), document) != document


def _key(text: str) -> str:
    return " ".join(text.split()) if len(text) > DUPLICATE_CHARS else ""
