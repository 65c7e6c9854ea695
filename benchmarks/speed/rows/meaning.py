"""What an embedding model costs."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median

import numpy as np

from benchmarks.processes import SHEAF_PYTHON, BenchmarkError, Served, finish, first_line, running
from benchmarks.reporting import progress
from benchmarks.speed.results import Result, Target
from benchmarks.speed.rows.reading import batches_beside_the_echo
from benchmarks.speed.timing import Batches, default_batches, percentile
from benchmarks.speed.workbench import MODEL, Workbench
from sheaf import v1
from sheaf.cache.local import LocalCache
from sheaf_app.runtime.cpu_count import usable_cores
from sheaf_indexer.bootstrap import open_engine
from sheaf_indexer.embedding.inputs import passage_inputs
from sheaf_indexer.embedding.worker import BATCH
from sheaf_indexer.extract.pipeline import parse
from sheaf_indexer.index.vector.protocol import quantised, unit
from sheaf_indexer.inference.catalog import EMBEDDING_MODELS, Choice, open_embedder
from sheaf_indexer.model.document import body_of
from sheaf_indexer.store import vector_sets, vectors

_EMBEDDED_PASSAGES, _EVERY_FILE = 1000, 40
_VECTORS_BEFORE_ASKING = 1000
_LEAST_COSINE = 0.98


def embedding(bench: Workbench) -> Iterator[Result]:
    texts = []
    for path, content in list(bench.corpus.files.items())[::_EVERY_FILE]:
        parsed = parse(path, content)
        texts += filter(
            None, passage_inputs(body_of(content, parsed.metadata.encoding, parsed.passage_table), "")
        )
    texts, file = texts[:_EMBEDDED_PASSAGES], bench.new_folder() / "texts.json"
    file.write_text(json.dumps(texts))
    with closing(open_embedder(Choice(MODEL), "", usable_cores())) as embedder:
        embedder.in_background(texts[:BATCH])
        started = time.perf_counter()
        ours = np.concatenate(
            [embedder.in_background(texts[at : at + BATCH]) for at in range(0, len(texts), BATCH)]
        )
        seconds = time.perf_counter() - started
    uv = (
        SHEAF_PYTHON.with_name("uv"),
        "run",
        "--quiet",
        "--no-project",
        "--isolated",
        "--python",
        SHEAF_PYTHON,
    )
    peer = ("--with", "sentence-transformers", "python", "benchmarks/speed/torch_peer.py")
    with running(*uv, *peer, EMBEDDING_MODELS[MODEL], file) as process:
        theirs = json.loads(first_line(process))
        finish(process)
    cosine = median((unit(ours) * theirs["vectors"]).sum(axis=1).tolist())
    progress(f"  The median cosine between the two's vectors is {cosine:.4f}")
    if cosine < _LEAST_COSINE:
        raise BenchmarkError("the two do not compute the same vectors")
    what = f"Embedding {len(texts):,} passages"
    yield Result(what, seconds, "sentence-transformers", theirs["seconds"], "s", Target("as fast", 1.5))


def _embedding(served: Served) -> v1.Embedding:
    return served.assembler.call(v1.GetStatusRequest(), v1.GetStatusResponse).embedding


def _check_hybrid(batches: Batches) -> None:
    if {reply.batch.retrieval for reply in batches.replies} != {v1.RETRIEVAL_HYBRID}:
        raise BenchmarkError("some batches were answered without the model")


def hybrid(bench: Workbench) -> Iterator[Result]:
    with bench.serving("--embedding-model", MODEL, data_dir=bench.data_copy()) as served:
        while (
            (status := _embedding(served)).done < _VECTORS_BEFORE_ASKING
            and status.pending
            and not status.problem
        ):
            time.sleep(1)
        _check_hybrid(busy := default_batches(served.assembler, bench.corpus.queries))
        if not _embedding(served).pending:
            raise BenchmarkError("embedding ended before the batches did; use a larger corpus")
    with bench.serving(data_dir=bench.embedded) as served:
        idle, echo = batches_beside_the_echo(bench, served)
    _check_hybrid(idle)
    figures = median(idle.milliseconds), "two-hop echo", echo
    yield Result("One hybrid batch, uncached, p50", *figures, "ms", Target("at most", 15))
    figures = percentile(busy.milliseconds, 95), "idle", percentile(idle.milliseconds, 95)
    yield Result("One hybrid batch during embedding, p95", *figures, "ms", Target("at most", 3))


def million(bench: Workbench) -> Iterator[Result]:
    file = bench.new_folder() / "vectors.npz"
    with closing(open_engine(bench.embedded, LocalCache())) as engine, engine.database.read() as transaction:
        (vector_set,) = vector_sets.every(transaction)
        real = np.stack(
            [np.frombuffer(row[2], np.int8) for row in vectors.newer_than(transaction, vector_set, 0)]
        )
    with closing(open_embedder(Choice(MODEL), "", 1)) as embedder:
        np.savez(file, real=real, queries=quantised(embedder.queries(bench.corpus.queries, 60)))
    with running(sys.executable, "-m", "benchmarks.speed.million", file) as process:
        found = json.loads(first_line(process))
    progress(
        f"  The graph took {found['build_seconds']:.0f} s to build, and an exact search {found['exact_p50']:.1f} ms"
    )
    yield Result(
        "A million vectors: recall@10",
        100 * found["recall"],
        "exact search",
        100,
        "%",
        Target("at least", 0.95),
    )
    yield Result(
        "A million vectors: a search, p95", found["graph_p95"], "the limit", 10, "ms", Target("at most", 1)
    )
    yield Result(
        "A million vectors: memory", found["megabytes"], "the limit", 1000, "MB", Target("at most", 1)
    )
