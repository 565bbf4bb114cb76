from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from mlrec.models.like_minded import model as like_minded

COLUMNS = ["user_id", "item_id", "rating"]


@pytest.fixture
def circle(workspace_of):
    rows = [(1, 1, 5), (1, 2, 1), (1, 3, 4), (2, 1, 5), (2, 2, 2), (2, 4, 5), (3, 1, 1), (3, 5, 5)]
    return workspace_of(pl.DataFrame(rows, COLUMNS, orient="row"))


def test_graded_agreement_by_hand(circle):
    Path("me.csv").write_text("item_id,rating\n1,5\n2,1\n")
    picks = circle.recommend("me.csv")
    # User 1 agrees 1 + 1, user 2 agrees 1 + 0.5, both of three ratings; user 3 not at all.
    assert picks.select("item_id", "mean_rating", "support").rows() == [(3, 4, 1), (4, 5, 1)]
    assert picks["score"].to_list() == pytest.approx([2**3 / 11.375, 1.5**3 / 11.375])


def test_nobody_is_their_own_neighbour(circle):
    Path("me.csv").write_text("user_id,item_id,rating\n1,1,5\n1,2,1\n")
    assert circle.recommend("me.csv")["item_id"].to_list() == [4]


def test_tied_neighbours_are_taken_in_id_order(circle):
    Path("me.csv").write_text("item_id,rating\n1,5\n")
    picks = circle.recommend("me.csv", settings={"neighbours": 1})
    assert picks["item_id"].to_list() == [3, 2]


def test_the_exact_rule_relaxes_its_own_support_but_not_the_users(circle, mlrec):
    Path("me.csv").write_text("item_id,rating\n1,5\n2,1\n")
    assert mlrec("recommend", "me.csv", "--min-agree", 2).table["item_id"].to_list() == [3]
    strict = mlrec("recommend", "me.csv", "--min-agree", 2, "--min-support", 2)
    assert strict.table.is_empty()
    assert "Nothing to list" in strict.stderr


@pytest.mark.parametrize("levels", [0, 256], ids=["in runs", "in memory"])
@pytest.mark.parametrize("settings", [{}, {"neighbours": 7, "min_support": 3, "min_rating": 3.5}])
def test_a_large_batch_gives_the_same_lists(small, monkeypatch, levels, settings):
    strangers = pl.DataFrame({"user_id": ["x", "y"], "item_id": small.catalogue().ids[:2]})
    everyone = small.ratings().select(COLUMNS).collect().cast({"user_id": pl.String})
    profiles = pl.concat([everyone, strangers.with_columns(rating=3.3)])
    whole = small.recommend(profiles, n=None, settings=settings)
    monkeypatch.setattr(like_minded, "MOST_ROWS", 40_000)
    monkeypatch.setattr(like_minded, "MOST_LEVELS", levels)
    batch = small.recommend(profiles, n=None, settings=settings)
    assert_frame_equal(batch, whole, rel_tol=0, abs_tol=2e-9)


def test_the_published_run(real_data, workspace_of, mlrec):
    folder = real_data / "like-minded"

    def saved(step, columns):
        return pl.read_csv(next(folder.glob(f"{step}-*")), has_header=False, new_columns=columns)

    workspace_of(pl.concat([saved("a1", COLUMNS), saved("a4", COLUMNS)]).unique())
    rule = ["--min-agree", 7, "--min-support", 10, "--min-rating", 4, "--trace", "steps"]
    picks = mlrec("recommend", folder / "v1-input-ratings.csv", "-n", "all", *rule).table
    steps = {path.stem: pl.read_csv(path) for path in Path("steps").iterdir()}
    assert set(steps["a3-neighbours"]["user_id"]) == set(saved("a3", ["user_id"])["user_id"])
    assert steps["a2-matches-distribution"].filter(matches=2)["users"].item() == 5389
    sizes = [steps[name].height for name in ("a3-neighbours", "a6-supported", "a7-recommended")]
    assert sizes == [15, 841, 561]
    theirs = saved("a6", ["item_id", "mean", "count"]).filter(pl.col("mean") >= 4)
    both = picks.join(theirs, on="item_id")
    assert both.height == picks.height == 561
    assert both["support"].to_list() == both["count"].to_list()
    assert both["mean_rating"].to_list() == pytest.approx(both["mean"].to_list())
