"""Times one collection's batches, alone and while another's long scans keep the server busy."""

from __future__ import annotations

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np

from benchmarks.load.outcome import Outcome
from benchmarks.load.stage import Stage

_SCANS = 4
_BOUND = 5
_BATCH_FILES = 400
# It has no word, so the index rules no document out.
_QUERY = "~?~"


def beside_scans(stage: Stage) -> Outcome:
    client, stop, numbers = stage.client(stage.serve()), threading.Event(), count()
    client.write(stage.files, "scanned")
    client.write(dict(islice(stage.files.items(), _BATCH_FILES)))

    def batches() -> list[float]:
        times = []
        for topic in stage.topics:
            started = time.perf_counter()
            # A size of its own keeps each out of the cache.
            client.batch(topic=topic, max_output_chars=6000 + next(numbers))
            times.append(1000 * (time.perf_counter() - started))
        return times

    def scan() -> int:
        done = 0
        while not stop.is_set():
            client.call("SearchText", collection="scanned", query=_QUERY)
            done += 1
        return done

    batches()
    alone = batches()
    with ThreadPoolExecutor(_SCANS) as pool:
        scanning = [pool.submit(scan) for _ in range(_SCANS)]
        started = time.monotonic()
        try:
            time.sleep(1)
            beside = batches()
        finally:
            stop.set()
    rate = sum(each.result() for each in scanning) / (time.monotonic() - started)
    alone += batches()
    (p50, p95), (busy_p50, busy_p95) = (np.percentile(times, [50, 95]) for times in (alone, beside))
    return Outcome(
        f"p50 {busy_p50 / p50:.1f}× ({p50:.1f} to {busy_p50:.1f} ms), p95 {busy_p95 / p95:.1f}×; "
        f"{rate:.1f} scans a second",
        {f"it is at most {_BOUND} times as slow": max(busy_p50 / p50, busy_p95 / p95) <= _BOUND},
    )
