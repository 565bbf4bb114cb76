"""irspack's recommenders. Runs in the peers' environment.

python -m peerbench.ranking_peers PEER SPLIT_FOLDER                       tune, into PEER.json
python -m peerbench.ranking_peers PEER SPLIT_FOLDER PROFILE ANSWER.csv    fit and recommend
"""

import json
import sys
from itertools import product
from pathlib import Path
from typing import Any

import irspack
import numpy as np
import polars as pl
from scipy.sparse import csr_matrix

from peerbench import protocols
from peerbench.protocols import ITEM, LIKED, LIST_LENGTH, PROFILES, USER

# These models know no stars. `learn` and `ask` say which ratings count as an interaction, in
# training and in a profile.
GRIDS: dict[str, tuple[type, dict[str, list[Any]]]] = {
    "ease": (irspack.DenseSLIMRecommender, {"reg": [200, 500, 1500, 5000, 20_000, 60_000]}),
    "ials": (
        irspack.IALSRecommender,
        {"n_components": [32, 64, 128], "alpha0": [0.1, 0.3, 1, 3], "reg": [0.001, 0.003, 0.01]},
    ),
    "rp3beta": (
        irspack.RP3betaRecommender,
        {
            "beta": [0, 0.2, 0.4, 0.6, 0.8],
            "top_k": [300, 1000, 3000],
            "normalize_weight": [False, True],
        },
    ),
}
SIGNALS = {"likes": LIKED, "all": pl.lit(True)}


def matrix(rows: pl.DataFrame, signal: str, items: pl.Series) -> csr_matrix:
    """A (users in id order, items) matrix with a 1 for each interaction."""
    ones = rows.with_columns(pl.col(USER).rank("dense") - 1).filter(
        SIGNALS[signal], pl.col(ITEM).is_in(items.implode())
    )
    cells = ones[USER].to_numpy(), items.search_sorted(ones[ITEM]).to_numpy()
    return csr_matrix((np.ones(len(ones)), cells), (rows[USER].n_unique(), len(items)))


def lists(model: Any, shown: pl.DataFrame, ask: str, items: pl.Series) -> pl.DataFrame:
    """The best films that each profile does not hold."""
    scores = model.get_score_cold_user(matrix(shown, ask, items))
    scores[matrix(shown, "all", items).nonzero()] = -np.inf
    best = np.argsort(-scores, axis=1)[:, :LIST_LENGTH]
    user, place = np.indices(best.shape).reshape(2, -1)
    users = shown[USER].unique().sort()
    return pl.DataFrame({USER: users[user], "rank": place + 1, ITEM: items[best.ravel()]})


def tune(peer: str, train: pl.DataFrame, items: pl.Series) -> dict[str, dict[str, Any]]:
    """The best settings for each kind of profile, judged on a quarter of the training users."""
    inner, held = protocols.user_group(train, train[USER][0] % protocols.GROUPS)
    profiles = {profile: protocols.revealed(held, profile) for profile in PROFILES}
    recommender, grid = GRIDS[peer]
    trials: dict[str, list[tuple[float, dict[str, Any]]]] = {profile: [] for profile in PROFILES}
    for learn, *values in product(SIGNALS, *grid.values()):
        settings = dict(zip(grid, values, strict=True))
        model = recommender(matrix(inner, learn, items), **settings).learn()
        for ask, (profile, shown) in product(SIGNALS, profiles.items()):
            scores = protocols.score_lists(held, shown, lists(model, shown, ask, items))
            trials[profile].append(
                (scores[PROFILES[profile]], settings | {"learn": learn, "ask": ask})
            )
    return {profile: max(tried, key=lambda trial: trial[0])[1] for profile, tried in trials.items()}


def main(peer: str, folder: str, profile: str = "", answer: str = "") -> None:
    train, tuned = pl.read_csv(Path(folder, "train.csv")), Path(folder, f"{peer}.json")
    items = train[ITEM].unique().sort()
    if not profile:
        tuned.write_text(json.dumps(tune(peer, train, items)))
        return
    settings = json.loads(tuned.read_text())[profile]
    learn, ask = settings.pop("learn"), settings.pop("ask")
    model = GRIDS[peer][0](matrix(train, learn, items), **settings).learn()
    lists(model, pl.read_csv(Path(folder, f"{profile}.csv")), ask, items).write_csv(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
