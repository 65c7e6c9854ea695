"""Times one collection's batches, alone and while another's heavy calls keep the server busy."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np

from tests.support.conversations import chat
from tests.support.load.outcome import Outcome
from tests.support.stage import Stage

_CALLERS = 4
_BOUND = 5
_BATCH_FILES = 400
_HEAVY = "heavy"
_LARGE_TOKENS, _TURNS, _WRITTEN_BYTES = 60_000, 3000, 200_000


def beside_heavy_calls(stage: Stage) -> Outcome:
    client, numbers = stage.client(stage.serve()), count()
    client.write(stage.files, _HEAVY)
    client.write(dict(islice(stage.files.items(), _BATCH_FILES)))
    log, prose = chat(_TURNS), b"\n".join(stage.files.values()).decode(errors="ignore")[:_WRITTEN_BYTES]
    for start in range(0, len(log), 1000):
        client.call("AppendEvents", collection=_HEAVY, session_id="long", events=log[start : start + 1000])

    def batches() -> list[float]:
        times = []
        for topic in stage.topics:
            started = time.perf_counter()
            # A size of its own keeps each out of the cache.
            client.batch(topic=topic, max_output_chars=6000 + next(numbers))
            times.append(1000 * (time.perf_counter() - started))
        return times

    def long_topic(number: int) -> str:
        return " ".join(stage.topics[(number + n) % len(stage.topics)] for n in range(4))

    heavy: dict[str, Callable[[int], object]] = {
        # The query has no word, so the index rules no document out.
        "scans": lambda _: client.call("SearchText", collection=_HEAVY, query="~?~"),
        "large batches": lambda n: client.batch(
            collection=_HEAVY, topic=long_topic(n), max_docs=100, max_tokens=_LARGE_TOKENS + n
        ),
        "large prompts": lambda _: client.call(
            "BuildPrompt", collection=_HEAVY, session_id="long", max_tokens=_LARGE_TOKENS, max_turns=1000
        ),
        "Retrieve": lambda n: client.call("Retrieve", collection=_HEAVY, query=long_topic(n), limit=100),
        "writes": lambda n: client.write({f"written-{n % 10}.md": f"{n} {prose}".encode()}, _HEAVY),
    }
    measured, promises = [], {}
    batches()
    for name, call in heavy.items():
        alone = batches()
        beside, rate = _while_calling(call, batches)
        p50, p95 = np.percentile(beside, [50, 95]) / np.percentile(alone, [50, 95])
        measured.append(f"{name}: p50 {p50:.1f}×, p95 {p95:.1f}×, at {rate:.1f} a second")
        promises[f"beside {name}, the median is at most {_BOUND} times as slow"] = p50 <= _BOUND
    return Outcome("; ".join(measured), promises)


def _while_calling(
    call: Callable[[int], object], measure: Callable[[], list[float]]
) -> tuple[list[float], float]:
    """What `measure` returns, and how many calls ended in a second."""
    stop, numbers = threading.Event(), count()

    def repeat() -> None:
        while not stop.is_set():
            call(next(numbers))

    with ThreadPoolExecutor(_CALLERS) as pool:
        callers = [pool.submit(repeat) for _ in range(_CALLERS)]
        started = time.monotonic()
        try:
            time.sleep(1)
            times = measure()
        finally:
            stop.set()
    for caller in callers:
        caller.result()
    return times, next(numbers) / (time.monotonic() - started)
