import numpy as np
import pytest

from sheaf.ranking.model import MODEL, RankingModel
from sheaf_assembler.collect import stream


def test_a_logit_adds_fitted_and_fixed_features_by_name():
    model = RankingModel({"stage": {"a": 2.0}}, {"stage": {"b": -1.0}})
    assert model.logits("stage", {"b": np.array([1.0, 0.0]), "a": np.array([3.0, 0.5])}).tolist() == [
        5.0,
        1.0,
    ]


@pytest.mark.parametrize("names", ["a", "abc"])
def test_a_feature_and_its_weight_come_together(names):
    with pytest.raises(ValueError, match=r"stage, [bc] has a weight or a feature but not both"):
        RankingModel({"stage": {"a": 1.0, "b": 1.0}}, {}).logits("stage", dict.fromkeys(names, np.ones(1)))


def test_any_change_of_a_weight_changes_the_key_of_cached_batches():
    versions = {
        RankingModel({"s": {"a": a}}, {"t": {"b": b}}).version for a in (1.0, 1.1) for b in (1.0, 1.1)
    }
    assert len(versions) == 4
    assert MODEL.version in stream._KEY_PREFIX
