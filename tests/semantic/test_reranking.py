import threading

import pytest

from sheaf import v1
from tests.support.harness import error_of
from tests.support.meaning import NOTES, embedded, reranker
from tests.support.measures import paths_of

QUESTION = "how many people live in Berlin?"
DOCUMENTS = NOTES | {
    "answer.md": "Berlin has a population of about 3.7 million, and many more live around it.",
    "echo.md": "Many people ask how to live well. Berlin is a word in a song.",
}


@pytest.fixture(params=["local", "remote"])
def reranking(request, start, server, tmp_path):
    reranker()
    remote = {"rerank_url": server.url} if request.param == "remote" else {}
    with start(tmp_path, rerank_model="english", **remote) as sheaf:
        sheaf.write(DOCUMENTS)
        yield sheaf


def test_the_answer_gains_on_a_passage_that_only_has_the_words(reranking):
    def lead(**fields):
        scores = dict(reranking.ranking(QUESTION, **fields))
        return scores["answer.md"] / scores["echo.md"]

    assert lead() > 1.2 * lead(retrieval=v1.RETRIEVAL_WORDS)
    batches = reranking.walk(QUESTION, max_docs=1)
    assert (batches[0].batch.retrieval, sorted(paths_of(batches))) == (
        v1.RETRIEVAL_RERANKED,
        ["answer.md", "echo.md"],
    )


def test_a_slow_reranker_leaves_the_hybrid_answer_within_the_deadline(start, server, tmp_path):
    release = threading.Event()
    server.before = lambda _: release.wait(60) and None
    reranker()
    with start(tmp_path, embedding_model="english", rerank_model="any", rerank_url=server.url) as sheaf:
        sheaf.write(DOCUMENTS)
        embedded(sheaf)
        request = v1.CollectContextRequest(topic=QUESTION, max_batches=1)
        (batch,) = sheaf.services.assembler.stream(request, v1.CollectContextResponse, timeout=4)
        assert (batch.batch.retrieval, "answer.md" in paths_of([batch])) == (v1.RETRIEVAL_HYBRID, True)
        release.set()
        assert sheaf.batch(QUESTION).batch.retrieval == v1.RETRIEVAL_RERANKED
        assert sheaf.batch(QUESTION, retrieval=v1.RETRIEVAL_HYBRID).batch.retrieval == v1.RETRIEVAL_HYBRID


@pytest.mark.parametrize(
    ("mode", "option"),
    [(v1.RETRIEVAL_HYBRID, "--embedding-model"), (v1.RETRIEVAL_RERANKED, "--rerank-model")],
)
def test_asking_for_more_than_the_server_has_is_a_named_error(fresh, mode, option):
    sheaf = fresh()
    sheaf.write(NOTES)
    sheaf.call("AppendEvents", session_id="s", events=[v1.Event(role="user", content="Hello.")])
    assert sheaf.batch("yeast").batch.retrieval == v1.RETRIEVAL_WORDS
    errors = [
        error_of(sheaf.batch, "yeast", retrieval=mode),
        error_of(sheaf.find, "yeast", retrieval=mode),
        error_of(sheaf.call, "Retrieve", query="yeast", retrieval=mode),
        error_of(sheaf.call, "BuildPrompt", session_id="s", retrieval=mode),
    ]
    assert {(error.reason, option in error.message) for error in errors} == {("MODEL_REQUIRED", True)}
