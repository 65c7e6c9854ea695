"""What a document may be called, and the runs of words in a text that may be calling one so."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from sheaf.text.stopwords import ENGLISH, korean_stem
from sheaf.text.strings import fold
from sheaf_indexer.model.document import DocumentMetadata

_WORD = re.compile(r"[^\W_]+")
_QUALIFIER = re.compile(r"\s*\([^()]*\)$")
# Capitalised words, with up to two short ones between them, as in "Bank of the West".
_PROPER = re.compile(
    r"[A-ZÀ-ÞĀ-ſΑ-ΩА-Я](?<!\w.)[^\W_]*+(?:[ .,:'’&!-]{1,3}(?:[a-z]{1,4}[ -]){0,2}[A-ZÀ-ÞĀ-ſΑ-ΩА-Я\d][^\W_]*+)*+"
)
_KOREAN = re.compile(r"[가-힣]{2,}(?: [가-힣]+)*+")
_MOST_WORDS = 7
_MOST_KOREAN_WORDS = 2
_TITLE_CHARS = range(3, 121)


def plain(text: str) -> str:
    """The form in which titles and texts are compared."""
    return " ".join(_WORD.findall(fold(text)))


def titles_of(path: str, metadata: DocumentMetadata) -> set[str]:
    names = (
        metadata.title,
        _QUALIFIER.sub("", metadata.title),
        PurePosixPath(path).stem,
        *metadata.aliases[:20],
    )
    return {title for title in map(plain, names) if _is_telling(title)}


def _is_telling(title: str) -> bool:
    return len(title) in _TITLE_CHARS and title not in ENGLISH and not title.replace(" ", "").isdigit()


def possible_titles(text: str) -> list[list[str]]:
    """For each word at which a name may start, the names that it may be, longest first."""
    found = []
    for run in dict.fromkeys(_PROPER.findall(text)):
        if run.isalnum():  # most are one word, as at the start of a sentence
            found.append([fold(run)])
            continue
        written = _WORD.findall(run)
        words = list(map(fold, written))
        ends = [number + 1 for number, word in enumerate(written) if not word[0].islower()]
        for first in (end - 1 for end in ends):
            found.append(
                [" ".join(words[first:end]) for end in reversed(ends) if 0 < end - first <= _MOST_WORDS]
            )
    for words in map(str.split, () if text.isascii() else _KOREAN.findall(text)):
        for first in range(len(words)):
            ends = list(range(min(first + _MOST_KOREAN_WORDS, len(words)), first, -1))
            found.append([" ".join([*words[first : end - 1], korean_stem(words[end - 1])]) for end in ends])
    return [telling for names in found if (telling := list(filter(_is_telling, names)))]
