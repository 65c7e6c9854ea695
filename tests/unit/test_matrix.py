"""Vectors in memory, scanned and through the graph."""

from contextlib import closing

import numpy as np
import pytest

from sheaf_indexer.index.vector import matrix
from sheaf_indexer.index.vector.protocol import Among, quantised, unit
from tests.support.processes import eventually

ROWS = 6000
VECTORS = quantised(np.random.default_rng(0).normal(size=(ROWS + 100, 16)))
QUERIES = quantised(np.random.default_rng(1).normal(size=(20, 16)))


@pytest.fixture(params=["scan", "graph"])
def filled(request, monkeypatch):
    with closing(matrix.Matrix(len(VECTORS), 16)) as made:
        made.append(np.arange(ROWS), np.zeros(ROWS), VECTORS[:ROWS])
        if request.param == "graph":
            monkeypatch.setattr(matrix, "EXACT_ROWS", 1000)
            made.nearest(QUERIES[0], 10)
            eventually(lambda: made.graph_size == ROWS, 90)
        yield made


@pytest.mark.parametrize("every", [1, 3, 200])
def test_the_nearest_of_those_allowed_are_found(filled, every):
    allowed, hits = np.arange(0, ROWS, every), 0
    for query in QUERIES:
        found = filled.nearest(query, 10, Among(allowed))
        assert np.isin(found.entries, allowed).all()
        assert found.similarities == pytest.approx(unit(VECTORS[found.entries]) @ unit(query), abs=1e-5)
        hits += np.isin(allowed[np.argsort(unit(VECTORS[allowed]) @ unit(query))[-10:]], found.entries).sum()
    assert hits >= 0.98 * 10 * len(QUERIES)


def test_new_rows_are_found_at_once_and_removed_ones_never(filled):
    filled.append(np.arange(ROWS, ROWS + 100), np.zeros(100), VECTORS[ROWS:])
    filled.remove([7])
    assert filled.nearest(VECTORS[-1], 1).entries.tolist() == [ROWS + 99]
    assert 7 not in filled.nearest(VECTORS[7], 10).entries
    assert not len(filled.nearest(VECTORS[7], 10, Among(np.array([7]))).entries)
