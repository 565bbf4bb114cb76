from itertools import product

import polars as pl

from mlrec.report.surface import Surface


def test_a_third_setting_is_held_at_its_best():
    rows = [(*point, sum(point)) for point in product((2, 1), (3, 4, 5), (9, 8, 7, 6))]
    trials = pl.DataFrame(rows, ["a", "b", "c", "rmse"], orient="row")
    surface = Surface.of(trials.with_columns(best=pl.col("rmse") == 1 + 3 + 6))
    assert (surface.axes, surface.held, surface.rows.height) == (("c", "b"), {"a": 1}, 12)


def test_thinning_keeps_the_best():
    trials = pl.DataFrame({"a": range(101), "mae": 1.0}).with_columns(best=pl.col("a") == 33)
    assert Surface.of(trials).thinned(5).values("a") == [0, 33, 50, 75, 100]
