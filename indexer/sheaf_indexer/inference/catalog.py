"""From a model setting to a model."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sheaf.errors import Reason, SheafError, missing_extra, quoted
from sheaf_indexer.inference.model_files import model_files
from sheaf_indexer.inference.protocol import Embedder, ModelError, Reranker

NONE = "none"
# docs/relevance.md says why these.
EMBEDDING_MODELS = {
    "english": "ibm-granite/granite-embedding-30m-english",
    "multilingual": "ibm-granite/granite-embedding-107m-multilingual",
}
RERANK_MODELS = {
    "english": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "multilingual": "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
}
# A model that loads may still not run.
_TRIAL = "A trial."
_PACKAGES = (
    "huggingface_hub",
    "ml_dtypes",
    "numkong",
    "onnx",
    "onnxruntime",
    "safetensors",
    "tokenizers",
    "usearch",
)


class Choice(NamedTuple):
    # A folder's is its absolute path.
    name: str
    url: str = ""

    @classmethod
    def of(cls, name: str, url: str, role: str) -> Choice | None:
        """Checks the settings `--{role}-model` and `--{role}-url`. None if neither is given."""
        if name == NONE:
            return cls(NONE)
        if not name:
            if url:
                raise SheafError(
                    Reason.INVALID_ARGUMENT, f"--{role}-url needs --{role}-model, to name its model"
                )
            return None
        require_extra(f"--{role}-model")
        if url:
            return cls(name, _checked_url(url, f"--{role}-url"))
        if name not in EMBEDDING_MODELS and (folder := Path(name).expanduser()).is_dir():
            return cls(str(folder.resolve()))
        if name.startswith(("/", ".", "~")):
            raise SheafError(
                Reason.INVALID_ARGUMENT, f"--{role}-model is {quoted(name, 300)}, which is no folder"
            )
        return cls(name)


def require_extra(what: str) -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise missing_extra(what, "semantic")


def open_embedder(choice: Choice, key: str, threads: int) -> Embedder:
    require_extra(f"the embedding model {quoted(choice.name)}")
    if choice.url:
        from sheaf_indexer.inference.remote import RemoteEmbedder

        return RemoteEmbedder(choice.url, choice.name, key)
    from sheaf_indexer.inference.local import LocalEmbedder

    with _loading(choice.name):
        embedder = LocalEmbedder(model_files(EMBEDDING_MODELS.get(choice.name, choice.name)), threads)
        embedder.queries([_TRIAL], math.inf)
        return embedder


def open_reranker(choice: Choice, key: str) -> Reranker:
    if choice.url:
        from sheaf_indexer.inference.remote import RemoteReranker

        return RemoteReranker(choice.url, choice.name, key)
    from sheaf_indexer.inference.local import LocalReranker

    with _loading(choice.name):
        reranker = LocalReranker(model_files(RERANK_MODELS.get(choice.name, choice.name)))
        reranker.logits(_TRIAL, [_TRIAL], math.inf)
        return reranker


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except SheafError:
        raise
    # The four libraries that read a model's files have no error type in common.
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ModelError(
            f"the files of the model {quoted(name, 300)} are damaged or unusable ({cause})"
        ) from error


def _checked_url(url: str, option: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return url
    except ValueError:
        pass
    # The store keeps the URL, so it may hold no password.
    problem = f"{option} must look like http://host:8080/v1, with any secret in --model-key"
    raise SheafError(Reason.INVALID_ARGUMENT, problem)
