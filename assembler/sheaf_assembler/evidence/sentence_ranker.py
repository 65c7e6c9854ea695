"""Says how likely each unit is to be evidence, and how well what was picked covers the topic."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from sheaf import v1
from sheaf.cancellation import with_checkpoints
from sheaf.internal.v1 import EvidenceDocument
from sheaf.text.sentences import Kind
from sheaf_assembler.evidence.query_terms import Topic
from sheaf_assembler.evidence.sentences import Unit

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
    for unit in with_checkpoints(units):
        unit.hits = topic.hits(unit.text)
    telling = topic.local_idf_weights([unit.hits for unit in units])
    best_telling = max(telling.values()) or 1.0
    best_weight = max(map(topic.weight, telling)) or 1.0
    best_passage = max(unit.excerpt.score for unit in units) or 1.0
    for unit in units:
        text, hits = unit.text, unit.hits
        logit = _PASSAGE * unit.excerpt.score / best_passage + _TELLING * telling[hits] / best_telling
        logit += _COVERAGE * topic.weight(hits) / (topic.attainable or 1.0)
        logit += _WITH_BEFORE * topic.weight(hits | unit.before.hits if unit.before else hits) / best_weight
        logit += _AFTER * topic.weight(unit.after.hits) / best_weight if unit.after else 0.0
        logit += _QUESTION * (text.rstrip()[-1] in "?？") + _PHRASE * topic.has_phrase(text)
        logit += _BY_KIND.get(unit.kind, 0.0)
        if "](" in text or "://" in text:  # a table of contents matches well and says nothing
            logit += _LINK_TARGETS * sum(map(len, _LINK_TARGET.findall(text))) / len(text)
        unit.worth = math.exp(logit)


def coverage(source: EvidenceDocument, picked: Sequence[Unit], topic: Topic) -> float:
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
