"""Reads a question about a conversation: its terms, the period that it names, and what kind of answer it is after."""

from __future__ import annotations

from typing import NamedTuple

from sheaf.ranking.model import MODEL
from sheaf.text import statements
from sheaf.text.periods import Period, period_in
from sheaf.text.query import Origin, Query, distinct, parse_query
from sheaf.text.stopwords import EVERYDAY


class Question(NamedTuple):
    text: str
    period: Period | None = None
    is_about_a_reply: bool = False
    is_for_advice: bool = False
    is_about_oneself: bool = False

    @classmethod
    def of(cls, text: str, now: int, *, is_message: bool = False) -> Question:
        """A day is not asked about in a message that only tells of it, nor in advice for today."""
        period, is_for_advice = period_in(text, now), statements.asks_for_advice(text)
        if period and ((is_message and not statements.asks(text)) or (is_for_advice and period.end > now)):
            period = None
        return cls(
            text,
            period,
            statements.asks_about_a_reply(text),
            is_for_advice,
            statements.asks_about_oneself(text),
        )

    def adapted(self, query: Query) -> Query:
        """Adds the words in which a change would be told."""
        # An old message that says "last week" means another one.
        period, share = self.period, MODEL["period"]["own_words"]
        naming = (
            {term.text for term in parse_query(period.phrase).terms}
            if period and period.is_relative
            else set()
        )
        terms = [
            t._replace(weight=share * t.weight, selects=False) if t.text in naming else t for t in query.terms
        ]
        if not any(term.selects for term in terms):
            terms = list(query.terms)
        return with_words(query._replace(terms=tuple(terms)), statements.related_words(self.text).of_change)

    def as_in_speech(self) -> Query:
        """Everyday words keep their full weight, since a conversation has enough of them for their IDF to tell."""
        query, share = parse_query(self.text), MODEL["query"]["everyday_word"]
        terms = (
            t._replace(weight=t.weight / share) if t.word.lower() in EVERYDAY else t for t in query.terms
        )
        return self.adapted(query._replace(terms=tuple(terms)))


def with_words(query: Query, related: str) -> Query:
    weight, terms = MODEL["statements"]["related_word"], parse_query(related).terms if related else ()
    added = (term._replace(weight=weight, origin=Origin.VARIANT) for term in terms if term.selects)
    return query._replace(terms=distinct([*query.terms, *added]))
