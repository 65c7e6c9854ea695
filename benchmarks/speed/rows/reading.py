"""How long an answer takes."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.processes import (
    SHEAF,
    SHEAF_PYTHON,
    BenchmarkError,
    first_line,
    running,
    serve,
    wall_seconds,
)
from benchmarks.speed.corpus import passages_of
from benchmarks.speed.echo import echo_milliseconds
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import (
    Batches,
    default_batches,
    milliseconds_each,
    percentile,
)
from benchmarks.speed.workbench import Workbench

_RANKING_ROUNDS = 5
_COMMAND_RUNS = 15


def ranking(bench: Workbench) -> Iterator[Result]:
    from benchmarks.speed import rankers

    queries, passages = bench.corpus.queries, passages_of(bench.corpus.files)
    # A copy, because this environment's stemmer is another version, for which Sheaf rebuilds its index.
    with (
        rankers.sheaf_ranker(bench.data_copy()) as sheaf,
        rankers.whoosh_ranker(bench.peer_index("whoosh").folder) as whoosh,
    ):
        quick = {
            "Sheaf": sheaf,
            "Tantivy": rankers.tantivy_ranker(passages),
            "bm25s": rankers.bm25s_ranker(passages),
        }
        for name, rank in (quick | {"stock Whoosh": whoosh}).items():
            # This pass also lets each see the terms.
            if sum(len(rank(query)) > 0 for query in queries) < 0.9 * len(queries):
                raise BenchmarkError(f"{name} finds nothing for over a tenth of the queries")
        times: dict[str, list[float]] = {name: [] for name in quick}
        # They take turns, so that a slow spell of the machine falls on all.
        for _ in range(_RANKING_ROUNDS):
            for name, rank in quick.items():
                times[name] += milliseconds_each(rank, queries)
        times["stock Whoosh"] = milliseconds_each(whoosh, queries)
    for peer, factor in (("Tantivy", 1), ("bm25s", 1), ("stock Whoosh", 100)):
        figures = median(times["Sheaf"]), peer, median(times[peer])
        yield Result("Ranking, top 100, p50", *figures, "ms", Target("as fast", factor))


def _echo_like(batches: Batches) -> float:
    return echo_milliseconds(int(median(reply.ByteSize() for reply in batches.replies)))


def batch(bench: Workbench) -> Iterator[Result]:
    with bench.serving() as served:
        batches = default_batches(served.assembler, bench.corpus.queries)
    echo = _echo_like(batches)
    for rank, factor in ((50, 10), (99, 40)):
        measured = percentile(batches.milliseconds, rank)
        yield Result(
            f"One batch, uncached, p{rank}", measured, "two-hop echo", echo, "ms", Target("at most", factor)
        )


@contextmanager
def _redis_url(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running(
        "redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder
    ) as redis:
        while "ready to accept connections" not in first_line(redis).lower():
            pass
        yield f"redis://127.0.0.1:{port}"


def from_redis(bench: Workbench) -> Iterator[Result]:
    with _redis_url(bench.new_folder()) as url:
        with serve(bench.indexed.folder, "--redis-url", url) as first:
            default_batches(first.assembler, bench.corpus.queries)
        # A second server can have these batches from nowhere but Redis.
        with bench.serving("--redis-url", url) as second:
            batches = default_batches(second.assembler, bench.corpus.queries, cached=True)
    figures = median(batches.milliseconds), "two-hop echo", _echo_like(batches)
    yield Result("One batch from Redis, p50", *figures, "ms", Target("at most", 3))


def command(bench: Workbench) -> Iterator[Result]:
    data_dir = bench.indexed.folder
    collects, imports = [], []
    for query in bench.corpus.queries[:_COMMAND_RUNS]:
        collects.append(wall_seconds(SHEAF, "collect", "--json", "--data-dir", data_dir, "--", query))
        imports.append(wall_seconds(SHEAF_PYTHON, "-c", "import grpc, numpy"))
    figures = median(collects), "importing grpc and numpy", median(imports)
    yield Result("`sheaf collect`, whole process, p50", *figures, "s", Target("at most", 4))
