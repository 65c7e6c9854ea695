"""How long a write takes, and what it costs readers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile
from statistics import median

from benchmarks.processes import (
    BenchmarkError,
    Served,
    finish,
    index_command,
    running,
)
from benchmarks.speed.corpus import write_files
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import (
    default_batches,
    milliseconds_each,
    percentile,
    timed_batches,
    unrepeated_requests,
)
from benchmarks.speed.workbench import Workbench
from sheaf import v1

_NOTE_BYTES = 10_000
EDITS = range(1, 51)


def indexing(bench: Workbench) -> Iterator[Result]:
    for peer, label, factor in (
        ("whoosh", "stock Whoosh", 2.5),
        ("llamaindex", "LlamaIndex", 4),
        ("llamaindex-on-passages", "LlamaIndex on Sheaf's passages", 2.4),
    ):
        figures = bench.indexed.seconds, label, bench.peer_index(peer).seconds
        yield Result("`sheaf index`", *figures, "s", Target("as fast", factor))


def editor(bench: Workbench, served: Served) -> Callable[[int], None]:
    """Its call writes a 10 KB note with a new word, and finds it."""
    text = max(bench.corpus.files.values(), key=len)[:_NOTE_BYTES].decode(errors="ignore")

    def edit(number: int) -> None:
        word = f"zq{number:04}zq"
        write = v1.DocumentWrite(path="edited-note.md", content=f"{word}\n\n{text}".encode())
        served.indexer.call(v1.WriteDocumentsRequest(writes=[write]), v1.WriteDocumentsResponse)
        found = served.indexer.call(v1.FindCandidatesRequest(query=word), v1.FindCandidatesResponse)
        if write.path not in [candidate.path for candidate in found.candidates]:
            raise BenchmarkError("a write was acknowledged, but a search does not find it")

    edit(0)
    return edit


def change(bench: Workbench) -> Iterator[Result]:
    files = bench.corpus.files
    tenth = bench.index(write_files(bench.new_folder(), list(files.items())[::10])).folder
    times = []
    for data_dir in (bench.data_copy(), tenth):
        with bench.serving(data_dir=data_dir) as served:
            times.append(median(milliseconds_each(editor(bench, served), EDITS)))
    what = "A changed 10 KB note until found, p50"
    yield Result(what, times[0], "a tenth of the corpus", times[1], "ms", Target("at most", 2))


def busy(bench: Workbench) -> Iterator[Result]:
    """A second copy of the corpus goes into the very collection that is being read."""
    folder = write_files(bench.new_folder(), bench.corpus.files.items())
    data_dir = bench.index(folder).folder
    write_files(folder, bench.corpus.copy(1))
    with bench.serving(data_dir=data_dir) as served:
        idle = default_batches(served.assembler, bench.corpus.queries)
        with running(*index_command(folder, data_dir)) as bulk:
            requests = takewhile(lambda _: bulk.poll() is None, unrepeated_requests(bench.unasked_queries))
            batches = timed_batches(served.assembler, requests)
            finish(bulk)
    # Until the revision moves, the command may only be starting up, and those quick answers would flatter.
    before = idle.replies[0].revision
    during = [took for took, reply in zip(*batches, strict=True) if reply.revision != before]
    if not during:
        raise BenchmarkError("no batch was answered during the bulk index")
    figures = percentile(during, 95), "idle", percentile(idle.milliseconds, 95)
    yield Result(
        f"One batch during a bulk index, p95 of {len(during):,}", *figures, "ms", Target("at most", 5)
    )
