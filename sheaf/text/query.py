"""Reads a query: plain text, in which only a "quoted phrase" is syntax."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from sheaf.ranking.model import MODEL
from sheaf.text import analyzer
from sheaf.text.analyzer import Script
from sheaf.text.stopwords import korean_stem, stop_words, without_question_words
from sheaf.text.strings import fold

_PHRASE = re.compile(r'"([^"]+)"')
_SPACED = r"[[\p{L}\p{N}]--[\p{Hangul}\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]"
_SCORING_ONLY_WEIGHT = MODEL["query"]["scoring_only_term"]
_SHORT_TOKEN = 20


class QueryTerm(NamedTuple):
    text: str
    weight: float
    word: str
    # Whether a document matches by this term alone. One that does not, such as a word's first letters, only scores.
    selects: bool


class Query(NamedTuple):
    terms: tuple[QueryTerm, ...]
    phrases: tuple[str, ...]


@lru_cache(maxsize=32)
def parse_query(text: str) -> Query:
    phrases = tuple(dict.fromkeys(p.strip() for p in _PHRASE.findall(text) if any(analyzer.tokens(p))))
    tokens = list(analyzer.tokens(text))
    stopped = stop_words({token.casefold() for _, token in tokens})
    content_words = [
        (script, piece)
        for script, token in tokens
        # Capitals make an acronym of "US" or "WHO".
        if token.casefold() not in stopped or (len(token) > 1 and token.isupper() and not text.isupper())
        for piece in (without_question_words(token) if script in (Script.HAN_KANA, Script.THAI) else [token])
    ]
    terms: dict[str, QueryTerm] = {}
    for script, token in content_words or tokens:
        for term in (_short_token_terms if len(token) <= _SHORT_TOKEN else _token_terms)(script, token):
            if term.text not in terms or (term.selects and not terms[term.text].selects):
                terms[term.text] = term
    return Query(tuple(terms.values()), phrases)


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
    return tuple(
        QueryTerm(term, 1.0 if term in selecting else _SCORING_ONLY_WEIGHT, word, term in selecting)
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
    folded = fold(phrase)
    body = r"[*_`]*+\s[\s*_`>]*".join(map(regex.escape, folded.split()))
    before = f"(?<!{_SPACED})" if regex.match(_SPACED, folded[0], regex.V1) else ""
    after = f"(?!{_SPACED})" if regex.match(_SPACED, folded[-1], regex.V1) else ""
    return folded.split(), regex.compile(before + body + after, regex.V1)


def phrases_in(text: str, phrases: Sequence[str]) -> int:
    """How many of `phrases` stand in `text`, as whole words, across line breaks and emphasis marks."""
    folded, found = fold(text) if phrases else "", 0
    for words, pattern in map(_phrase_pattern, phrases):
        at = folded.find(words[0]) if all(word in folded for word in words) else -1
        while at >= 0 and not pattern.match(folded, at):
            at = folded.find(words[0], at + 1)
        found += at >= 0
    return found
