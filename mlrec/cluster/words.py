"""Describing clusters in words. A cluster is given as a weight on each item."""

import numpy as np
import polars as pl

from mlrec.ratings import Array
from mlrec.recommend import DECIMALS, top_cells
from mlrec.schema import USER, Catalogue, label
from mlrec.similar import labels

MOST_NAMED = {"genres": 3, "tags": 4, "typical": 4}
LEAST_LIFT = 1.15  # times as common inside a cluster as overall, for a label to set it apart


def describe(
    catalogue: Catalogue, members: pl.DataFrame, weights: Array, typical: Array
) -> pl.DataFrame:
    """One row per cluster. `weights` and `typical` are (clusters, items); the greater, the more."""
    sizes = (
        members.group_by("cluster")
        .agg(size=pl.len().cast(pl.Int64), mean_rating=pl.col("mean_rating").mean().round(DECIMALS))
        .sort("cluster")
    )
    year_from, year_to = zip(*(_years(catalogue, each) for each in weights), strict=True)
    titles = catalogue.items.select(label()).to_series()
    groups = sizes.with_columns(
        pl.Series("year_from", year_from, pl.Int32),
        pl.Series("year_to", year_to, pl.Int32),
        *(_setting_apart(catalogue, kind, weights) for kind in ("genres", "tags")),
        _best("typical", typical, titles),
    )
    return groups.with_columns(description=_sentence(USER in members.columns))


def distinction(inside: Array, overall: Array) -> Array:
    """High for what is both common inside a cluster and rarer overall: its term in their KL gap."""
    merit: Array = inside * np.log((inside + 1e-12) / (overall + 1e-12))
    return merit


def _years(catalogue: Catalogue, weights: Array) -> list[int | None]:
    """The span that holds the middle 80% of the weight."""
    years = catalogue.items["year"].to_numpy()
    held = (weights > 0) & ~np.isnan(years)
    if not held.any():
        return [None, None]
    ends = np.quantile(years[held], [0.1, 0.9], weights=weights[held], method="inverted_cdf")
    return [int(end) for end in ends]


def _setting_apart(catalogue: Catalogue, kind: str, weights: Array) -> pl.Series:
    rows = labels(catalogue, kind).filter(pl.len().over("label") > 1)
    names = rows["label"].unique().sort()
    items, codes = rows["index"].to_numpy(), (rows["label"].rank("dense") - 1).to_numpy()
    held = np.array([np.bincount(codes, each[items], len(names)) for each in weights])
    whole = weights[:, np.unique(items)].sum(axis=1, keepdims=True) + 1e-12
    inside, overall = held / whole, held.sum(axis=0) / whole.sum()
    merit = distinction(inside, overall) * (inside > LEAST_LIFT * overall)
    # Beside a label that marks a whole cluster, one that barely does would mislead.
    return _best(kind, merit * (merit > merit.max(axis=1, keepdims=True, initial=0) / 6), names)


def _best(column: str, merit: Array, names: pl.Series) -> pl.Series:
    """For each row of `merit`, the names with the most, if they have any."""
    scaled = np.log(merit, out=np.full(merit.shape, -np.inf), where=merit > 0)
    rows, picks, _ = top_cells(scaled, MOST_NAMED[column])
    texts = ["; ".join(names.gather(picks[rows == row])) or None for row in range(len(merit))]
    return pl.Series(column, texts, pl.String)


def _sentence(of_users: bool) -> pl.Expr:
    """`Horror, Thriller from 1978 to 1999, rated 2.6; tagged gore. Such as Scream (1996).`"""
    genres, tags = (pl.col(kind).str.replace_all("; ", ", ") for kind in ("genres", "tags"))
    first, last, mean = pl.col("year_from"), pl.col("year_to"), pl.col("mean_rating").round(1)
    years = pl.when(first == last).then(first).otherwise(pl.format("{} to {}", first, last))
    return pl.concat_str(
        "Fans of " + genres.fill_null("items") if of_users else genres.fill_null("Items"),
        " from " + years,
        pl.format(", who give {}" if of_users else ", rated {}", mean) + " on average",
        "; tagged " + tags,
        pl.format(". Favourites: {}" if of_users else ". Such as {}", "typical"),
        pl.lit("."),
        ignore_nulls=True,
    )
