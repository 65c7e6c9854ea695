"""Searches a million vectors, in a process of its own so that its memory can be read.

Nobody has a million passages at hand, so each vector is a real one moved toward another real one, with some noise.
The queries are real.
"""

from __future__ import annotations

import json
import sys
import time

import numpy as np
import psutil

from benchmarks.speed.timing import milliseconds_each, percentile
from sheaf_indexer.index.vector.matrix import Matrix
from sheaf_indexer.index.vector.protocol import Vectors, quantised, unit
from sheaf_indexer.search.dense import NEIGHBOURS

ROWS = 1_000_000
_ROWS_AT_ONCE = 5000
_TOWARD, _NOISE = 0.5, 0.2


def _filled(real: Vectors) -> Matrix:
    matrix, generator = Matrix(2 * ROWS, real.shape[1]), np.random.default_rng(0)
    sample = unit(real[:: len(real) // _ROWS_AT_ONCE + 1])
    mean, spread = sample.mean(axis=0), sample.std(axis=0)
    for start in range(0, ROWS, _ROWS_AT_ONCE):
        own, other = unit(real[generator.integers(len(real), size=(2, _ROWS_AT_ONCE))])
        moved = (
            own
            + _TOWARD * (other - mean)
            + _NOISE * spread * generator.standard_normal(own.shape, np.float32)
        )
        matrix.append(
            np.arange(start, start + _ROWS_AT_ONCE), np.zeros(_ROWS_AT_ONCE, np.int64), quantised(moved)
        )
    return matrix


def main() -> None:
    saved = np.load(sys.argv[1])
    real, queries = saved["real"], saved["queries"]
    before = psutil.Process().memory_info().rss
    matrix, started = _filled(real), time.monotonic()
    matrix.nearest(queries[0], NEIGHBOURS)
    while matrix.graph_size < ROWS:
        time.sleep(0.5)
    figures = {"build_seconds": time.monotonic() - started}
    found: dict[bool, list[np.ndarray]] = {True: [], False: []}
    for name, exact in (("exact", True), ("graph", False)):
        times = milliseconds_each(
            lambda query, exact=exact: found[exact].append(
                matrix.nearest(query, NEIGHBOURS, exact=exact).entries[:10]
            ),
            queries,
        )
        figures |= {f"{name}_p50": percentile(times, 50), f"{name}_p95": percentile(times, 95)}
    figures["recall"] = float(np.mean([np.isin(*pair) for pair in zip(*found.values(), strict=True)]))
    figures["megabytes"] = (psutil.Process().memory_info().rss - before) / 1e6
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
