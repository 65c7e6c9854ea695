"""Says how likely each unit is to be evidence, and how well what was picked covers the topic."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sheaf import v1
from sheaf.internal.v1 import Source
from sheaf.sentences import Kind
from sheaf_assembler.collect.units import Unit
from sheaf_assembler.topic import Topic

_OWN, _BEFORE, _AFTER, _PASSAGE = 5.0, 1.2, 0.6, 8.0
_PHRASE = 4.0
_HEADING = -2.0


def score(units: Sequence[Unit], topic: Topic) -> None:
    for unit in units:
        unit.hits = topic.hits(unit.text)
    best_passage = max((unit.excerpt.score for unit in units), default=0.0) or 1.0
    best_unit = max((topic.weight(unit.hits) for unit in units), default=0.0) or 1.0
    for unit in units:
        own = _OWN * topic.weight(unit.hits)
        own += _BEFORE * topic.weight(unit.before.hits) if unit.before else 0
        own += _AFTER * topic.weight(unit.after.hits) if unit.after else 0
        odds = own / best_unit + _PASSAGE * unit.excerpt.score / best_passage
        odds += _PHRASE * topic.has_phrase(unit.text) + _HEADING * (unit.kind == Kind.HEADING)
        unit.worth = math.exp(odds)


def coverage(source: Source, picked: Sequence[Unit], topic: Topic) -> float:
    """Terms count fully when they stand together, and partly when they are spread over the document."""
    names = topic.hits(" ".join([source.title, *source.aliases, *source.tags, source.path.replace("/", " ")]))
    everywhere, together = names, topic.coverage(names)
    for unit in picked:
        near = names | unit.hits | topic.hits(unit.excerpt.heading)
        near |= unit.before.hits if unit.before and unit.before.picked else 0
        everywhere |= near
        together = max(together, topic.coverage(near))
    return 0.7 * together + 0.3 * topic.coverage(everywhere)


def relevance(covered: float) -> v1.Relevance.ValueType:
    return (
        v1.RELEVANCE_HIGH if covered >= 0.6 else v1.RELEVANCE_MEDIUM if covered >= 0.35 else v1.RELEVANCE_LOW
    )
