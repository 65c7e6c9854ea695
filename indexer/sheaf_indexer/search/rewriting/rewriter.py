"""Parses a question, and adds what the collection and the conversation say that it means."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from sheaf.ranking.model import MODEL
from sheaf.text import analyzer
from sheaf.text.analyzer import Script
from sheaf.text.query import Origin, Query, QueryTerm, distinct, parse_query, word_terms
from sheaf.text.stopwords import EVERYDAY
from sheaf.text.strings import caseless
from sheaf_indexer.index.protocol import Searcher
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.rewriting import spelling, word_forms
from sheaf_indexer.search.rewriting.follow_up import history_terms

_WEIGHTS = MODEL["query"]
# A pasted page has hundreds of words, and needs no help to match.
_MOST_WORDS = 24
_MOST_ABSENT = 8
_ACRONYM_LETTERS = 5
_LATIN_END = "\u0250"


def rewritten(searcher: Searcher, text: str, history: Sequence[str], facet_filter: FacetFilter) -> Query:
    query = _in_the_collections_words(searcher, parse_query(text), facet_filter)
    if history:
        query = query._replace(
            terms=(*query.terms, *history_terms(searcher, text, query, history, facet_filter))
        )
    return query


def _in_the_collections_words(searcher: Searcher, query: Query, facet_filter: FacetFilter) -> Query:
    pairs = _joinable(query)
    joined = [_stem_term("".join(pair), _WEIGHTS["correction"], pair[1], Origin.VARIANT) for pair in pairs]
    # The search needs the terms that do not select too, and reading all at once is quicker.
    idfs = searcher.idfs([*query.terms, *joined])
    # Of each typed word, the IDF of its commonest term.
    typed: dict[str, float] = {}
    held = set()
    for term, (idf, found) in zip(query.terms, idfs, strict=False):
        if term.selects:
            typed[term.word] = min(idf, typed.get(term.word, idf))
            held |= {term.word} if found else set()
    quoted = {token for phrase in query.phrases for _, token in analyzer.tokens(phrase)}
    words = [word for word in typed if analyzer.is_word(word) and word not in quoted][:_MOST_WORDS]
    if not words:
        return query
    languages = [query.language] if query.language else word_forms.languages_of(searcher)
    known = [code for code in languages if code in word_forms.LANGUAGES]
    added = [*_forms(searcher, words, known, held)] if known else []
    corrections = []
    explained = held | {term.word for term in added}
    absent = [word for word in words if word not in explained and word.lower() not in EVERYDAY]
    for word in absent[:_MOST_ABSENT]:
        terms, meant = _read_absent(searcher, word, facet_filter, any_language=not query.language)
        added += terms
        corrections += [(word, meant)] * bool(meant)
    # Two typed words that the collection more often writes as one, as "web site" for "website".
    for term, pair, (idf, found) in zip(joined, pairs, idfs[len(query.terms) :], strict=True):
        if found and idf <= max(typed[word] for word in pair):
            added.append(term)
    return query._replace(terms=distinct([*query.terms, *added]), corrections=tuple(corrections))


def _read_absent(
    searcher: Searcher, word: str, facet_filter: FacetFilter, *, any_language: bool
) -> tuple[list[QueryTerm], str]:
    """Terms for a word that no document has, by the likeliest reading that has any, and its correction if it is one."""
    lower, is_acronym = caseless(word), word.isupper() and len(word) <= _ACRONYM_LETTERS
    meant = "" if is_acronym else spelling.corrected(searcher, lower, 1, facet_filter)
    if not meant and any_language and (forms := list(_forms(searcher, [word], [], set()))):
        return forms, ""
    if not meant and (parts := word_forms.split_compound(searcher, lower)):
        return [_stem_term(part, _WEIGHTS["compound"], word, Origin.CORRECTION) for part in parts], ""
    if not (meant := meant or ("" if is_acronym else spelling.corrected(searcher, lower, 2, facet_filter))):
        return [], ""
    weight = _WEIGHTS["correction"]
    terms = word_terms(Script.SPACED, meant)
    return [t._replace(weight=weight * t.weight, word=word, origin=Origin.CORRECTION) for t in terms], meant


def _forms(searcher: Searcher, words: list[str], languages: list[str], held: set[str]) -> Iterator[QueryTerm]:
    latin = {caseless(word): word for word in words if word[0] < _LATIN_END}
    for lower, forms in word_forms.other_forms(searcher, list(latin), languages).items() if latin else ():
        word = latin[lower]
        origin = Origin.VARIANT if word in held else Origin.CORRECTION
        terms = [_stem_term(form, _WEIGHTS[kind], word, origin) for form, kind in forms]
        own, *idfs = searcher.idfs([_stem_term(lower, 1.0, word, Origin.TYPED), *terms])
        # A rare form of a common word is no more telling than the word.
        yield from (
            term._replace(weight=term.weight * min(own[0] / idf, 1.0))
            for term, (idf, found) in zip(terms, idfs, strict=True)
            if found
        )


def _joinable(query: Query) -> list[tuple[str, str]]:
    words = dict.fromkeys(term.word for term in query.terms if term.selects)
    return [pair for pair in pairwise(islice(words, _MOST_WORDS)) if analyzer.is_word("".join(pair))]


def _stem_term(form: str, weight: float, word: str, origin: Origin) -> QueryTerm:
    return QueryTerm(analyzer.stem(form), weight, word, True, origin)
