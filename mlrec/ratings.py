"""Ratings as arrays: ids become indices, and rows become users' histories."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mlrec.schema import ITEM, RATING, TIME, USER

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]

WIDEST_TABLE = 1 << 24


def position(column: str, ids: pl.Series) -> pl.Expr:
    """Each value's index in `ids` as an Int32, or -1 if it is not there.

    Values get a code that indexes a table. A streaming `replace_strict` would build its hash map
    again for every few rows, and so take time in proportion to the rows times the ids.
    """
    places, known = np.flatnonzero(ids.is_not_null()), ids.drop_nulls()
    numbers: Array = known.to_numpy() if ids.dtype.is_integer() else np.empty(0)
    code: pl.Expr
    if len(numbers) and 0 <= numbers.min() <= numbers.max() < WIDEST_TABLE:
        size = int(numbers.max()) + 1
        code = pl.when(pl.col(column).is_between(0, size - 1)).then(column)
    else:
        numbers, size = np.arange(len(known)), len(known)
        names = pl.Enum(known.cast(pl.String))
        code = pl.col(column).cast(pl.String).cast(names, strict=False).to_physical()
    table = np.full(size + 1, -1, np.int32)
    table[numbers] = places
    return pl.lit(pl.Series(column, table)).gather(code.cast(pl.UInt32).fill_null(size))


@dataclass(frozen=True)
class Histories:
    """Some users' ratings, laid out like a CSR matrix.

    User `u` owns entries `starts[u]:starts[u + 1]`, in rising order of item, and may own none.
    """

    users: pl.Series  # (users,) ids or labels; null for a profile that names nobody
    starts: NDArray[np.int64]  # (users + 1,)
    items: NDArray[np.int32]  # (entries,) indices into the catalogue
    stars: NDArray[np.float64]  # (entries,)
    times: NDArray[np.int64] | None  # (entries,) Unix seconds

    @classmethod
    def of(cls, ratings: pl.LazyFrame, item_ids: pl.Series, users: pl.Series | None = None) -> Self:
        """Gather the histories of `users`, or of everyone in id order.

        Rows with no rating or an unknown item are left out. Times are kept if every row has one.
        """
        if users is None:
            users = ratings.select(pl.col(USER).unique().sort()).collect().to_series()
        timed = [TIME] if TIME in ratings.collect_schema() else []
        rows = (
            ratings.select(position(USER, users), position(ITEM, item_ids), RATING, *timed)
            .filter(pl.col(USER) >= 0, pl.col(ITEM) >= 0, pl.col(RATING).is_not_null())
            .collect()
        )
        key = rows.select(pl.col(USER).cast(pl.Int64) * len(item_ids) + pl.col(ITEM)).to_series()
        if not key.is_sorted():
            rows = rows[key.arg_sort()]
        return cls(
            users=users,
            starts=np.searchsorted(
                rows[USER].to_numpy(), np.arange(len(users) + 1, dtype=np.int32)
            ),
            items=rows[ITEM].to_numpy(writable=True),
            stars=rows[RATING].cast(pl.Float64).to_numpy(writable=True),
            times=rows[TIME].to_numpy(writable=True)
            if timed and not rows[TIME].has_nulls()
            else None,
        )

    def __len__(self) -> int:
        return len(self.users)

    @property
    def counts(self) -> NDArray[np.int64]:
        """(users,) how many ratings each user has."""
        return np.diff(self.starts)

    @property
    def rows(self) -> NDArray[np.int32]:
        """(entries,) the index of each entry's user."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.counts)

    def block(self, first: int, stop: int) -> Self:
        """The histories of users `first` up to `stop`, sharing this one's memory."""
        starts = self.starts[first : stop + 1]
        entries = slice(starts[0], starts[-1])
        return replace(
            self,
            users=self.users[first:stop],
            starts=starts - starts[0],
            items=self.items[entries],
            stars=self.stars[entries],
            times=None if self.times is None else self.times[entries],
        )

    def matrix(self, values: Array, width: int) -> "csr_array":
        """A sparse (users, width) matrix with one of `values` in each entry's place."""
        from scipy.sparse import csr_array

        return csr_array((values, self.items, self.starts), shape=(len(self), width))
