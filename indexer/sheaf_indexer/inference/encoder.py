"""Runs a transformer encoder on ONNX Runtime, one sequence a run and one thread a sequence."""

from __future__ import annotations

import hashlib
from functools import partial
from pathlib import Path
from typing import Any, cast

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which many weights are stored)
import numpy as np
import onnxruntime
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from sheaf_indexer.inference.bert_graph import INPUT, bert_graph
from sheaf_indexer.inference.model_files import SAFETENSORS, ModelFiles
from sheaf_indexer.inference.protocol import Floats

Feed = dict[str, np.ndarray]
# A passage has about 200. The time of a run grows faster than its length.
_MOST_TOKENS = 384
_ERRORS_ONLY = 3
# For finding the large activations: prose, markup, code and a few scripts.
_SAMPLE = (
    "# Setup > Keys\nThe ferry leaves the north pier at 6:40, but how do I get there? Run `sheaf index ./notes` "
    "(see https://example.org), and then check: x = f(y) + 1. Moss grows thickest on the shaded side of a wall; her "
    "cousin once played the oboe. 회의는 다음 주 화요일 오후에 열린다. 今天天气很好。Der Zug fährt um acht Uhr ab."
)


class Encoder:
    def __init__(self, files: ModelFiles, *, first_token_only: bool) -> None:
        config, weights = files.settings("config.json"), files.weights
        assert weights
        self._tokenizer = Tokenizer.from_file(files.folder / "tokenizer.json").compile()
        trained = files.settings("sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS
        positions = config.get("max_position_embeddings", 2 * _MOST_TOKENS) - 2
        self._truncation = Truncation(min(trained, positions, _MOST_TOKENS))
        self.checkpoint = Checkpoint(weights, config) if weights.name == SAFETENSORS else None
        if self.checkpoint:
            build = partial(bert_graph, config, self.checkpoint.tensor, first_token_only=first_token_only)
            graph = build(None)
            self._session = _session(build(_session(graph).run(None, self.feed(_SAMPLE))))
        else:
            self._session = _session(graph := weights.read_bytes())
        self.fingerprint = hashlib.sha256(graph).hexdigest()
        self._inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def feed(self, text: str | tuple[str, str]) -> Feed:
        """A user's "[SEP]" stays text."""
        encoded = self._tokenizer.encode(
            text, encode_special_tokens=True, padding=None, truncation=self._truncation
        )
        if self.checkpoint:
            return {INPUT: self.checkpoint.embeddings(encoded.ids, encoded.type_ids)[None]}
        given = {
            "input_ids": encoded.ids,
            "token_type_ids": encoded.type_ids,
            "attention_mask": encoded.attention_mask,
        }
        return {name: np.array([given[name]], np.int64) for name in self._inputs}

    def run(self, feed: Feed) -> Floats:
        """The hidden state of each token, or whatever an exported graph gives first. It runs without the GIL."""
        return self._session.run(None, feed)[0][0]  # type: ignore[no-any-return]


def _session(graph: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _ERRORS_ONLY
    # Sequences differ in length, so a plan of one run's memory does not serve the next.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class Checkpoint:
    """A model's safetensors. The word embeddings are most of a multilingual one, and stay on the disk."""

    def __init__(self, file: Path, config: dict[str, Any]) -> None:
        self._file = cast(Any, safe_open(file, "numpy"))
        # A model with a head has its encoder's tensors under a prefix.
        self.names = {name.removeprefix("bert.").removeprefix("roberta."): name for name in self._file.keys()}  # noqa: SIM118
        self._words = self._file.get_slice(self.names["embeddings.word_embeddings.weight"])
        first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._positions = self.tensor("embeddings.position_embeddings.weight")[first_position:]
        self._types = self.tensor("embeddings.token_type_embeddings.weight")

    def tensor(self, name: str) -> Floats:
        return np.asarray(self._file.get_tensor(self.names[name]), np.float32)

    def embeddings(self, ids: list[int], type_ids: list[int]) -> Floats:
        words = np.concatenate([self._words[id : id + 1] for id in ids]).astype(np.float32)
        return words + self._positions[: len(ids)] + self._types.take(type_ids, axis=0, mode="clip")
