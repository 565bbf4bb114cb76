import math

import numpy as np
import polars as pl
import pytest

from mlrec import metrics
from mlrec.schema import Scale


def test_list_measures_by_hand():
    hidden = [(1, 1, 5.0), (1, 2, 4.0), (1, 3, 1.0), (1, 4, 5.0), (2, 1, 4.0), (3, 1, 2.0)]
    lists = [(1, 3, 1), (1, 1, 2), (1, 9, 3), (1, 2, 15), (3, 1, 1)]
    by_user = metrics.hits_by_user(
        pl.DataFrame(lists, ["user_id", "item_id", "rank"], orient="row"),
        pl.DataFrame(hidden, ["user_id", "item_id", "rating"], orient="row"),
        Scale(1, 5),
    )
    # User 2 has no list and scores 0. User 3 liked nothing, and is not counted.
    ideal = 1 + 1 / math.log2(3) + 1 / 2
    found = {
        name: each[0] for name, each in metrics.resample(by_user, metrics.LIST_MEASURES).items()
    }
    assert found == pytest.approx(
        {
            "ndcg@10": 1 / math.log2(3) / ideal / 2,
            "ndcg@100": (1 / math.log2(3) + 1 / 4) / ideal / 2,
            "recall@20": 2 / 3 / 2,
            "precision@10": 0.1 / 2,
            "favourable@10": 1 / 2,
            "favourable_whole_list": 2 / 3,
            "disliked@10": 1 / 2,
            "served": 1 / 2,
        }
    )


def test_a_missing_prediction_does_not_drop_out():
    rows = pl.DataFrame({"user_id": [1, 1], "rating": [3.0, 4.0], "prediction": [3.0, None]})
    assert math.isnan(metrics.errors_by_user(rows)["squared"].item())


@pytest.mark.parametrize("users", [500, 20_000])
def test_an_interval_is_as_wide_as_theory_says(users):
    values = np.random.default_rng(1).normal(size=users)
    draws = metrics.resample(pl.DataFrame({"x": values, "one": 1}), {"x": ("x", "one")})
    found = metrics.with_interval("x", draws["x"])
    assert found["x_high"] - found["x_low"] == pytest.approx(2 * 1.96 / users**0.5, rel=0.15)
