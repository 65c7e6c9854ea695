"""Turns a question set into training examples, with the product's own candidates and features.

The examples are the same whatever fitted weights are committed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.fit.logit import Example
from benchmarks.processes import Served
from benchmarks.recall.collecting import HIT, collection_of
from benchmarks.recall.conversation_sets import Conversation
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import Question, recall
from benchmarks.recall.prompting import SESSION_ID, session_of
from sheaf.internal.v1 import GatherResponse, Position
from sheaf.ranking.model import MODEL, Features, RankingModel, Weights
from sheaf_assembler.collect.packer import pack, sentences_of
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.evidence import sentence_ranker
from sheaf_assembler.evidence.confidence import confidence_features
from sheaf_assembler.evidence.sentence_ranker import sentence_features
from sheaf_assembler.sessions.window.recall import recall_features
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.search.event_ranker import event_features
from sheaf_indexer.search.event_recall import EventRecall
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind

# The stages whose weights each kind of set fits, together.
SENTENCE_STAGES = ("sentence",)
CONFIDENCE_STAGES = ("confidence",)
CONVERSATION_STAGES = ("event", "recall")
_LEAST_CHARS = 12


class Gathered(NamedTuple):
    """A question, and what the indexer found for it."""

    question: Question
    plan: Plan
    reply: GatherResponse


def gathered_for(served: Served, data: DocumentSet, max_tokens: int) -> Iterator[Gathered]:
    with collection_of(served, data.documents) as collection:
        for question in data.questions:
            plan = Plan.of(collection.prompt_request(question, max_tokens))
            yield Gathered(
                question, plan, served.indexer.call(plan.gather_request(Position()), GatherResponse)
            )


def sentence_examples(questions: Iterable[Gathered]) -> Iterator[Example]:
    for question, plan, reply in questions:
        sentences, gold = sentences_of(plan, reply), "\0".join(question.evidence)
        # A few characters, such as a fence, stand in the evidence by chance.
        shares = [
            recall(Question("", [text]), gold) * (len(text.strip()) >= _LEAST_CHARS)
            for text in sentences.text
        ]
        if any(shares):
            features = sentence_features(sentences, range(len(shares)))
            yield _example(dict(zip(SENTENCE_STAGES, [features], strict=True)), sentences.text, shares)


def confidence_examples(questions: Iterable[Gathered], fitted: Weights) -> Iterator[Example]:
    """Packs each with those sentence weights. The candidates are a hit, and a miss whose features are all zero."""
    with patch.object(sentence_ranker, "MODEL", RankingModel(fitted, MODEL.fixed)):
        packings = [(question, pack(plan, reply)) for question, plan, reply in questions if reply.documents]
    for question, (batch, sentences, scores, picks) in packings:
        features = confidence_features(sentences, scores, picks)
        row = np.array([features[name] for name in MODEL.fitted["confidence"]])
        is_hit = recall(question, batch.response.prompt) >= HIT
        yield Example(np.stack([row, 0 * row]), np.zeros(2), np.array([is_hit, not is_hit], np.float64))


def conversation_examples(
    served: Served, engine: Engine, conversations: list[Conversation]
) -> Iterator[Example]:
    """`engine` is on the store that `served` writes. No RPC returns the events' own BM25 scores."""
    for conversation in conversations:
        with session_of(served, conversation.messages) as session:
            for question in conversation.questions:
                if not (scores := _event_scores(engine, session.collection, question.text)):
                    continue
                sequences, features = event_features(scores, len(conversation.messages))
                messages = [conversation.messages[sequence - 1] for sequence in sequences]
                if any(shares := [message.content in question.evidence for message in messages]):
                    stages = [
                        features,
                        recall_features([message.name for message in messages], question.text),
                    ]
                    texts = [message.content for message in messages]
                    yield _example(dict(zip(CONVERSATION_STAGES, stages, strict=True)), texts, shares)


def _event_scores(engine: Engine, collection: str, query: str) -> dict[int, float]:
    def read(snapshot: Snapshot) -> dict[int, float]:
        session = sessions.get(*snapshot.scope, SESSION_ID)
        return EventRecall(snapshot, session, query, before=session.state.last_sequence + 1).scores

    return engine.read(collection, [EntryKind.EVENTS], read)


def _example(stages: dict[str, Features], texts: Sequence[str], evidence_shares: Sequence[float]) -> Example:
    """A logit is per character, since the budget is. So a candidate's length is an offset, and not a feature."""
    lengths = np.array([len(text) for text in texts], np.float64)
    offsets = np.log(lengths)
    for stage, features in stages.items():
        for name in features.keys() - MODEL.fitted[stage].keys():
            offsets += MODEL[stage][name] * features[name]
    columns = [features[name] for stage, features in stages.items() for name in MODEL.fitted[stage]]
    return Example(np.stack(columns, axis=1), offsets, lengths * evidence_shares)
