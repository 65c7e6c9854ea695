"""Gathers what speaks for each event: its words, its meaning, its time, and what kind of statement it is."""

from __future__ import annotations

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf.text.query import parse_query
from sheaf.text.statements import Cue
from sheaf.text.stopwords import EVERYDAY
from sheaf_indexer.search.events import statements
from sheaf_indexer.search.events.matches import MOST_MATCHES, EventMatches
from sheaf_indexer.search.events.ranker import Signals
from sheaf_indexer.search.fusion import query_weight
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind

# Of each kind that counts without a match, so many of the newest.
_UNMATCHED, _UNMATCHED_CHANGES = 60, 3
_SUBJECT_CHARS, _SUBJECT_TERMS = 120, 12


def signals_of(matches: EventMatches, retriever: Retriever) -> Signals:
    timeline, question = matches.timeline, matches.question
    near = retriever.neighbours(
        EntryKind.EVENTS,
        question.text,
        (),
        matches.query,
        lambda: timeline.ids[matches.can_match],
        own=matches.owners_indexes and matches.owners_indexes.vectors,
    )
    signals = Signals(
        matches.best(matches.words),
        query_weight(matches.query, matches.words),
        timeline.by_row({id: passages[0] for id, passages in near.nearness.items()}),
        near.trust,
    )
    _steer_to_the_period(matches, signals)
    for row, share in statements.shares_of_repeats(timeline, question, signals.scores).items():
        signals.scores[row] *= share
    if question.is_for_advice and not timeline.is_of_a_group:
        for name, cue in (("liking_for_advice", Cue.LIKES), ("avoidance_for_advice", Cue.AVOIDS)):
            signals.reasons[name] = matches.newest(timeline.has(cue), _UNMATCHED)
    _find_newest_words(matches, signals)
    return signals


def _steer_to_the_period(matches: EventMatches, signals: Signals) -> None:
    """Only if anything was said in it."""
    timeline, period = matches.timeline, matches.question.period
    if not period or not (closeness := period.closeness(timeline.times) * matches.can_match).any():
        return
    if matches.words.total > MOST_MATCHES:
        # The period's matches may all be below the best of all time.
        inside = matches.best(matches.search(matches.query.terms, np.flatnonzero(closeness)))
        matching = matches.words.among(timeline.ids[list(inside)].tolist())
        signals.scores.update({row: score for row, score in inside.items() if timeline.ids[row] in matching})
    for values in (signals.scores, signals.nearness):
        for row, factor in zip(values, period.factors(timeline.times[list(values)]).tolist(), strict=True):
            values[row] *= factor
    signals.reasons["said_in_period"] = matches.newest(timeline.is_users & (closeness == 1), _UNMATCHED)


def _find_newest_words(matches: EventMatches, signals: Signals) -> None:
    timeline, question, scores = matches.timeline, matches.question, signals.scores
    best = max(scores.values(), default=1.0)
    strengths = {row: score / best for row, score in scores.items()}
    for row, nearness in signals.nearness.items():
        strengths[row] = max(strengths.get(row, 0.0), signals.trust * nearness)
    stated = statements.on_the_subject(timeline, question, strengths)
    if stated and not (question.period or timeline.is_of_a_group):
        changes = matches.newest(timeline.has(Cue.CHANGES) & timeline.is_after(stated[0]), _UNMATCHED)
        stated += [row for row in _sharing_a_word(matches, stated[0], changes) if row not in stated]
        signals.reasons["later_change"] = changes[: _UNMATCHED_CHANGES * question.is_about_oneself]
    signals.newest_words.extend(statements.newest_words(timeline, stated, strengths))
    signals.possible_updates.extend(statements.possible_updates(timeline, question, scores))


def _sharing_a_word(matches: EventMatches, statement: int, others: list[int]) -> list[int]:
    """Those with a telling word of the statement's, as "I left Berlin" has of "I live in Berlin"."""
    id = int(matches.timeline.ids[statement])
    if not (event := others and sessions.events(*matches.snapshot.scope, [id]).get(id)):
        return []
    terms = parse_query(matches.snippet(id, event, _SUBJECT_CHARS)[:_SUBJECT_CHARS]).terms
    telling = [term for term in terms if term.selects and term.word.lower() not in EVERYDAY][:_SUBJECT_TERMS]
    found = matches.search(telling, np.array(others))
    rarest = max((idf for idf, is_held in found.idfs if is_held), default=0.0)
    least = MODEL["statements"]["least_of_rarest_word"] * rarest
    return [row for row, score in matches.best(found).items() if score >= least]
