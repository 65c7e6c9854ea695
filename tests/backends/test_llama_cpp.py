"""The two routes, on a real server."""

import numpy as np

from sheaf import v1
from sheaf_indexer.index.vector.protocol import unit
from sheaf_indexer.inference.catalog import RERANK_MODELS
from sheaf_indexer.inference.remote import RemoteEmbedder, RemoteReranker
from tests.backends.llama_server import llama_server
from tests.support.harness import Harness
from tests.support.meaning import NOTES, QUESTIONS, embedded, embedder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def test_its_embeddings_find_by_meaning_though_a_passage_is_too_long_for_it(tmp_path):
    options = ("--embeddings", "--api-key", "secret", "--batch-size", "64", "--ubatch-size", "64")
    with llama_server(MODEL, tmp_path, *options) as url:
        texts = list(NOTES.values())
        theirs = RemoteEmbedder(url, "mini", "secret").in_background(texts)
        assert (unit(theirs) * unit(embedder(MODEL).in_background(texts))).sum(axis=1).min() > 0.98
        with Harness.start(
            tmp_path / "data", embedding_model="mini", embedding_url=url, model_key="secret"
        ) as sheaf:
            sheaf.write(
                NOTES | {"long.md": "Telescopes show distant galaxies and nebulae on clear nights. " * 11}
            )
            assert embedded(sheaf) == v1.Embedding(model="mini", done=len(NOTES) + 1, pending=0)
            for question, path in (QUESTIONS | {"astronomy": "long.md"}).items():
                assert sheaf.find(question)[0] == path


def test_its_reranker_scores_each_passage_and_serves_a_batch(tmp_path):
    """Its scores are not those of the local model, since llama.cpp gives a BERT no segment ids."""
    with llama_server(RERANK_MODELS["english"], tmp_path, "--reranking") as url:
        remote, texts = RemoteReranker(url, "any", ""), list(NOTES.values())
        forward, backward = (remote.logits("kneading dough", each, 60) for each in (texts, texts[::-1]))
        assert forward.std() > 0.1
        assert np.allclose(forward, backward[::-1], atol=0.05)
        with Harness.start(tmp_path / "data", rerank_model="any", rerank_url=url) as sheaf:
            sheaf.write(NOTES)
            assert sheaf.batch("dough battery").batch.retrieval == v1.RETRIEVAL_RERANKED
