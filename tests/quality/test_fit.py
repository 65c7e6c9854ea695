import tomllib

import numpy as np
import pytest

from benchmarks.fit.examples import gathered_for, labelled_messages, labelled_sentences
from benchmarks.fit.logit import Example, fit
from benchmarks.fit.weights_file import with_fitted
from benchmarks.processes import Served
from benchmarks.recall.conversation_sets import Conversation, Message
from benchmarks.recall.document_sets import DocumentSet
from benchmarks.recall.measure import Question
from sheaf.ranking.model import MODEL, WEIGHTS_FILE
from sheaf.text.sentences import sentences
from sheaf.v1 import RETRIEVAL_WORDS
from tests.quality.questions import DATA, QUESTIONS


def examples(weights, count, seed=0):
    """Each question's evidence is one candidate, drawn by the model with these weights."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        features, offsets = random.random((12, len(weights))), random.random(12)
        drawn = np.argmax(features @ weights + offsets + random.gumbel(size=12))
        yield Example(features, offsets, np.eye(12)[drawn])


def test_the_fit_finds_the_weights_that_made_the_data():
    assert fit([list(examples([4.0, -2.0, 0.0], 4000))]) == pytest.approx([4.0, -2.0, 0.0], abs=0.2)


def test_a_large_set_counts_no_more_than_a_small_one():
    first, second = list(examples([3.0], 100)), list(examples([-1.0], 100, seed=1))
    assert fit([first * 10, second]) == pytest.approx(fit([first, second]))


def test_writing_weights_changes_only_their_lines():
    text = WEIGHTS_FILE.read_text("utf-8")
    assert with_fitted(text, MODEL.fitted) == text
    changed = tomllib.loads(with_fitted(text, {"sentence": {"local_idf": 9.5}}))
    assert changed["fitted"] == {**MODEL.fitted, "sentence": {**MODEL.fitted["sentence"], "local_idf": 9.5}}
    assert changed["fixed"] == MODEL.fixed


def test_a_weight_that_cannot_be_written_is_an_error():
    assert with_fitted("[fitted.s]\na=0\n", {"s": {"a": 1.5}}) == "[fitted.s]\na = 1.5\n"
    with pytest.raises(ValueError, match="on its own line"):
        with_fitted("[fitted]\ns = {a = 0}\n", {"s": {"a": 1.5}})


@pytest.fixture
def served(sheaf):
    return Served(
        sheaf.services.indexer,
        sheaf.services.assembler,
        sheaf.address("assembler"),
        sheaf.services.settings.data_path,
    )


def test_a_fit_on_documents_favours_the_sentences_with_the_querys_terms(served):
    documents = {file.name: file.read_text("utf-8") for file in (DATA / "documents").iterdir()}
    lines = [line for text in documents.values() for line in sentences(text)]
    questions = labelled(QUESTIONS["documents"], lines)
    (gathered,) = gathered_for(served, DocumentSet(documents, questions), 500, [RETRIEVAL_WORDS])
    weights = fit([[each.example(["sentence"], MODEL) for each in labelled_sentences(gathered)]])
    named = dict(zip(MODEL.fitted["sentence"], weights, strict=True))
    assert min(named["passage_score"], named["local_idf"]) > 1


def test_a_fit_on_a_conversation_learns_that_answers_follow_their_questions(served):
    lines = (DATA / "conversation.txt").read_text("utf-8").splitlines()
    messages = [Message(("user", "assistant")[n % 2], "", line) for n, line in enumerate(lines)]
    conversation = Conversation(messages, labelled(QUESTIONS["conversation"], lines))
    (found,) = labelled_messages(served, [conversation], [RETRIEVAL_WORDS])
    weights = fit([[each.example(["event", "recall"], MODEL) for each in found]])
    named = dict(zip([*MODEL.fitted["event"], *MODEL.fitted["recall"]], weights, strict=True))
    assert max(named, key=named.get) == "score_before"


def labelled(questions, lines):
    return [
        Question(question, [line for line in lines if answer in " ".join(line.split())])
        for question, answer in questions.items()
    ]
