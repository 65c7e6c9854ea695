"""Measures Sheaf's speed and memory beside its peers, and prints one table."""

from __future__ import annotations

import argparse
import os
import platform
import sys
import tarfile
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.processes import BenchmarkError
from benchmarks.reporting import print_table, progress, some_of
from benchmarks.speed.corpus import Corpus
from benchmarks.speed.results import HEADER, Result
from benchmarks.speed.rows import ROWS
from benchmarks.speed.workbench import Workbench
from sheaf import SheafError

_PEERS = ("tantivy", "bm25s", "whoosh", "llama-index-core")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of Markdown, or a .tar.xz of one")
    parser.add_argument(
        "--only", type=some_of(ROWS), default=list(ROWS), metavar="ROWS", help=", ".join(ROWS)
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the ratios, as a PNG")
    parser.add_argument("--walk-files", type=int, default=40_000, metavar="N", help="the size of the walk")
    return parser.parse_args()


def _machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(psutil.Process().cpu_affinity()) if psutil.LINUX else os.cpu_count()
    return (
        f"{next(models, platform.machine())}, {cores} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )


def _measure(bench: Workbench, names: list[str]) -> tuple[list[Result], list[str]]:
    """A row that fails does not cost the figures of the others."""
    results, failed = [], []
    for name in names:
        started = time.monotonic()
        try:
            for result in ROWS[name](bench):
                results.append(result)
                progress("  " + " | ".join(result.cells()))
        except (BenchmarkError, SheafError, OSError) as error:
            progress(f"{name} failed: {error}")
            failed.append(name)
        progress(f"{name} took {time.monotonic() - started:.0f} s")
    return results, failed


def main() -> None:
    arguments = _arguments()
    # The figures are those of the default settings.
    for name in [name for name in os.environ if name.startswith("SHEAF_")]:
        del os.environ[name]
    try:
        corpus = Corpus(arguments.corpus)
        query_count = len(corpus.queries)
    except (BenchmarkError, SheafError, OSError, tarfile.TarError) as error:
        sys.exit(f"bench: {error}")
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory(prefix="sheaf-bench-") as scratch:
        results, failed = _measure(Workbench(corpus, Path(scratch), arguments.walk_files), arguments.only)
    print_table(HEADER, [result.cells() for result in results])
    megabytes = sum(map(len, corpus.files.values())) / 1e6
    print(f"- Corpus: {len(corpus.files):,} files, {megabytes:.1f} MB, {query_count} queries")
    print(f"- Machine: {_machine()}; load average {load:.1f} at the start")
    print("- Peers: " + ", ".join(f"{peer} {version(peer)}" for peer in _PEERS))
    if arguments.chart:
        from benchmarks.speed.chart import draw

        draw(results, arguments.chart)
    if failed:
        sys.exit(f"bench: could not measure {', '.join(failed)}")


if __name__ == "__main__":
    main()
