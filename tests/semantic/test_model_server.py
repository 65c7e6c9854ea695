"""A model server that is slow, away or strict costs no answer and no vector."""

import threading
import time
from email.utils import formatdate

import numpy as np
import pytest

from sheaf import v1
from sheaf_indexer.inference.protocol import ModelError
from sheaf_indexer.inference.remote import RemoteEmbedder
from tests.support.meaning import CAR, NOTES, embedded, embedder
from tests.support.measures import paths_of
from tests.support.processes import eventually, write_folder

ASKED = f"{CAR} yeast"


def test_while_the_model_is_away_the_answer_is_by_words_and_is_not_kept(sheaf, server):
    sheaf.write(NOTES)
    embedded(sheaf)
    server.before = lambda _: (503, {})
    for _ in range(2):
        batch = sheaf.batch(ASKED)
        assert (batch.batch.retrieval, paths_of([batch]), batch.cache.hit) == (
            v1.RETRIEVAL_WORDS,
            ["home/bread.md"],
            False,
        )
    problem = sheaf.call("GetStatus").embedding.problem
    assert "503" in problem
    assert "refused" not in problem
    server.before = lambda _: None
    eventually(lambda: sheaf.batch(ASKED).batch.retrieval == v1.RETRIEVAL_HYBRID)
    assert "home/car.md" in paths_of([sheaf.batch(ASKED)])
    assert not sheaf.call("GetStatus").embedding.problem


def test_a_slow_model_leaves_the_caller_time_for_an_answer(sheaf, server):
    sheaf.write(NOTES)
    embedded(sheaf)
    release = threading.Event()
    server.before = lambda _: release.wait(60) and None
    request = v1.FindCandidatesRequest(query=ASKED)
    reply = sheaf.services.indexer.call(request, v1.FindCandidatesResponse, timeout=3)
    assert (reply.retrieval, len(reply.candidates)) == (v1.RETRIEVAL_WORDS, 1)
    release.set()
    # One caller's deadline does not take the model from the others.
    assert sheaf.call("FindCandidates", query=ASKED).retrieval == v1.RETRIEVAL_HYBRID


def test_retry_after_is_respected(sheaf, server):
    refused = []

    def once(inputs):
        if "\n" in inputs[0] and not refused:
            refused.append(time.monotonic())
            return 429, {"Retry-After": 2}
        return None

    server.before = once
    sheaf.write(NOTES)
    assert embedded(sheaf).done == len(NOTES)
    assert min(at for at, _, _ in server.requests if at > refused[0]) >= refused[0] + 2


def test_retry_after_may_be_a_date(server):
    server.before = lambda _: (503, {"Retry-After": formatdate(time.time() + 1000, usegmt=True)})
    with pytest.raises(ModelError) as raised:
        RemoteEmbedder(server.url, "small", "").queries(["a"], 30)
    assert 900 < raised.value.retry_after <= 1000


def test_limits_on_inputs_are_found_and_then_kept(server):
    server.before = lambda inputs: (413, {}) if len(inputs) > 5 or max(map(len, inputs)) > 200 else None
    remote, texts = RemoteEmbedder(server.url, "small", ""), [f"Text {n}." for n in range(20)]
    assert np.allclose(remote.in_background(texts), embedder().queries(texts, 60))
    server.requests.clear()
    remote.in_background(texts)
    assert [len(inputs) for _, inputs, _ in server.requests] == [5] * 4
    assert remote.in_background(["A long text. " * 50, "Short."]).any(axis=1).all()


def test_a_text_that_is_always_refused_holds_up_no_other(sheaf, server):
    server.before = lambda inputs: (400, {}) if any("Ferns" in text for text in inputs) else None
    sheaf.write(NOTES)
    embedded(sheaf)
    assert (sheaf.find(CAR)[0], sheaf.find("fronds")[0]) == ("home/car.md", "home/plants.md")


def test_a_text_that_always_fails_stays_pending_and_holds_up_no_other(sheaf, server):
    server.before = lambda inputs: (500, {}) if any("Credentials" in text for text in inputs) else None
    sheaf.write(NOTES)
    eventually(lambda: (status := sheaf.call("GetStatus").embedding).pending == 1 and "500" in status.problem)
    assert sheaf.find(CAR)[0] == "home/car.md"
    server.before = lambda _: None
    assert embedded(sheaf) == v1.Embedding(model="small", done=len(NOTES), pending=0)


def test_a_question_does_not_sit_out_a_long_pause(command, server, tmp_path):
    server.before = lambda _: (429, {"Retry-After": 3000})
    options = (
        "--from",
        write_folder(tmp_path / "notes", NOTES),
        "--embedding-model",
        "small",
        "--embedding-url",
        server.url,
    )
    assert "Knead" in command.run("collect", "yeast", *options).stdout
    assert len(server.requests) == 1


def test_a_mistyped_url_does_not_replace_one_that_works(command, server, tmp_path):
    command.run(
        "index",
        write_folder(tmp_path / "notes", NOTES),
        "--embedding-model",
        "small",
        "--embedding-url",
        server.url,
    )
    assert (
        "404"
        in command.run(
            "status", "--embedding-model", "small", "--embedding-url", f"{server.url}x", status=1
        ).stderr
    )
    assert "6 done." in command.run("status").stdout


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/", "/v1/embeddings"])
def test_the_url_may_end_anywhere_and_the_key_is_sent(server, ending):
    RemoteEmbedder(server.url.removesuffix("/v1") + ending, "small", "secret").queries(["a"], 30)
    assert server.requests[0][2] == "Bearer secret"


@pytest.mark.parametrize("vectors", [np.zeros((1, 4)), np.full((2, 4), np.nan), np.zeros((2, 0))])
def test_a_reply_without_a_vector_for_each_input_is_an_error(server, vectors):
    server.vectors = lambda _: vectors
    with pytest.raises(ModelError, match="no usable result"):
        RemoteEmbedder(server.url, "small", "").queries(["a", "b"], 30)


def test_the_command_says_why_it_cannot_embed_and_the_words_are_indexed(command, server, tmp_path):
    server.before = lambda _: (401, {})
    options = ("--embedding-model", "small", "--embedding-url", server.url, "--model-key", "hush-hush")
    said = command.run("index", write_folder(tmp_path / "notes", NOTES), *options, status=1)
    assert "6 pending" in said.stdout
    assert "401 Unauthorized; check --model-key" in said.stdout
    assert "Knead" in command.run("collect", "yeast").stdout
    assert not [file for file in command.data_dir.glob("store.*") if b"hush-hush" in file.read_bytes()]
