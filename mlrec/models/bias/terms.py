"""The bias model's terms as lazy queries, for many values of lambda at once.

Rows come in with `user` and `item` indices, `rating` and `timestamp`. Each lambda is a column, so
that one pass over the ratings serves them all: `item_0`, `bin_0` and `user_0` belong to the first.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mlrec.schema import RATING, TIME


@dataclass(frozen=True)
class Clock:
    """Cuts the time from `first` to `last` into equal bins, numbered from 1. `first` is bin 0."""

    first: int
    last: int
    bins: int

    def bin(self) -> pl.Expr:
        """A missing time falls just before the end. Far-off times share a bin that stays empty."""
        age = (pl.col(TIME) - self.first).cast(pl.Float64).fill_null(self.last - self.first - 0.5)
        # Polars multiplies by a scalar's reciprocal, which can put a rating one bin away from R's.
        width = age * 0 + ((self.last - self.first) / self.bins or 1.0)
        return (age / width).ceil().clip(-1, self.bins + 2).cast(pl.Int64)

    @property
    def stride(self) -> int:
        return self.bins + 4


def cell(clock: Clock | None) -> pl.Expr:
    """One integer for each item and bin, which is quicker to group and join on than two."""
    item = pl.col("item").cast(pl.Int64)
    return (item * clock.stride + clock.bin() if clock else item).alias("cell")


def shrunk(total: pl.Expr, count: pl.Expr, lambda_: float) -> pl.Expr:
    """Every term of the model: a group's summed residuals over its count plus lambda."""
    return total / (count + lambda_)


@dataclass(frozen=True)
class Terms:
    mean: float
    clock: Clock | None
    lambdas: Sequence[float]
    cells: pl.DataFrame  # cell, item, and item_K and bin_K for each lambda
    users: pl.DataFrame | None = None  # user, and user_K for each lambda

    @property
    def each(self) -> range:
        return range(len(self.lambdas))

    def with_item_terms(self, rows: pl.LazyFrame, *, all_seen: bool = False) -> pl.LazyFrame:
        """Add `both_K`, the item's term plus its bin's. An unseen group adds nothing."""
        both = [(pl.col(f"item_{k}") + pl.col(f"bin_{k}")).alias(f"both_{k}") for k in self.each]
        cells = self.cells.select("cell", *both).lazy()
        rows = rows.with_columns(cell(self.clock)).join(cells, on="cell", how="left")
        if all_seen:
            return rows
        items = self.cells.select("item", r"^item_\d+$").unique("item").lazy()
        return rows.join(items, on="item", how="left").with_columns(
            pl.coalesce(f"both_{k}", f"item_{k}", 0.0) for k in self.each
        )

    def user_terms(self, rows: pl.LazyFrame, *, all_seen: bool = False) -> pl.DataFrame:
        """What is left of each user's ratings after the mean, item and bin terms."""
        count = pl.col("count")
        above_mean = pl.col(RATING) - count * self.mean
        return (
            self.with_item_terms(rows, all_seen=all_seen)
            .group_by("user")
            .agg(pl.len().alias("count"), pl.col(RATING).sum(), pl.col(r"^both_\d+$").sum())
            .select(
                "user",
                *(
                    shrunk(above_mean - pl.col(f"both_{k}"), count, lambda_).alias(f"user_{k}")
                    for k, lambda_ in enumerate(self.lambdas)
                ),
            )
            .collect()
        )

    def with_predictions(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add `prediction_K`. The rows may come back in another order."""
        rows = self.with_item_terms(rows)
        guesses = [self.mean + pl.col(f"both_{k}") for k in self.each]
        if self.users is not None:
            rows = rows.join(self.users.lazy(), on="user", how="left")
            guesses = [guess + pl.col(f"user_{k}").fill_null(0) for k, guess in enumerate(guesses)]
        return rows.with_columns(guess.alias(f"prediction_{k}") for k, guess in enumerate(guesses))

    def rmse(self, rows: pl.LazyFrame) -> list[float]:
        errors = pl.col(r"^prediction_\d+$") - pl.col(RATING)
        return list(self.with_predictions(rows).select((errors**2).mean().sqrt()).collect().row(0))


def solve(
    rows: pl.LazyFrame,
    mean: float,
    clock: Clock | None,
    lambdas: Sequence[float],
    passes: int = 1,
    *,
    users: bool = True,
) -> Terms:
    """Fit the item, bin and user terms in that order. More passes refit each given the rest."""
    terms = None
    for _ in range(passes):
        terms = Terms(mean, clock, lambdas, _item_terms(rows, mean, clock, lambdas, terms))
        if users:
            terms = Terms(mean, clock, lambdas, terms.cells, terms.user_terms(rows, all_seen=True))
    assert terms is not None
    return terms


def _item_terms(
    rows: pl.LazyFrame,
    mean: float,
    clock: Clock | None,
    lambdas: Sequence[float],
    earlier: Terms | None,
) -> pl.DataFrame:
    """Both terms come from one count and one sum for each item and bin."""
    count = pl.col("count")
    sums = [pl.len().alias("count"), pl.col(RATING).sum()]
    rows = rows.with_columns(cell(clock))
    if earlier is None or earlier.users is None:
        zeros = {f"{term}_{k}": 0.0 for term in ("user", "bin") for k in range(len(lambdas))}
        cells = rows.group_by("cell").agg(sums).with_columns(**zeros)
    else:
        cells = (
            rows.join(earlier.users.lazy(), on="user")
            .group_by("cell")
            .agg(*sums, pl.col(r"^user_\d+$").sum())
            .join(earlier.cells.lazy().select("cell", r"^bin_\d+$"), on="cell")
        )
    item = (pl.col("cell") // (clock.stride if clock else 1)).cast(pl.Int32)
    left = [pl.col(RATING) - count * mean - pl.col(f"user_{k}") for k in range(len(lambdas))]
    cells = cells.with_columns(item=item).collect().lazy()
    items = cells.group_by("item").agg(
        shrunk((left[k] - count * pl.col(f"bin_{k}")).sum(), count.sum(), lambda_).alias(
            f"item_{k}"
        )
        for k, lambda_ in enumerate(lambdas)
    )
    bins = [
        shrunk(left[k] - count * pl.col(f"item_{k}"), count, lambda_) * int(clock is not None)
        for k, lambda_ in enumerate(lambdas)
    ]
    return (
        cells.join(items, on="item")
        .select("cell", "item", r"^item_\d+$", *(b.alias(f"bin_{k}") for k, b in enumerate(bins)))
        .collect()
    )
