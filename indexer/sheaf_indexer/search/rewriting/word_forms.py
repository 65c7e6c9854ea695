"""Finds the collection's other forms of a word: its inflections, and the compounds that it is part of.

The index stems Latin script as English, since a document does not say its language. The other stemmers are applied
here instead, to the few words of the vocabulary that start as the query's word does.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import Stemmer

from sheaf.text import analyzer
from sheaf.text.query import QueryTerm
from sheaf_indexer.index.protocol import Searcher

# Each language's stemmer, and common words of it that English text seldom has.
LANGUAGES = {
    "de": ("german", "der die das und ist nicht wird für"),
    "fr": ("french", "le la les des est une dans sont"),
    "es": ("spanish", "el la los las que una por está"),
    "it": ("italian", "il la della che di una sono è"),
    "pt": ("portuguese", "não uma que da em são é"),
    "nl": ("dutch", "het een van niet voor wordt zijn"),
    "sv": ("swedish", "och att är för inte på"),
    "da": ("danish", "og ikke er af til på"),
    "no": ("norwegian", "og ikke er av til på"),
    "fi": ("finnish", "ja ei että tai ovat myös"),
    "hu": ("hungarian", "az és hogy nem egy"),
    "tr": ("turkish", "ve bir için ile bu"),
}
_COMPOUNDING = {"de", "nl", "sv", "da", "no", "fi", "hu"}
_MARKERS = [
    QueryTerm(analyzer.stem(w), 1.0, code, True) for code, (_, ws) in LANGUAGES.items() for w in ws.split()
]
# A marker counts if about one passage in this many has it.
_MARKER_IDF = math.log(200)
_LAST_VOWEL = re.compile("[aouäöü](?=u?[^aeiouäöü]*$)")
_UMLAUT = dict(zip("aouäöü", "äöüaou", strict=True))
_SHORTEST_PART = 4
_MOST_FORMS = 6

_languages: WeakKeyDictionary[Searcher, list[str]] = WeakKeyDictionary()


def languages_of(searcher: Searcher) -> list[str]:
    """Those of `LANGUAGES` that a fair part of the collection is in."""
    if (languages := _languages.get(searcher)) is None:
        rated = zip(_MARKERS, searcher.idfs(_MARKERS), strict=True)
        counts = Counter(marker.word for marker, (idf, found) in rated if found and idf < _MARKER_IDF)
        languages = _languages[searcher] = [code for code, count in counts.items() if count > 1]
    return languages


def other_forms(
    searcher: Searcher, words: Sequence[str], languages: Sequence[str]
) -> dict[str, list[tuple[str, str]]]:
    """For each word, its forms, each with the name of its weight. With no languages, any of them may apply."""
    stemmers = [Stemmer.Stemmer(LANGUAGES[code][0], 0) for code in languages or LANGUAGES]
    stems = {word: [stemmer.stemWord(word) for stemmer in stemmers] for word in words}
    starts = {word: _starts(word, min(map(len, stems[word]))) for word in words}
    compounds = not _COMPOUNDING.isdisjoint(languages)
    # Without a known language, a short word at the end of another is mostly chance.
    shortest_end = _SHORTEST_PART if compounds else math.inf if languages else _SHORTEST_PART + 2
    ends = {word: tuple({end for end in (word, *stems[word]) if len(end) >= shortest_end}) for word in words}
    every = ([text for word in words for text in each[word]] for each in (starts, ends))
    nearby = sorted(searcher.vocabulary.around(*every), key=lambda other: (len(other), other))
    forms = {}
    for word in words:
        inflected = [
            other
            for other in nearby
            if other.startswith(starts[word])
            and any(
                stemmer.stemWord(other) == stem for stemmer, stem in zip(stemmers, stems[word], strict=True)
            )
        ]
        longer = [
            other
            for other in nearby
            if len(other) >= len(word) + _SHORTEST_PART - 1
            and other not in inflected
            and (other.endswith(ends[word]) or (compounds and other.startswith(word)))
        ]
        forms[word] = [(other, "inflection") for other in inflected[:_MOST_FORMS]]
        forms[word] += [(other, "compound") for other in longer[:_MOST_FORMS]]
    return forms


def _starts(word: str, stem_length: int) -> tuple[str, ...]:
    """How its other forms may start. A plural may change the last letter of a stem, and in German its vowel."""
    start = word[: max(stem_length - 1, _SHORTEST_PART)]
    return start, _LAST_VOWEL.sub(lambda vowel: _UMLAUT[vowel[0]], start, 1), analyzer.unaccented(start)


def split_compound(searcher: Searcher, word: str) -> list[str]:
    """The longest word of the collection's that it ends in and the longest that it starts with, if they make it up."""
    cuts = range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1)
    pieces = [*(word[cut:] for cut in cuts), *(word[:cut] for cut in reversed(cuts))]
    idfs = searcher.idfs([QueryTerm(analyzer.stem(piece), 1.0, word, True) for piece in pieces])
    held = [number for number, (_, found) in enumerate(idfs) if found]
    head = next((pieces[number] for number in held if number < len(cuts)), "")
    modifier = next((pieces[number] for number in held if number >= len(cuts)), "")
    if head and modifier and len(head) + len(modifier) >= len(word) - 2:
        return [modifier, head]
    return [head] if len(head) >= 2 * _SHORTEST_PART else []
