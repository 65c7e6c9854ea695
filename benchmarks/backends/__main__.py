"""Measures bytes, CPU and latency on SQLite and Whoosh, on PostgreSQL and Whoosh, and on PostgreSQL and OpenSearch."""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.processes import BenchmarkError, index_command, serve, wall_seconds
from benchmarks.reporting import ABSENT, print_table, progress
from benchmarks.speed.corpus import Corpus, passages_of, write_files
from benchmarks.speed.timing import default_batches, milliseconds_each, percentile
from sheaf import SheafError, v1
from tests.support.opensearch_server import OpenSearchServer
from tests.support.postgres_server import PostgresServer

_SINGLE_WRITES = 50


def _cpu_seconds(pid: int) -> float:
    """Of a process and all that it started, ended or not."""
    root, total = psutil.Process(pid), 0.0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _bytes_of(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())


def _costs(name: str, count: int, pids: dict[str, int], work: Callable[[], list[float]]) -> dict[str, str]:
    """`work` does `count` things, and returns the milliseconds of each if they have their own."""
    before, started = {part: _cpu_seconds(pid) for part, pid in pids.items()}, time.perf_counter()
    times = work()
    elapsed = time.perf_counter() - started
    cells = {f"{name}: p{rank}, ms": f"{percentile(times, rank):.1f}" for rank in (50, 95) if times}
    return (cells or {f"{name}: elapsed, ms": f"{1000 * elapsed / count:.1f}"}) | {
        f"{name}: CPU in {part}, ms": f"{1000 * (_cpu_seconds(pid) - before[part]) / count:.1f}"
        for part, pid in pids.items()
    }


def _measure(
    corpus: Corpus,
    folder: Path,
    data_dir: Path,
    postgres: PostgresServer | None,
    index: OpenSearchServer | None,
) -> dict[str, str]:
    options, pids, others = [], {}, psutil.Process().children()
    if postgres:
        options += ["--database-url", url := postgres.new_database()]
        pids["PostgreSQL"] = postgres.process.pid
    if index:
        options += ["--opensearch-url", index.url, "--opensearch-replicas", "0"]
        pids["OpenSearch"] = index.process.pid
    with serve(data_dir, *options) as served:
        (sheaf,) = set(psutil.Process().children()) - set(others)
        pids, count = {"Sheaf": sheaf.pid, **pids}, len(corpus.files)

        def load(collection: str) -> list[float]:
            wall_seconds(*index_command(folder, data_dir), "--collection", collection)
            return []

        def rewrite(path: str) -> None:
            write = v1.DocumentWrite(path=path, content=corpus.files[path] + b"\nEdited.\n")
            served.indexer.call(v1.WriteDocumentsRequest(writes=[write]), v1.WriteDocumentsResponse)

        # The first load and the spare queries warm the servers, of which OpenSearch compiles as it runs.
        load("default")
        stored, indexed = _bytes_of(data_dir.glob("store.*")), _bytes_of(data_dir.glob("index/**/*"))
        if postgres:
            sizes = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            stored = int(postgres.sql(sizes, url))
        if index:
            index.request("POST", "/_flush")
            indexed = index.request("GET", "/sheaf-*/_stats")["_all"]["primaries"]["store"]["size_in_bytes"]
        cells = {"A document: store, KB": f"{stored / count / 1e3:.1f}"}
        cells["A document: index, KB"] = f"{indexed / count / 1e3:.1f}"
        default_batches(served.assembler, corpus.spare_queries[:400])
        queries, edited = corpus.queries, list(corpus.files)[:: max(count // _SINGLE_WRITES, 1)]
        for name, times, work in (
            ("A batch", len(queries), lambda: default_batches(served.assembler, queries).milliseconds),
            (
                "A cached batch",
                len(queries),
                lambda: default_batches(served.assembler, queries, cached=True)[0],
            ),
            ("A write of one document", len(edited), lambda: milliseconds_each(rewrite, edited)),
            ("A document in a load", count, lambda: load("second")),
        ):
            cells |= _costs(name, times, pids, work)
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-backends", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of Markdown, or a .tar.xz of one")
    try:
        corpus = Corpus(parser.parse_args().corpus)
        with tempfile.TemporaryDirectory(prefix="sheaf-bench-") as scratch:
            folder = write_files(Path(scratch, "corpus"), corpus.files.items())
            progress("Measuring SQLite and Whoosh")
            columns = [_measure(corpus, folder, Path(scratch, "1"), None, None)]
            with PostgresServer(fsync=True) as postgres:
                progress("Measuring PostgreSQL and Whoosh")
                columns.append(_measure(corpus, folder, Path(scratch, "2"), postgres, None))
                with OpenSearchServer() as opensearch:
                    progress("Measuring PostgreSQL and OpenSearch")
                    columns.append(_measure(corpus, folder, Path(scratch, "3"), postgres, opensearch))
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"bench-backends: {error}")
    megabytes = sum(map(len, corpus.files.values())) / 1e6
    print(
        f"{len(corpus.files):,} documents, {megabytes:.1f} MB, {len(passages_of(corpus.files)):,} passages\n"
    )
    print_table(
        ["Cost", "SQLite, Whoosh", "PostgreSQL, Whoosh", "PostgreSQL, OpenSearch"],
        [[row, *(column.get(row, ABSENT) for column in columns)] for row in columns[-1]],
    )


if __name__ == "__main__":
    main()
