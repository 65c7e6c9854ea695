"""Says how likely each unit is to be evidence, and how well what was picked covers the topic."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from sheaf import v1
from sheaf.internal.v1 import Source
from sheaf.rpc.calls import giving_way
from sheaf.sentences import Kind
from sheaf_assembler.collect.units import Unit
from sheaf_assembler.topic import Topic

# Log odds, rounded from a conditional logit fitted across seven question sets. Each of the first five
# multiplies a value from 0 to 1.
_PASSAGE = 8.0
_TELLING = 2.8
_COVERAGE = 1.0
_WITH_BEFORE = 1.5
_AFTER = 0.4
_QUESTION = -1.2
# Set by reading results on technical Markdown, of which those sets have none.
_PHRASE = 4.0
_BY_KIND: dict[int, float] = {Kind.HEADING: -2.0, Kind.LINES: -0.7}
_LINK_TARGETS = -5.0
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)|https?://\S+")


def score(units: Sequence[Unit], topic: Topic) -> None:
    for unit in giving_way(units):
        unit.hits = topic.hits(unit.text)
    telling = topic.telling_weights([unit.hits for unit in units])
    best_telling = max(telling.values()) or 1.0
    best_weight = max(map(topic.weight, telling)) or 1.0
    best_passage = max(unit.excerpt.score for unit in units) or 1.0
    for unit in units:
        text, hits = unit.text, unit.hits
        odds = _PASSAGE * unit.excerpt.score / best_passage + _TELLING * telling[hits] / best_telling
        odds += _COVERAGE * topic.weight(hits) / (topic.attainable or 1.0)
        odds += _WITH_BEFORE * topic.weight(hits | unit.before.hits if unit.before else hits) / best_weight
        odds += _AFTER * topic.weight(unit.after.hits) / best_weight if unit.after else 0.0
        odds += _QUESTION * (text.rstrip()[-1] in "?？") + _PHRASE * topic.has_phrase(text)
        odds += _BY_KIND.get(unit.kind, 0.0)
        if "](" in text or "://" in text:  # a table of contents matches well and says nothing
            odds += _LINK_TARGETS * sum(map(len, _LINK_TARGET.findall(text))) / len(text)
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
