import polars as pl
import pytest

from mlrec.errors import MlrecError, UsageError
from mlrec.splits import Split


def divide(ratings, *args, **settings):
    parts = Split(*args, **settings).divide(ratings.with_row_index("row").lazy())
    return {name: part.collect() for name, part in parts.items()}


@pytest.mark.parametrize("method", ["stratified", "time", "users"])
def test_every_row_is_in_one_part(made_up, method):
    rows = pl.concat(divide(made_up, method).values())["row"]
    assert rows.sort().to_list() == list(range(made_up.height))


def test_rows_at_a_cut_off_go_to_the_earlier_part(made_up):
    ratings = made_up.head(10).with_columns(timestamp=pl.Series([1, 2, 3, 4, 4, 5, 6, 8, 8, 9]))
    parts = divide(ratings, "time", holdout=0.2, dev=0.5)
    times = {name: part["timestamp"].to_list() for name, part in parts.items()}
    assert times == {"train": [1, 2, 3, 4, 4], "dev": [5, 6, 8, 8], "holdout": [9]}


def test_a_time_split_needs_times(made_up):
    with pytest.raises(MlrecError, match="no times"):
        divide(made_up.drop("timestamp"), "time")


def test_users_are_held_out_whole(made_up):
    users = {name: set(part["user_id"]) for name, part in divide(made_up, "users").items()}
    assert [len(users[name]) for name in ("holdout", "dev", "train")] == [12, 22, 86]
    assert len(set.union(*users.values())) == 120


@pytest.mark.parametrize("method", ["stratified", "time", "users"])
def test_folds_score_no_row_twice_and_none_that_they_learn_from(made_up, method):
    scored = []
    for fold in range(3):
        learned, held = Split(method).fold(made_up.with_row_index("row").lazy(), fold, 3)
        learned, held = learned.collect(), held.collect()
        assert not set(learned["row"]) & set(held["row"])
        assert method != "time" or learned["timestamp"].max() < held["timestamp"].min()
        scored += held["row"].to_list()
    assert len(scored) == len(set(scored)) >= 0.74 * made_up.height


@pytest.mark.parametrize(
    "wrong", [{"holdout": 1}, {"dev": -0.1}, {"dev": float("nan")}, {"seed": -1}]
)
def test_settings_are_checked(wrong):
    with pytest.raises(UsageError):
        Split(**wrong)
