import numpy as np
import polars as pl
import pytest

from mlrec.models.bias import Bias, BiasParams

PAIRS = pl.DataFrame({"user_id": [1, 9, 1, 9], "item_id": [1, 1, 9, 9]})


def test_terms_by_hand(workspace_of):
    ratings = pl.DataFrame({"user_id": [1, 2, 1], "item_id": [1, 1, 2], "rating": [5, 3, 1]})
    model = Bias.fit(workspace_of(ratings).training("all"), BiasParams(lambda_=1))
    item_1, item_2 = (2 + 0) / (2 + 1), -2 / (1 + 1)  # around a mean of 3
    user_1 = ((5 - 3 - item_1) + (1 - 3 - item_2)) / (2 + 1)
    expected = [3 + item_1 + user_1, 3 + item_1, 3 + user_1, 3]
    assert model.predict(PAIRS)["prediction"].to_list() == pytest.approx(expected)


def test_passes_reach_the_ridge_solution(small, made_up):
    model = Bias.fit(small.training("all"), BiasParams(bins=2, lambda_=20, passes=40))
    times = made_up["timestamp"].to_numpy()
    bins = np.ceil((times - times.min()) / (np.ptp(times) / 2))
    groups = made_up["item_id"], made_up["item_id"] * 10 + bins, made_up["user_id"]
    design = np.hstack([group.to_dummies().to_numpy() for group in groups]).astype(float)
    mean = made_up["rating"].mean()
    penalised = design.T @ design + 20 * np.eye(design.shape[1])
    terms = np.linalg.solve(penalised, design.T @ (made_up["rating"].to_numpy() - mean))
    assert model.predict(made_up)["prediction"].to_numpy() == pytest.approx(mean + design @ terms)


def test_no_time_means_the_last_bin_and_a_later_time_no_bin(small, made_up):
    model = Bias.fit(small.training("all"), BiasParams(bins=3))
    last = made_up["timestamp"].max()
    times = pl.Series("timestamp", [None, last - 5, last + 10**6, 10**15, 0])
    pairs = PAIRS.head(1).join(times.to_frame(), how="cross", maintain_order="right")
    blank, late, after, far, before = model.predict(pairs)["prediction"]
    assert blank == late != after == far == before


def test_a_known_users_history_gives_their_own_term(small, made_up):
    data = small.training("all")
    model = Bias.fit(data, BiasParams(bins=3))
    folded = model.predict(made_up, data.histories())["prediction"].to_list()
    assert folded == pytest.approx(model.predict(made_up)["prediction"].to_list())
