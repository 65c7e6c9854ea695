"""The server that measures a set: a new one, with the models for the set's language."""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import SHEAF_PYTHON, Served, serve
from benchmarks.recall.conversation_sets import CONVERSATION_SETS
from benchmarks.recall.document_sets import DOCUMENT_SETS
from sheaf.ranking.model import WEIGHTS_FILE


@contextmanager
def serve_for(name: str, arguments: argparse.Namespace, *options: str, weights: str = "") -> Iterator[Served]:
    """`weights` is the text of a weights file. Later options win, so `options` may name other models."""
    model, models = (DOCUMENT_SETS.get(name) or CONVERSATION_SETS[name]).model, []
    if not arguments.no_models:
        models = ["--embedding-model", model, *["--rerank-model", model] * (name in arguments.rerank)]
    with tempfile.TemporaryDirectory(prefix="sheaf-eval-") as folder:
        file = Path(folder, "weights.toml")
        file.write_text(weights or WEIGHTS_FILE.read_text("utf-8"), "utf-8")
        program = (SHEAF_PYTHON, "-m", "benchmarks.recall.program", file)
        with serve(Path(folder, "data"), *models, *options, program=program) as served:
            yield served
