"""The benchmark's splits and scores, against arithmetic."""

from math import log2

import polars as pl
import pytest

from scripts.peerbench import protocols


def test_folds_cover_every_row_once(made_up):
    held = pl.concat(protocols.random_fold(made_up, fold)[1] for fold in range(10))
    assert held.sort("user_id", "item_id").equals(made_up)


def test_the_time_split_holds_out_the_latest_tenth(made_up):
    train, held = protocols.latest_tenth(made_up)
    assert len(train) == len(made_up) * 9 // 10
    assert train["timestamp"].max() <= held["timestamp"].min()


def test_profiles(made_up):
    own = made_up.filter(user_id=5)
    assert len(protocols.revealed(own, "given10")) == 10
    assert len(protocols.revealed(own, "given80")) == len(own) * 4 // 5
    assert protocols.revealed(own, "liked10")["rating"].sum() == own["rating"].top_k(10).sum()


def test_a_user_with_no_list_scores_nothing():
    held = pl.DataFrame(
        {"user_id": [1, 1, 1, 1, 2], "item_id": [1, 2, 3, 4, 1], "rating": [5, 1, 4, 5, 5]}
    )
    answer = pl.DataFrame({"user_id": 1, "item_id": [2, 9, 3], "rank": [1, 2, 3]})
    scores = protocols.score_lists(held, held.head(1), answer)
    assert scores["ndcg@10"] == pytest.approx((1 / log2(4)) / (1 + 1 / log2(3)) / 2)
    assert scores["favourable@10"] == 0.5
