"""Turns a question set into training examples, with the product's own candidates and features.

The features are the same whatever fitted weights are committed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.fit.logit import Example
from benchmarks.processes import Served
from benchmarks.recall.collecting import HIT, Mode, collection_of
from benchmarks.recall.conversation_sets import Conversation
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import Question, recall
from benchmarks.recall.prompting import SESSION_ID, session_of
from sheaf import v1
from sheaf.cache.local import LocalCache
from sheaf.internal.v1 import GatherResponse, Position
from sheaf.ranking.model import MODEL, Features, Floats, RankingModel
from sheaf_assembler.collect.packer import pack, sentences_of
from sheaf_assembler.collect.request import Plan
from sheaf_assembler.evidence import sentence_ranker
from sheaf_assembler.evidence.confidence import confidence_stages
from sheaf_assembler.evidence.sentence_ranker import sentence_stages
from sheaf_assembler.sessions.window.recall import recall_features
from sheaf_indexer.bootstrap import open_engine
from sheaf_indexer.embedding.models import Models, ModelSettings
from sheaf_indexer.engine import Engine, Snapshot
from sheaf_indexer.search.events.matches import EventMatches
from sheaf_indexer.search.events.ranker import EventFeatures
from sheaf_indexer.search.events.recall import EventRecall
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.store import sessions
from sheaf_indexer.store.collections import EntryKind

_LEAST_CHARS = 12


class Gathered(NamedTuple):
    """A question, and what the indexer found for it."""

    question: Question
    plan: Plan
    reply: GatherResponse


class Labelled(NamedTuple):
    """One question's candidates."""

    stages: dict[str, Features]
    # A logit is per character, since the budget is. So a candidate's length is an offset, and not a feature.
    lengths: Floats
    evidence_shares: Floats

    def example(self, fitting: Sequence[str], model: RankingModel) -> Example:
        """For a fit of those stages. All other weights are `model`'s."""
        offsets = np.log(self.lengths)
        for stage, features in self.stages.items():
            for name in features.keys() - (MODEL.fitted[stage].keys() if stage in fitting else ()):
                offsets += model[stage][name] * features[name]
        columns = [self.stages[stage][name] for stage in fitting for name in MODEL.fitted[stage]]
        return Example(np.stack(columns, axis=1), offsets, self.lengths * self.evidence_shares)


def gathered_for(
    served: Served, data: DocumentSet, max_tokens: int, modes: Sequence[Mode]
) -> list[list[Gathered]]:
    """The questions in each of the modes."""

    def gathered(question: Question, mode: Mode) -> Gathered:
        plan = Plan.of(collection.prompt_request(question, max_tokens, mode))
        return Gathered(question, plan, served.indexer.call(plan.gather_request(Position()), GatherResponse))

    with collection_of(served, data.documents) as collection:
        return [[gathered(question, mode) for question in data.questions] for mode in modes]


def labelled_sentences(questions: Iterable[Gathered]) -> Iterator[Labelled]:
    for question, plan, reply in questions:
        sentences, gold = sentences_of(plan, reply), "\0".join(question.evidence)
        # A few characters, such as a fence, stand in the evidence by chance.
        shares = [
            recall(Question("", [text]), gold) * (len(text.strip()) >= _LEAST_CHARS)
            for text in sentences.text
        ]
        if any(shares):
            yield _labelled(sentence_stages(sentences, range(len(shares))), sentences.text, shares)


def labelled_batches(questions: Iterable[Gathered], model: RankingModel) -> Iterator[Labelled]:
    """Packs each with that model. The candidates are a hit, and a miss whose features are all zero."""
    with patch.object(sentence_ranker, "MODEL", model):
        packings = [(question, pack(plan, reply)) for question, plan, reply in questions if reply.documents]
    for question, (batch, sentences, scores, picks) in packings:
        stages = {
            stage: {name: np.array([value, 0.0]) for name, value in features.items()}
            for stage, features in confidence_stages(sentences, scores, picks).items()
        }
        is_hit = recall(question, batch.response.prompt) >= HIT
        yield Labelled(stages, np.ones(2), np.array([is_hit, not is_hit], np.float64))


def labelled_messages(
    served: Served, conversations: list[Conversation], modes: Sequence[Mode]
) -> list[list[Labelled]]:
    """In each of the modes. No RPC returns the events' features, so this opens the server's store too."""
    found: list[list[Labelled]] = [[] for _ in modes]
    with (
        closing(open_engine(served.data_dir, LocalCache())) as engine,
        closing(Models(engine.database, ModelSettings())) as models,
    ):
        for conversation in conversations:
            with session_of(served, conversation.messages, vectors=v1.RETRIEVAL_HYBRID in modes) as session:
                for mode, some in zip(modes, found, strict=True):
                    some += labelled_conversation(engine, models, session.collection, conversation, mode)
    return found


def labelled_conversation(
    engine: Engine, models: Models, collection: str, conversation: Conversation, mode: Mode
) -> Iterator[Labelled]:
    def read(snapshot: Snapshot) -> list[EventFeatures | None]:
        session, retriever = sessions.get(*snapshot.scope, SESSION_ID), Retriever(snapshot, models, mode)
        end = session.state.last_sequence + 1
        history = engine.histories.of_session(snapshot.transaction, snapshot.collection, session)
        return [
            EventRecall(EventMatches(snapshot, session, history, q.text, before=end), retriever).features()
            for q in conversation.questions
        ]

    for question, found in zip(
        conversation.questions, engine.read(collection, [EntryKind.EVENTS], read), strict=True
    ):
        messages = [conversation.messages[row] for row in found.rows] if found else []
        if found and any(shares := [message.content in question.evidence for message in messages]):
            speakers = recall_features([message.name for message in messages], question.text)
            yield _labelled(
                found.stages | {"recall": speakers}, [message.content for message in messages], shares
            )


def _labelled(
    stages: dict[str, Features], texts: Sequence[str], evidence_shares: Sequence[float]
) -> Labelled:
    return Labelled(
        stages, np.array(list(map(len, texts)), np.float64), np.array(evidence_shares, np.float64)
    )
