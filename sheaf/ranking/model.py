"""Reads the weights, and applies them to a stage's named features."""

from __future__ import annotations

import hashlib
import json
import tomllib
from collections.abc import Mapping
from functools import reduce
from itertools import starmap
from operator import iadd
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

WEIGHTS_FILE = Path(__file__).with_name("weights.toml")

Floats = NDArray[np.float64]
# By name, a feature's value for each candidate.
Features = dict[str, Floats]
# By stage, and then by name.
Weights = Mapping[str, Mapping[str, float]]


class RankingModel:
    def __init__(self, fitted: Weights, fixed: Weights) -> None:
        self.fitted, self.fixed = fitted, fixed
        self._stages = {
            stage: {**fitted.get(stage, {}), **fixed.get(stage, {})} for stage in {*fitted, *fixed}
        }
        # It is in the cache key of a batch, so no batch is served that other weights ranked.
        self.version = hashlib.sha256(json.dumps(self._stages, sort_keys=True).encode()).hexdigest()[:8]

    @classmethod
    def load(cls, file: Path) -> RankingModel:
        return cls(**tomllib.loads(file.read_text("utf-8")))

    def __getitem__(self, stage: str) -> Mapping[str, float]:
        return self._stages[stage]

    def logits(self, stage: str, features: Features) -> Floats:
        """Each candidate's log odds of being evidence, up to a constant that is the same for all of them."""
        weights = self._stages[stage]
        if unpaired := weights.keys() ^ features.keys():
            raise ValueError(f"in the stage {stage}, {min(unpaired)} has a weight or a feature but not both")
        return reduce(iadd, (weights[name] * values for name, values in features.items()))

    def summed_logits(self, stages: Mapping[str, Features]) -> Floats:
        return reduce(iadd, starmap(self.logits, stages.items()))


MODEL = RankingModel.load(WEIGHTS_FILE)
