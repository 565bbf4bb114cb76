"""The bias pipeline against R, caret and dplyr running the report's procedure."""

import json
from pathlib import Path

import polars as pl
import pytest

from mlrec.pipeline import Pipeline

R_NAMES = {"train": "train", "dev": "test", "holdout": "validation"}


def close(values):
    return pytest.approx(values, abs=1e-9, rel=0)


def check(pipeline, expected):
    pipeline.split()
    numbered = pipeline.ratings().with_row_index("row", 1).select("user_id", "item_id", "row")
    for part, name in R_NAMES.items():
        found = pipeline.rows(part).join(numbered, on=["user_id", "item_id"], maintain_order="left")
        rows = found.collect()["row"].to_list()
        assert expected[name] == {
            "rows": len(rows),
            "sum_of_row_numbers": sum(rows),
            "first_rows": rows[:8],
        }
    curves = pipeline.tune(stepwise=True)
    assert curves.filter(stage="bins")["rmse"].to_list() == close(expected["rmse_by_bins"])
    assert curves.filter(stage="lambda")["rmse"].to_list() == close(expected["rmse_by_lambda"])
    assert pipeline.ladder()["rmse"].to_list() == close(expected["ladder"])
    best = expected["best_bins"], expected["best_lambda"]
    assert pipeline.fit().select("bins", "lambda").row(0) == best
    assert pipeline.evaluate()["rmse"].item() == close(expected["validation_rmse"])


def test_the_bundled_sample():
    check(Pipeline(), json.loads(Path(__file__).with_name("sample_in_r.json").read_text()))


@pytest.mark.parametrize("release", ["ml-latest-small.zip", "ml-100k", "ml-1m"])
def test_a_release(real_data, release):
    pipeline = Pipeline("data")
    pipeline.import_data(real_data / release)
    reference = real_data.parent / "reference" / f"{Path(release).stem}.json"
    check(pipeline, json.loads(reference.read_text()))


def test_the_whole_grid(real_data):
    pipeline = Pipeline("data")
    pipeline.import_data(real_data / "ml-latest-small.zip")
    ours = pipeline.tune(grid={"bins": "1..25", "lambda": "6:8:0.25"}).sort("bins", "lambda")
    theirs = pl.read_csv(real_data.parent / "reference" / "ml-latest-small-grid.csv")
    assert ours["rmse"].to_list() == close(theirs.sort("bins", "lambda")["rmse"].to_list())
