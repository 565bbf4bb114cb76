"""The bias model's terms as lazy queries, for many values of lambda at once.

Rows come in with `rating`, `timestamp`, and `user` and `item` numbered from 1, with 0 for a
stranger. Each lambda is a column, so that one pass over the ratings serves them all: `item_0`,
`bin_0` and `user_0` belong to the first. Terms reach rows by position, which beats a join.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from mlrec.schema import RATING, TIME

COUNT = pl.col("count")
TOTALS = pl.len().alias("count"), pl.col(RATING).sum()


@dataclass(frozen=True)
class Clock:
    """Cuts the time from `first` to `last` into equal bins, numbered from 1. `first` is bin 0."""

    first: int
    last: int
    bins: int

    def bin(self) -> pl.Expr:
        """A missing time falls just before the end. Times out of range share an empty bin."""
        age = (pl.col(TIME) - self.first).cast(pl.Float64).fill_null(self.last - self.first - 0.5)
        # Polars multiplies by a scalar's reciprocal, which can put a rating one bin away from R's.
        width = age * 0 + ((self.last - self.first) / self.bins or 1.0)
        return (age / width).ceil().clip(-1, self.bins + 2)


@dataclass(frozen=True)
class Basis:
    """What the terms are measured from, and the groups that have one."""

    mean: float
    clock: Clock | None
    items: int
    lambdas: Sequence[float]

    @property
    def each(self) -> range:
        return range(len(self.lambdas))

    @property
    def stride(self) -> int:
        return self.clock.bins + 4 if self.clock else 2

    def cell(self, bin_: pl.Expr | None = None) -> pl.Expr:
        """One number for each item and bin, which is quicker to group by than two."""
        if bin_ is None:
            bin_ = self.clock.bin() if self.clock else pl.lit(0)
        return (pl.col("item") * self.stride + (bin_ + 1).cast(pl.UInt32)).alias("cell")

    def shrunk(self, total: pl.Expr, count: pl.Expr, k: int) -> pl.Expr:
        """Every term of the model: a group's summed residuals over its count plus lambda."""
        return total / (count + self.lambdas[k])


@dataclass(frozen=True)
class ItemTerms:
    basis: Basis
    cells: pl.DataFrame  # cell, item, and item_K and bin_K for each lambda

    @cached_property
    def _lookup(self) -> tuple[pl.Series, list[pl.Series]]:
        """Each cell's slot, and the slots' values. An unseen cell has its item's slot."""
        items, cells = self.basis.items + 1, self.cells
        slots = np.arange(items, dtype=np.uint32).repeat(self.basis.stride)
        slots[cells["cell"].to_numpy()] = items + np.arange(cells.height)
        values = []
        for k in self.basis.each:
            both = cells[f"item_{k}"] + cells[f"bin_{k}"]
            values.append(laid_out(cells, "item", f"item_{k}", items).extend(both))
        return pl.Series(slots), values

    def added_to(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add `both_K`, the item's term plus its bin's. An unseen group adds nothing."""
        slots, values = self._lookup
        rows = rows.with_columns(slot=pl.lit(slots).gather(self.basis.cell()))
        return rows.with_columns(
            pl.lit(each).gather("slot").alias(f"both_{k}") for k, each in enumerate(values)
        )

    def user_terms(self, rows: pl.LazyFrame, users: int) -> list[pl.Series]:
        """For each lambda, what is left of each user's ratings after the other terms."""
        basis = self.basis
        left = [pl.col(RATING) - COUNT * basis.mean - pl.col(f"both_{k}") for k in basis.each]
        terms = (
            self.added_to(rows)
            .group_by("user")
            .agg(*TOTALS, pl.col(r"^both_\d+$").sum())
            .select(
                "user", *(basis.shrunk(left[k], COUNT, k).alias(f"user_{k}") for k in basis.each)
            )
            .collect()
        )
        return [laid_out(terms, "user", f"user_{k}", users + 1) for k in basis.each]


@dataclass(frozen=True)
class Terms:
    items: ItemTerms
    users: Sequence[pl.Series] = ()

    def with_predictions(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Add `prediction_K`: the mean plus the item, bin and user terms."""
        basis = self.items.basis
        users = _gathered(self.users, basis)
        return self.items.added_to(rows).with_columns(
            (basis.mean + pl.col(f"both_{k}") + users[k]).alias(f"prediction_{k}")
            for k in basis.each
        )

    def rmse(self, rows: pl.LazyFrame) -> list[float]:
        errors = pl.col(r"^prediction_\d+$") - pl.col(RATING)
        return list(self.with_predictions(rows).select((errors**2).mean().sqrt()).collect().row(0))


def laid_out(table: pl.DataFrame, number: str, term: str, size: int) -> pl.Series:
    """A column of terms, each at the position of its number, with 0 elsewhere."""
    values = np.zeros(size)
    values[table[number].to_numpy()] = table[term].to_numpy()
    return pl.Series(term, values)


def solve(rows: pl.LazyFrame, basis: Basis, users: int | None, passes: int = 1) -> Terms:
    """Fit the item, bin and user terms in order; with `users` None, only the first two."""
    terms = None
    for _ in range(passes):
        terms = Terms(_item_terms(rows, basis, terms))
        if users is not None:
            terms = replace(terms, users=terms.items.user_terms(rows, users))
    assert terms is not None
    return terms


def _gathered(users: Sequence[pl.Series], basis: Basis) -> list[pl.Expr]:
    return [pl.lit(users[k]).gather("user") if users else pl.lit(0.0) for k in basis.each]


def _item_terms(rows: pl.LazyFrame, basis: Basis, earlier: Terms | None) -> ItemTerms:
    """Both terms come from a count and a sum for each cell, less an earlier pass's other terms."""
    cells = rows.with_columns(basis.cell())
    if earlier is None:
        cells = cells.group_by("cell").agg(TOTALS)
        users = bins = [pl.lit(0.0) for _ in basis.each]
    else:
        names = [f"user_{k}" for k in basis.each]
        cells = (
            cells.with_columns(**dict(zip(names, _gathered(earlier.users, basis), strict=True)))
            .group_by("cell")
            .agg(*TOTALS, pl.col(names).sum())
            .join(earlier.items.cells.lazy().select("cell", r"^bin_\d+$"), on="cell")
        )
        users, bins = list(map(pl.col, names)), [pl.col(f"bin_{k}") for k in basis.each]
    cells = cells.with_columns(item=pl.col("cell") // basis.stride).collect().lazy()
    left = [pl.col(RATING) - COUNT * basis.mean - users[k] for k in basis.each]
    items = cells.group_by("item").agg(
        basis.shrunk((left[k] - COUNT * bins[k]).sum(), COUNT.sum(), k).alias(f"item_{k}")
        for k in basis.each
    )
    in_bins = {
        f"bin_{k}": basis.shrunk(left[k] - COUNT * pl.col(f"item_{k}"), COUNT, k)
        if basis.clock
        else 0.0
        for k in basis.each
    }
    both = cells.join(items, on="item").select("cell", "item", r"^item_\d+$", **in_bins)
    return ItemTerms(basis, both.collect())
