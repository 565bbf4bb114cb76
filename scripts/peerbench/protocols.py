"""How ratings are split, and how an answer is scored."""

import numpy as np
import polars as pl

USER, ITEM, RATING, TIME = "user_id", "item_id", "rating", "timestamp"
PAIR = [USER, ITEM]
LIKED = pl.col(RATING) >= 4
FOLDS, GROUPS, LIST_LENGTH = 10, 5, 100

# What a held-out user reveals, and the measure that a peer is tuned for when they do.
PROFILES = {"given10": "ndcg@10", "given80": "ndcg@100", "liked10": "ndcg@10"}

Split = tuple[pl.DataFrame, pl.DataFrame]  # the training rows, and the held-out ones


def random_fold(ratings: pl.DataFrame, fold: int) -> Split:
    """Hold out one of ten random folds."""
    shuffled = np.random.RandomState(0).permutation(len(ratings))
    held = np.isin(np.arange(len(ratings)), np.array_split(shuffled, FOLDS)[fold])
    return ratings.filter(~held), ratings.filter(held)


def latest_tenth(ratings: pl.DataFrame) -> Split:
    """Hold out the last 10% by time."""
    early = pl.col(TIME).rank("ordinal") <= len(ratings) * 9 // 10
    return ratings.filter(early), ratings.filter(~early)


def user_group(ratings: pl.DataFrame, group: int) -> Split:
    """Hold out every fifth user, whole."""
    held = pl.col(USER) % GROUPS == group
    return ratings.filter(~held), ratings.filter(held)


def revealed(held: pl.DataFrame, profile: str) -> pl.DataFrame:
    """Each user's ten ratings, 80% of them, or ten favourites.

    The order is arithmetic on the ids, so that no library's random numbers decide it.
    """
    user, item = pl.col(USER), pl.col(ITEM)
    lot = (7919 * user + 104729 * item + 31 * (user * item % 9973)) % 10007
    order = [-pl.col(RATING), lot, item] if profile == "liked10" else [lot, item]
    most = 0.8 * pl.len() if profile == "given80" else pl.lit(10)
    return held.sort(user, *order).filter((pl.int_range(1, pl.len() + 1) <= most).over(USER))


def score_stars(held: pl.DataFrame, answer: pl.DataFrame) -> dict[str, float]:
    """RMSE and MAE. A pair with no prediction makes them NaN."""
    error = (pl.col(RATING) - pl.col("prediction")).fill_null(float("nan"))
    return (
        held.join(answer, on=PAIR, how="left", validate="1:1")
        .select(rmse=error.pow(2).mean().sqrt(), mae=error.abs().mean())
        .row(0, named=True)
    )


def score_lists(held: pl.DataFrame, shown: pl.DataFrame, answer: pl.DataFrame) -> dict[str, float]:
    """Score the lists of users who have a liked film still hidden. No list scores 0.

    `favourable` is the share rated 4 or more, among the listed films that the user did rate.
    """
    hidden = held.join(shown, on=PAIR, how="anti")
    judged = hidden.filter(LIKED).group_by(USER).len("likes")
    met = hidden.join(answer.select(*PAIR, "rank"), on=PAIR, validate="1:1").join(judged, on=USER)
    rank = pl.col("rank")
    perfect = pl.lit(pl.Series(np.cumsum(1 / np.log2(np.arange(LIST_LENGTH) + 2))))

    def ndcg(depth: int) -> pl.Expr:
        gain = (LIKED & (rank <= depth)) / (rank + 1).log(2)
        return (gain / perfect.gather(pl.col("likes").clip(1, depth) - 1)).sum() / len(judged)

    return met.select(
        ndcg(10).alias("ndcg@10"),
        ndcg(100).alias("ndcg@100"),
        LIKED.filter(rank <= 10).mean().alias("favourable@10"),
        LIKED.mean().alias("favourable@100"),
    ).row(0, named=True)
