"""Finds a model's files: in a folder, in Hugging Face's cache, or else on its hub."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sheaf.errors import quoted
from sheaf_indexer.inference.protocol import ModelError

SAFETENSORS = "model.safetensors"
_ARCHITECTURES = ("bert", "roberta", "xlm-roberta")
_EXPORTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_SETTINGS = [
    "config*.json",
    "modules.json",
    "sentence_bert_config.json",
    "1_Pooling/config.json",
    "tokenizer.json",
]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path

    def settings(self, file: str) -> Any:
        """Empty if the model has no such file."""
        path = self.folder / file
        return json.loads(path.read_bytes()) if path.is_file() else {}

    @property
    def usable_weights(self) -> tuple[str, ...]:
        """The names that they may have, the best first."""
        config = self.settings("config.json")
        is_bert = (
            config.get("model_type") in _ARCHITECTURES
            and config.get("hidden_act") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
        )
        return (SAFETENSORS, *_EXPORTS) if is_bert else _EXPORTS

    @property
    def weights(self) -> Path | None:
        return next((path for name in self.usable_weights if (path := self.folder / name).is_file()), None)


def model_files(name: str) -> ModelFiles:
    """A model that has been downloaded needs no network, and does not change under its vectors."""
    is_folder = Path(name).is_absolute()
    files = ModelFiles(name, Path(name)) if is_folder else _downloaded(name)
    for needed in ("config.json", "tokenizer.json"):
        if not (files.folder / needed).is_file():
            raise ModelError(
                f"the model {quoted(name, 300)} has no {needed}; give a folder or a name that does"
            )
    if not files.weights:
        raise ModelError(
            f"the model {quoted(name, 300)} has neither an ONNX export nor the {SAFETENSORS} of a BERT, RoBERTa "
            "or XLM-RoBERTa; choose another, or run it in a server and give its URL"
        )
    return files


def _downloaded(name: str) -> ModelFiles:
    from httpx2 import HTTPError
    from huggingface_hub import hf_hub_download, list_repo_files, snapshot_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and (files := ModelFiles(name, Path(cached).parent)).weights:
            return files
        # The weights come last, so that a model that has them is whole.
        files = ModelFiles(name, Path(snapshot_download(name, allow_patterns=_SETTINGS)))
        published = list_repo_files(name)
        if weights := next((file for file in files.usable_weights if file in published), None):
            hf_hub_download(name, weights)
        return files
    except (OSError, ValueError, HTTPError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise ModelError(
            f"{quoted(name)} is no folder, and cannot be downloaded from Hugging Face ({cause}); "
            "check the name, or give a folder that holds the model"
        ) from error
