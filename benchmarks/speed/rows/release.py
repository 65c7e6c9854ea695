"""Whether anything that the last release could do has become slower or larger."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from google.protobuf.message import Message

from benchmarks.processes import ROOT, SHEAF_PYTHON, Served, one_batch, serve, wall_seconds
from benchmarks.recall.prompting import Session, append, session_of
from benchmarks.speed.peak_memory import MEASURE, PeakMemory
from benchmarks.speed.results import Result, Target
from benchmarks.speed.rows.prompting import SETTLING_SECONDS, messages_of, turns_of, view
from benchmarks.speed.rows.writing import EDITS, editor
from benchmarks.speed.timing import default_batches, in_turns, milliseconds_each, percentile
from benchmarks.speed.workbench import Workbench
from sheaf import v1

_COMMIT, _NAME = "7095585", "release 0.1"
_UV = SHEAF_PYTHON.with_name("uv")
_INDEXING_ROUNDS, _COMMAND_RUNS, _FIRST_VIEWS = 2, 15, 60


def _result(what: str, figures: Sequence[float], unit: str) -> Result:
    return Result(what, figures[0], _NAME, figures[1], unit, Target("at most", 1.1))


def _installed(bench: Workbench, source: Path) -> Path:
    """The `sheaf` command of a base install, at the versions that its source has locked."""
    folder = bench.new_folder()
    wall_seconds(_UV, "venv", "--quiet", "--python", SHEAF_PYTHON, folder)
    locked = ("--constraint", source / "requirements/runtime.txt")
    wall_seconds(_UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *locked, source)
    return folder / "bin/sheaf"


def _released_source(bench: Workbench) -> Path:
    folder = bench.new_folder()
    wall_seconds("git", "archive", "--output", folder / "source.tar", _COMMIT)
    shutil.unpack_archive(folder / "source.tar", folder / "source")
    return folder / "source"


def _megabytes(folder: Path) -> float:
    return sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def release(bench: Workbench) -> Iterator[Result]:
    """Each list has this code's figure, and then the release's."""
    programs = [_installed(bench, source) for source in (ROOT, _released_source(bench))]
    yield _result("The base install", [_megabytes(program.parents[1]) for program in programs], "MB")
    built = [[bench.index(bench.folder, program) for program in programs] for _ in range(_INDEXING_ROUNDS)]
    rounds = list(zip(*built, strict=True))
    yield _result("`sheaf index`", [fmean(run.seconds for run in runs) for runs in rounds], "s")
    peaks = [_indexing_megabytes(bench, program) for program in programs]
    yield _result(f"Peak {MEASURE} of `sheaf index`", peaks, "MB")
    installs = [(program, run.folder) for program, run in zip(programs, built[0], strict=True)]
    yield _result("The data directory", [_megabytes(data_dir) for _, data_dir in installs], "MB")
    commands = [
        partial(wall_seconds, program, "collect", "--json", "--data-dir", data_dir, "--")
        for program, data_dir in installs
    ]
    times = in_turns(commands, bench.corpus.queries[:_COMMAND_RUNS])
    yield _result("`sheaf collect`, whole process, p50", list(map(median, times)), "ms")
    yield _result(f"Peak {MEASURE} of serving", [_serving_megabytes(bench, *each) for each in installs], "MB")
    with ExitStack() as stack:
        servers = [stack.enter_context(serve(data_dir, program=[program])) for program, data_dir in installs]
        yield from _documents(bench, servers)
        messages = messages_of(bench)
        yield from _sessions(bench, [stack.enter_context(session_of(each, messages)) for each in servers])


def _indexing_megabytes(bench: Workbench, program: Path) -> float:
    with PeakMemory() as peak:
        bench.index(bench.folder, program)
    return peak.megabytes


def _serving_megabytes(bench: Workbench, program: Path, data_dir: Path) -> float:
    with PeakMemory() as peak, serve(data_dir, program=[program]) as served, peak.paused():
        default_batches(served.assembler, bench.corpus.queries)
    return peak.megabytes


def _compared(what: str, call: Callable[..., object], sides: Sequence[Any], items: Sequence[Any]) -> Result:
    times = in_turns([partial(call, side) for side in sides], items)
    return _result(f"{what}, p50", list(map(median, times)), "ms")


def _documents(bench: Workbench, servers: list[Served]) -> Iterator[Result]:
    def collect(served: Served, topic: str, **fields: Any) -> None:
        one_batch(served.assembler, v1.CollectContextRequest(topic=topic, **fields))

    def call(served: Served, request: Message) -> None:
        name = request.DESCRIPTOR.name.removesuffix("Request")
        channel = served.indexer if name == "FindCandidates" else served.assembler
        channel.call(request, getattr(v1, f"{name}Response"))

    for served in servers:
        default_batches(served.assembler, bench.warm_up_queries)
    queries, spare = bench.corpus.queries, bench.unasked_queries
    times = in_turns([partial(collect, served) for served in servers], queries)
    for rank in (50, 99):
        yield _result(f"One batch, uncached, p{rank}", [percentile(each, rank) for each in times], "ms")
    yield _compared("One batch from the cache", collect, servers, queries)
    as_prompt = partial(collect, format=v1.FORMAT_PROMPT, max_tokens=1000)
    yield _compared("One batch as a prompt of 1,000 tokens", as_prompt, servers, queries)
    paths = list(bench.corpus.files)[:: max(len(bench.corpus.files) // len(queries), 1)]
    requests: dict[str, Sequence[Message]] = {
        "FindCandidates": [v1.FindCandidatesRequest(query=query) for query in spare[: len(queries)]],
        "Retrieve": [v1.RetrieveRequest(query=query) for query in spare[-len(queries) :]],
        "SearchText": [v1.SearchTextRequest(query=query) for query in queries],
        "ReadDocument": [v1.ReadDocumentRequest(path=path) for path in paths],
    }
    for name, some in requests.items():
        yield _compared(name, call, servers, some)
    times = in_turns([editor(bench, served) for served in servers], EDITS)
    yield _result("A changed 10 KB note until found, p50", list(map(median, times)), "ms")


def _sessions(bench: Workbench, sessions: list[Session]) -> Iterator[Result]:
    def add(session: Session, turn: list[Any]) -> None:
        append(session.served, session.collection, session.id, turn)

    for session in sessions:
        compact = v1.CompactSessionRequest(collection=session.collection, session_id=session.id)
        session.served.assembler.call(compact, v1.CompactSessionResponse)
    first = in_turns(
        [partial(view, session) for session in sessions], bench.corpus.spare_queries[:_FIRST_VIEWS]
    )
    yield _result(
        f"BuildPrompt, a long session's first {_FIRST_VIEWS} views, mean", list(map(fmean, first)), "ms"
    )
    time.sleep(SETTLING_SECONDS)
    yield _compared("BuildPrompt with a query", view, sessions, bench.corpus.queries)
    appends: list[list[float]] = [[] for _ in sessions]
    views: list[list[float]] = [[] for _ in sessions]
    for turn in turns_of(messages_of(bench)):
        for session, appended, viewed in zip(sessions, appends, views, strict=True):
            appended += milliseconds_each(partial(add, session), [turn])
            viewed += milliseconds_each(view, [session])
    yield _result("AppendEvents, one turn, p50", list(map(median, appends)), "ms")
    yield _result("BuildPrompt one turn later, p50", list(map(median, views)), "ms")
