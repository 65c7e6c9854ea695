import tomllib

import numpy as np
import pytest

from benchmarks.fit.logit import Example, fit
from benchmarks.fit.weights_file import with_fitted
from sheaf.ranking.model import MODEL, WEIGHTS_FILE


def examples(weights, count, seed=0):
    """Each question's evidence is one candidate, drawn by the model with these weights."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        features, offsets = random.random((12, len(weights))), random.random(12)
        drawn = np.argmax(features @ weights + offsets + random.gumbel(size=12))
        yield Example(features, offsets, np.eye(12)[drawn])


def test_the_fit_finds_the_weights_that_made_the_data():
    assert fit([list(examples([4.0, -2.0, 0.0], 4000))]) == pytest.approx([4.0, -2.0, 0.0], abs=0.2)


def test_a_large_set_counts_no_more_than_a_small_one():
    first, second = list(examples([3.0], 100)), list(examples([-1.0], 100, seed=1))
    assert fit([first * 10, second]) == pytest.approx(fit([first, second]))


def test_writing_weights_changes_only_their_lines():
    text = WEIGHTS_FILE.read_text("utf-8")
    assert with_fitted(text, MODEL.fitted) == text
    changed = tomllib.loads(with_fitted(text, {"sentence": {"local_idf": 9.5}}))
    assert changed["fitted"] == {**MODEL.fitted, "sentence": {**MODEL.fitted["sentence"], "local_idf": 9.5}}
    assert changed["fixed"] == MODEL.fixed
