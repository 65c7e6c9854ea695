"""Models that run in this process."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sheaf.cancellation import raise_if_cancelled
from sheaf.errors import quoted
from sheaf_indexer.background import lower_priority
from sheaf_indexer.inference.encoder import Encoder
from sheaf_indexer.inference.model_files import ModelFiles
from sheaf_indexer.inference.protocol import Floats, ModelError, Prefixes

_MODULES = ("Transformer", "Pooling", "Normalize")
# The two layers of a classifier's head, as BERT and RoBERTa name them.
_HEADS = (("classifier.dense", "classifier.out_proj"), ("pooler.dense", "classifier"))


class LocalEmbedder:
    def __init__(self, files: ModelFiles, threads: int) -> None:
        pooling = files.settings("1_Pooling/config.json")
        modes = [name for name, is_on in pooling.items() if name.startswith("pooling_mode_") and is_on]
        mode = pooling.get("pooling_mode") or "+".join(name.split("_")[2] for name in modes) or "mean"
        modules = {module["type"].rpartition(".")[2] for module in files.settings("modules.json")}
        if mode not in ("cls", "mean") or not modules <= set(_MODULES) or _is_classifier(files):
            raise ModelError(
                f"{quoted(files.name, 300)} is no embedding model with mean or CLS pooling; "
                "choose another, or run it in a server and give its URL"
            )
        self._pooled = slice(1 if mode == "cls" else None)
        self._encoder = Encoder(files, first_token_only=mode == "cls")
        prompts = files.settings("config_sentence_transformers.json").get("prompts") or {}
        stated = Prefixes(prompts.get("query") or "", prompts.get("passage") or prompts.get("document") or "")
        self._prefixes = stated if any(stated) else Prefixes.by_name(files.name)
        self.fingerprint = f"{self._encoder.fingerprint} {mode} {self._prefixes.passage}"
        self._pool = ThreadPoolExecutor(threads, "embed", lower_priority)

    def queries(self, texts: Sequence[str], seconds: float) -> Floats:
        feeds = (self._encoder.feed(self._prefixes.query + text) for text in texts)
        return np.stack([self._vector(self._encoder.run(feed)) for feed in feeds])

    def in_background(self, texts: Sequence[str], *, as_queries: bool = False) -> Floats:
        # The pool only runs the graph. A thread of low priority that held the GIL would hold up every call.
        prefix = self._prefixes.query if as_queries else self._prefixes.passage
        feeds = (self._encoder.feed(prefix + text) for text in texts)
        try:
            outputs = self._pool.map(self._encoder.run, feeds)
        except RuntimeError as error:
            raise ModelError("the program is exiting") from error
        return np.stack(list(map(self._vector, outputs)))

    def close(self) -> None:
        self._pool.shutdown(wait=False)

    def _vector(self, states: Floats) -> Floats:
        return np.atleast_2d(states)[self._pooled].mean(axis=0)  # type: ignore[no-any-return]


class LocalReranker:
    def __init__(self, files: ModelFiles) -> None:
        if not _is_classifier(files) or len(files.settings("config.json").get("id2label", ())) != 1:
            raise ModelError(
                f"{quoted(files.name, 300)} is no cross-encoder that gives one score; choose another"
            )
        self._encoder = Encoder(files, first_token_only=True)
        self.fingerprint = self._encoder.fingerprint
        # An exported graph has its head inside it.
        self._head: list[Floats] = []
        if checkpoint := self._encoder.checkpoint:
            layers = next(layers for layers in _HEADS if f"{layers[0]}.weight" in checkpoint.names)
            self._head = [
                checkpoint.tensor(f"{layer}.{part}") for layer in layers for part in ("weight", "bias")
            ]

    def logits(self, query: str, passages: Sequence[str], seconds: float) -> Floats:
        started, logits = time.monotonic(), []
        for done, passage in enumerate(passages):
            raise_if_cancelled()
            if done and (time.monotonic() - started) * (done + 1) / done > seconds:
                raise ModelError(f"reranking takes longer than the {seconds:.2g} s that the call can spare")
            logits.append(self._logit(self._encoder.run(self._encoder.feed((query, passage)))))
        return np.array(logits, np.float32)

    def close(self) -> None:
        pass

    def _logit(self, output: Floats) -> float:
        if self._head:
            dense, dense_bias, projection, bias = self._head
            output = projection @ np.tanh(dense @ output[0] + dense_bias) + bias
        return float(output[0])


def _is_classifier(files: ModelFiles) -> bool:
    architectures = files.settings("config.json").get("architectures") or ()
    return any(name.endswith("ForSequenceClassification") for name in architectures)
