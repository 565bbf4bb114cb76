"""Other libraries' rating predictors. Runs in the peers' environment, one process for each.

python -m peerbench.rating_peers PEER SPLIT_FOLDER ANSWER.csv [SWEEPS]
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from peerbench.protocols import ITEM, PAIR, RATING, TIME, USER


def myfm_flipped(train: pl.DataFrame, pairs: pl.DataFrame, sweeps: int) -> ArrayLike:
    """Bayesian timeSVD++ flipped (Rendle, Zhang and Koren 2019) at rank 32.

    A row's features are its day, its user with all they rated, and its item with all its raters.
    """
    from myfm import MyFMRegressor, RelationBlock
    from scipy import sparse

    both = pl.concat([train.drop(RATING), pairs]).with_columns(pl.col(TIME) // 86_400)
    codes = both.select(pl.col(USER, ITEM, TIME).rank("dense").cast(pl.Int64) - 1)
    user, item, day = (column.to_numpy() for column in codes)
    users, items, days = user.max() + 1, item.max() + 1, day.max() + 1
    known, asked = slice(len(train)), slice(len(train), None)

    def with_implicit(rated: sparse.csr_matrix) -> sparse.csr_matrix:
        scaled = sparse.diags(np.maximum(rated.getnnz(axis=1), 1) ** -0.5) @ rated
        return sparse.hstack([sparse.identity(rated.shape[0]), scaled], format="csr")

    rated = sparse.csr_matrix((np.ones(len(train)), (user[known], item[known])), (users, items))
    sides = [(user, with_implicit(rated)), (item, with_implicit(rated.T.tocsr()))]
    dates = sparse.identity(days, format="csr")[day]
    model = MyFMRegressor(rank=32).fit(
        dates[known],
        train[RATING].to_numpy(),
        X_rel=[RelationBlock(index[known], features) for index, features in sides],
        group_shapes=[days, users, items, items, users],
        n_iter=sweeps,
    )
    blocks = [RelationBlock(index[asked], features) for index, features in sides]
    return np.asarray(model.predict(dates[asked], blocks))


def surprise_model(train: pl.DataFrame, pairs: pl.DataFrame, neighbours: bool) -> ArrayLike:
    """Surprise's SVD, or its item k-NN with baselines, as its own benchmarks set them up."""
    from surprise import SVD, Dataset, KNNBaseline, Reader

    reader = Reader(rating_scale=(train[RATING].min(), train[RATING].max()))
    rows = Dataset(reader).construct_trainset(train.select(*PAIR, RATING, TIME).rows())
    similarity = {"name": "pearson_baseline", "user_based": False}
    model = KNNBaseline(sim_options=similarity) if neighbours else SVD(random_state=1)
    model.fit(rows)
    return [model.predict(user, item).est for user, item in pairs.select(PAIR).iter_rows()]


def cmfrec_implicit(train: pl.DataFrame, pairs: pl.DataFrame) -> ArrayLike:
    """Alternating least squares with implicit features, at rank 50."""
    import pandas as pd
    from cmfrec import CMF

    names = {"UserId": USER, "ItemId": ITEM, "Rating": RATING}
    model = CMF(k=50, lambda_=0.05, scale_lam=True, add_implicit_features=True, w_implicit=0.5)
    model.fit(pd.DataFrame({theirs: train[ours].to_numpy() for theirs, ours in names.items()}))
    return np.asarray(model.predict(pairs[USER].to_numpy(), pairs[ITEM].to_numpy()))


def main(peer: str, folder: str, answer: str, sweeps: str = "200") -> None:
    train, pairs = (pl.read_csv(Path(folder, name)) for name in ("train.csv", "pairs.csv"))
    if peer == "myfm":
        stars = myfm_flipped(train, pairs, int(sweeps))
    elif peer == "cmfrec":
        stars = cmfrec_implicit(train, pairs)
    else:
        stars = surprise_model(train, pairs, neighbours=peer == "surprise-knn")
    known = train[RATING].to_numpy()
    pairs.with_columns(prediction=np.clip(stars, known.min(), known.max())).write_csv(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
