"""What the indexer needs of a model. Each method raises `ModelError` when its model fails."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sheaf.errors import Reason, SheafError

Floats = NDArray[np.float32]


class ModelError(SheafError):
    def __init__(self, message: str, retry_after: float = 0.0, *, timed_out: bool = False) -> None:
        super().__init__(Reason.MODEL_UNAVAILABLE, message)
        # In seconds, if the model's server has asked for a pause.
        self.retry_after = retry_after
        self.timed_out = timed_out


class Prefixes(NamedTuple):
    """What a model was trained to see before a text."""

    query: str = ""
    passage: str = ""

    @classmethod
    def by_name(cls, model: str) -> Prefixes:
        """For the families that state theirs only in prose."""
        words = re.split(r"[^a-z0-9]+", model.lower().rstrip("/").rpartition("/")[2])
        if "e5" in words:
            return cls("query: ", "passage: ")
        return cls("search_query: ", "search_document: ") if "nomic" in words else cls()


class Embedder(Protocol):
    # Differs between models that are known to give different vectors.
    fingerprint: str

    def queries(self, texts: Sequence[str], seconds: float) -> Floats:
        """A row for each text, for a caller that waits no longer than `seconds`."""

    def in_background(self, texts: Sequence[str], *, as_queries: bool = False) -> Floats:
        """A row for each text. One that the model refuses has zeros."""

    def close(self) -> None: ...


class Reranker(Protocol):
    fingerprint: str

    def logits(self, query: str, passages: Sequence[str], seconds: float) -> Floats:
        """The log odds that each passage answers the query."""

    def close(self) -> None: ...
