"""How costs grow with the corpus, with the length of a walk, and with cores."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, islice, repeat
from statistics import fmean, median

import grpc

from benchmarks.processes import BenchmarkError, serve
from benchmarks.speed.corpus import write_files
from benchmarks.speed.peak_memory import MEASURE
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import (
    DEFAULT_CAP,
    in_turns,
    timed_batches,
    unrepeated_requests,
)
from benchmarks.speed.workbench import Lifetime, Workbench
from sheaf import v1
from sheaf.rpc.channel import Channel

_MEMORY_LIMIT_MEGABYTES = 500
_WALK_REPEATS = 30
_CLIENTS, _WARM_UP_REQUESTS, _ROUNDS, _REQUESTS_A_ROUND = 16, 320, 6, 400
_OPTIONS = (("grpc.use_local_subchannel_pool", 1), ("SingleThreadedUnaryStream", 1))
# Messages that are joined merge.
_ONE_BATCH = v1.CollectContextRequest(max_batches=1).SerializeToString()


def memory(bench: Workbench) -> Iterator[Result]:
    peer = bench.peer_index("llamaindex").peak_megabytes
    target = Target("at most", _MEMORY_LIMIT_MEGABYTES / peer, f"≤ {_MEMORY_LIMIT_MEGABYTES} MB")
    what = f"Peak {MEASURE}, indexing and then serving"
    yield Result(what, bench.lifetime.peak_megabytes, "LlamaIndex", peer, "MB", target)


def tenfold(bench: Workbench) -> Iterator[Result]:
    before = bench.lifetime
    folder = write_files(bench.new_folder(), chain.from_iterable(map(bench.corpus.copy, range(10))))
    large = bench.lifetime_of(folder)
    shutil.rmtree(folder)
    # On both sides of the long run, since the machine's speed drifts over minutes.
    once = Lifetime(*map(fmean, zip(before, bench.lifetime_of(bench.folder), strict=True)))
    for what, measured, reference, unit, factor in (
        ("indexing", large.index_seconds, once.index_seconds, "s", 12),
        ("one batch, p50", large.batch_milliseconds, once.batch_milliseconds, "ms", 2),
        (f"peak {MEASURE}", large.peak_megabytes, once.peak_megabytes, "MB", 3),
    ):
        yield Result(
            f"Ten times the corpus: {what}",
            measured,
            "the corpus",
            reference,
            unit,
            Target("at most", factor),
        )


def _tokens_of_walk(assembler: Channel, file_count: int) -> list[str]:
    """The token that starts each batch."""
    tokens, paths = [""], []
    for reply in assembler.stream(v1.CollectContextRequest(scope=v1.SCOPE_ALL), v1.CollectContextResponse):
        paths += [document.path for document in reply.documents]
        tokens.append(reply.batch.continuation_token)
    if not len(paths) == len(set(paths)) == file_count:
        raise BenchmarkError(f"a walk over {file_count} files gave {len(paths)}, {len(set(paths))} distinct")
    return tokens[:-1]


def walk(bench: Workbench) -> Iterator[Result]:
    headings, count = bench.corpus.headings, bench.walk_files
    notes = (
        (
            f"{number // 200:03}/{number:05}.md",
            f"# Note {number}\n\n{headings[number % len(headings)]}\n".encode(),
        )
        for number in range(count)
    )
    with serve(bench.index(write_files(bench.new_folder(), notes)).folder) as served:
        # The very last batch is a remainder, and would be quick for being short.
        last_full = _tokens_of_walk(served.assembler, count)[-2:][0]
        requests = [
            v1.CollectContextRequest(scope=v1.SCOPE_ALL, continuation_token=token, max_output_chars=cap)
            # Each cap is new to the cache.
            for cap in range(DEFAULT_CAP + 1, DEFAULT_CAP + 1 + _WALK_REPEATS)
            for token in ("", last_full)
        ]
        times = timed_batches(served.assembler, requests).milliseconds
    figures = median(times[1::2]), "the first", median(times[::2])
    yield Result(f"The last full batch of {count:,} files, p50", *figures, "ms", Target("at most", 2))


def _first_batches(link: grpc.Channel, requests: Iterator[bytes]) -> list[bytes]:
    """A caller that costs little, since it shares the server's cores."""
    call = link.unary_stream("/sheaf.v1.AssemblerService/CollectContext")
    return [reply for request in requests for reply in call(request + _ONE_BATCH)]


@contextmanager
def _loaded(bench: Workbench, cores: int) -> Iterator[Callable[[int], None]]:
    """Its call has a server on so many cores answer a number of new requests."""
    requests = unrepeated_requests(bench.corpus.queries + bench.unasked_queries)
    with ExitStack() as stack:
        allowed = os.sched_getaffinity(0)
        # The server inherits the cores that this thread has while starting it.
        os.sched_setaffinity(0, sorted(allowed)[:cores])
        try:
            served = stack.enter_context(bench.serving("--workers", "0"))
        finally:
            os.sched_setaffinity(0, allowed)
        # Each client has a connection of its own, since a connection stays with one worker.
        links = [
            stack.enter_context(grpc.insecure_channel(served.assembler_address, _OPTIONS))
            for _ in range(_CLIENTS)
        ]
        clients = stack.enter_context(ThreadPoolExecutor(_CLIENTS))

        def ask(count: int) -> None:
            # Each takes the next when it is free, so that none waits for the slowest at the end.
            shared = iter([request.SerializeToString() for request in islice(requests, count)])
            replies = chain.from_iterable(clients.map(_first_batches, links, repeat(shared)))
            if any(v1.CollectContextResponse.FromString(reply).cache.hit for reply in replies):
                raise BenchmarkError("some batches came from the cache")

        ask(_WARM_UP_REQUESTS)
        yield ask


def workers(bench: Workbench) -> Iterator[Result]:
    with _loaded(bench, 1) as on_one, _loaded(bench, 2) as on_two:
        times = in_turns([on_one, on_two], [_REQUESTS_A_ROUND] * _ROUNDS)
    one, two = (1000 * _ROUNDS * _REQUESTS_A_ROUND / sum(each) for each in times)
    yield Result("Uncached throughput, two cores", two, "one core", one, "batches/s", Target("at least", 1.5))
