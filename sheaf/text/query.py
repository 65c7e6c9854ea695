"""Reads a query: plain text, in which only a "quoted phrase" is syntax."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from sheaf.ranking.model import MODEL
from sheaf.text import analyzer
from sheaf.text.analyzer import Script
from sheaf.text.dates import dates_in
from sheaf.text.scripts import normalised
from sheaf.text.stopwords import (
    EVERYDAY,
    TELLING,
    TELLING_AS_NAMES,
    korean_stem,
    language_of,
    stop_words,
    without_question_words,
)
from sheaf.text.strings import caseless

_PHRASE = re.compile(r'["“„]([^"“”„]+)["”“]')
_SPACED = r"[[\p{L}\p{N}]--[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_SCORING_ONLY_WEIGHT = MODEL["query"]["scoring_only_term"]
_SHORT_TOKEN = 20
_FEW_KEYWORDS = 3
_UNSPACED = (Script.HAN_KANA, Script.THAI)


class Origin(IntEnum):
    """How a term came into a query. The numbers are sent to the assembler."""

    TYPED = 0
    # It stands in for a typed word that the collection lacks.
    CORRECTION = 1
    # Another form of a typed word that the collection has.
    VARIANT = 2
    HISTORY = 3


class QueryTerm(NamedTuple):
    text: str
    weight: float
    word: str
    # Whether a document matches by this term alone. One that does not, such as a word's first letters, only scores.
    selects: bool
    origin: Origin = Origin.TYPED


class Query(NamedTuple):
    terms: tuple[QueryTerm, ...]
    phrases: tuple[str, ...]
    # As in `language_of`.
    language: str = ""
    # Each a word as it was typed, and the collection's word for it.
    corrections: tuple[tuple[str, str], ...] = ()


@lru_cache(maxsize=32)
def parse_query(text: str) -> Query:
    phrases = tuple(dict.fromkeys(p.strip() for p in _PHRASE.findall(text) if any(analyzer.tokens(p))))
    tokens = list(analyzer.tokens(text))
    folded = [token.casefold() for _, token in tokens]
    language = language_of(words := set(folded))
    stopped = stop_words(words, language)
    content_words = [
        (script, piece)
        for (script, token), lower in zip(tokens, folded, strict=True)
        # Capitals make an acronym of "US" or "WHO".
        if lower not in stopped or (len(token) > 1 and token.isupper() and not text.isupper())
        for piece in (without_question_words(token) if script in _UNSPACED else (token,))
    ]
    terms = [term for script, token in content_words or tokens for term in word_terms(script, token)]
    if stopped:
        terms += _telling_stop_words(
            folded, stopped, is_keywords=len(folded) <= _FEW_KEYWORDS and "?" not in text
        )
    return Query(distinct(_with_plain_numbers(text, terms)), phrases, language)


def distinct(terms: Iterable[QueryTerm]) -> tuple[QueryTerm, ...]:
    """The first of each text, or the first that selects."""
    first: dict[str, QueryTerm] = {}
    for term in terms:
        if term.text not in first or (term.selects and not first[term.text].selects):
            first[term.text] = term
    return tuple(first.values())


def word_terms(script: Script, token: str) -> tuple[QueryTerm, ...]:
    return (_short_token_terms if len(token) <= _SHORT_TOKEN else _token_terms)(script, token)


def _telling_stop_words(words: list[str], stopped: set[str], *, is_keywords: bool) -> Iterator[QueryTerm]:
    for before, word in pairwise(["", *words]):
        is_name = is_keywords or before in ("a", "an", "the")
        if word in stopped and (word in TELLING or (is_name and word in TELLING_AS_NAMES)):
            yield QueryTerm(analyzer.stem(word), _SCORING_ONLY_WEIGHT, word, False)


def _with_plain_numbers(text: str, terms: list[QueryTerm]) -> list[QueryTerm]:
    """Adds each date and grouped number in the form in which it is indexed. Their pieces then count for little."""
    if not any(map(str.isdigit, text)):
        return terms
    text = normalised(text)
    found = [(text[date.start : date.end], date.terms) for date in dates_in(text)]
    found += [(chunk, plain) for chunk in text.split() if (plain := analyzer.plain_numbers(chunk))]
    whole = {piece: written for written, _ in found for piece in analyzer.terms(written)}
    share = MODEL["query"]["piece_of_number"]
    return [
        *(QueryTerm(term, 1.0, written, True) for written, plain in found for term in plain),
        *(t._replace(weight=share * t.weight, word=whole[t.text]) if t.text in whole else t for t in terms),
    ]


def _token_terms(script: Script, token: str) -> tuple[QueryTerm, ...]:
    terms = analyzer.token_terms(script, token)
    word = token
    if script is Script.HANGUL:
        word = korean_stem(token)
        selecting = {*(analyzer.pairs(word) or [word])}
    elif script is Script.HAN_KANA:
        # A Han character is a word of its own where no pair of them explains it.
        marked = "".join("h" if analyzer.is_han(character) else "-" for character in token)
        lone = {token[match.start()] for match in re.finditer("(?<!h)h(?!h)", marked)}
        selecting = {*(analyzer.pairs(token) or [token]), *lone}
    elif token.endswith(("++", "#")) and len(token) <= analyzer.MAX_WORD:
        selecting = {terms[0]}
    else:
        selecting = {term for term in terms if not term.endswith(analyzer.PREFIX_MARK)}
    weights = MODEL["query"]
    weight = weights["everyday_word"] if token.lower() in EVERYDAY else 1.0
    # Of a Korean word, the first syllable and the pairs that reach into its ending do not select.
    lesser = {term: weights["korean_ending"] for term in terms if script is Script.HANGUL and len(term) > 1}
    return tuple(
        QueryTerm(term, weight, word, True)
        if term in selecting
        else QueryTerm(term, weight * lesser.get(term, _SCORING_ONLY_WEIGHT), word, False)
        for term in terms
    )


_short_token_terms = lru_cache(maxsize=4096)(_token_terms)


def certain_terms(text: str, *, whole_words: bool) -> set[str]:
    """Terms that a document has if `text` stands in it, in any case.

    Without `whole_words`, the words at either end may be parts of longer ones.
    """
    chunks = text.split()
    certain: set[str] = set()
    for number, chunk in enumerate(chunks):
        tokens = list(analyzer.tokens(chunk))
        for script, token in tokens:
            if script is Script.SPACED:
                enclosed = (number > 0 or text[0].isspace()) and (
                    number < len(chunks) - 1 or text[-1].isspace()
                )
                if (whole_words or enclosed) and len(chunk) <= analyzer.MAX_WORD:
                    certain.update(map(analyzer.stem, analyzer.parts(token)))
            else:
                certain.update(analyzer.pairs(token))
    return certain


@lru_cache(maxsize=64)
def _phrase_pattern(phrase: str) -> tuple[list[str], regex.Pattern[str]]:
    folded = caseless(normalised(phrase))
    body = r"[*_`]*+\s[\s*_`>]*".join(map(regex.escape, folded.split()))
    before = f"(?<!{_SPACED})" if regex.match(_SPACED, folded[0], regex.V1) else ""
    after = f"(?!{_SPACED})" if regex.match(_SPACED, folded[-1], regex.V1) else ""
    return folded.split(), regex.compile(before + body + after, regex.V1)


def phrases_in(text: str, phrases: Sequence[str]) -> int:
    """How many of `phrases` stand in `text`, as whole words, across line breaks and emphasis marks."""
    folded, found = caseless(normalised(text)) if phrases else "", 0
    for words, pattern in map(_phrase_pattern, phrases):
        at = folded.find(words[0]) if all(word in folded for word in words) else -1
        while at >= 0 and not pattern.match(folded, at):
            at = folded.find(words[0], at + 1)
        found += at >= 0
    return found
