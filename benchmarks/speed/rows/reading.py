"""How long an answer takes."""

from __future__ import annotations

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks.processes import (
    SHEAF,
    SHEAF_PYTHON,
    BenchmarkError,
    Served,
    first_line,
    one_batch,
    running,
    serve,
    wall_seconds,
)
from benchmarks.speed.corpus import passages_of
from benchmarks.speed.echo import beside_the_echo
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import (
    Batches,
    default_batches,
    milliseconds_each,
    percentile,
)
from benchmarks.speed.workbench import Workbench
from sheaf import v1

_RANKING_ROUNDS = 5
_COMMAND_RUNS = 15


def ranking(bench: Workbench) -> Iterator[Result]:
    from benchmarks.speed import rankers

    queries, passages = bench.corpus.queries, passages_of(bench.corpus.files)
    # A copy, because this environment's stemmer is another version, for which Sheaf rebuilds its index.
    with (
        rankers.sheaf_ranker(bench.data_copy()) as (sheaf, forget_terms),
        rankers.whoosh_ranker(bench.peer_index("whoosh").folder) as whoosh,
    ):
        quick = {
            "Sheaf": sheaf,
            "Tantivy": rankers.tantivy_ranker(passages),
            "bm25s": rankers.bm25s_ranker(passages),
        }
        first: dict[str, list[float]] = {"Sheaf": [], "Tantivy": []}
        for name in first:
            milliseconds_each(quick[name], bench.warm_up_queries)
        for query in queries:
            forget_terms()
            for name in first:
                first[name] += milliseconds_each(quick[name], [query])
        for name, rank in (quick | {"stock Whoosh": whoosh}).items():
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
    figures = median(first["Sheaf"]), "Tantivy", median(first["Tantivy"])
    yield Result("Ranking on terms not seen before, p50", *figures, "ms", Target("at most", 3))


def batches_beside_the_echo(
    bench: Workbench, served: Served, *, cached: bool = False
) -> tuple[Batches, float]:
    replies: list[v1.CollectContextResponse] = []

    def timed(queries: Sequence[str]) -> list[float]:
        batches = default_batches(served.assembler, queries, cached=cached)
        replies.extend(batches.replies)
        return batches.milliseconds

    size = median(
        one_batch(served.assembler, v1.CollectContextRequest(topic=q)).ByteSize()
        for q in bench.warm_up_queries
    )
    times, echo = beside_the_echo(timed, bench.corpus.queries, size)
    return Batches(times, replies), echo


def batch(bench: Workbench) -> Iterator[Result]:
    with bench.serving() as served:
        batches, echo = batches_beside_the_echo(bench, served)
    for rank, factor in ((50, 6), (99, 15)):
        figures = percentile(batches.milliseconds, rank), "two-hop echo", echo
        yield Result(f"One batch, uncached, p{rank}", *figures, "ms", Target("at most", factor))
    # Those workers reach the indexer over gRPC, as an assembler on another machine does.
    with bench.serving("--workers", "2") as served:
        batches, echo = batches_beside_the_echo(bench, served)
    figures = median(batches.milliseconds), "two-hop echo", echo
    yield Result("One batch, uncached, with the services apart, p50", *figures, "ms", Target("at most"))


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
            batches, echo = batches_beside_the_echo(bench, second, cached=True)
    figures = median(batches.milliseconds), "two-hop echo", echo
    yield Result("One batch from Redis, p50", *figures, "ms", Target("at most", 2))


def command(bench: Workbench) -> Iterator[Result]:
    data_dir = bench.indexed.folder
    collects, imports = [], []
    for query in bench.corpus.queries[:_COMMAND_RUNS]:
        collects.append(wall_seconds(SHEAF, "collect", "--json", "--data-dir", data_dir, "--", query))
        imports.append(wall_seconds(SHEAF_PYTHON, "-c", "import grpc, numpy"))
    figures = median(collects), "importing grpc and numpy", median(imports)
    yield Result("`sheaf collect`, whole process, p50", *figures, "s", Target("at most", 4))
