"""What every model is given, and what it must do.

A model is its tables. `learn` turns training rows into tables, and the constructor turns tables
into something that scores, so a model that was just fitted and one read from disk cannot differ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar

import polars as pl

from mlrec.models.settings import Params
from mlrec.monitor import Monitor
from mlrec.parallel import Spread, in_turn
from mlrec.ratings import Array, Histories
from mlrec.schema import TIME, USER, Catalogue

P = TypeVar("P", bound=Params)
F = TypeVar("F", pl.DataFrame, pl.LazyFrame)

BLOCK_CELLS = 1 << 23  # scores held at once
MOST_REASONS = 3


@dataclass(frozen=True)
class Training:
    """All that a model may see. The catalogue's `count` includes held-out rows: leave it be."""

    ratings: pl.LazyFrame
    catalogue: Catalogue
    seed: int = 1
    monitor: Monitor = field(default_factory=Monitor)
    spread: Spread = in_turn

    @property
    def timed(self) -> bool:
        return TIME in self.ratings.collect_schema()

    @cached_property
    def size(self) -> tuple[int, int]:
        """The numbers of ratings and of users."""
        rows, users = self.ratings.select(pl.len(), pl.col(USER).n_unique()).collect().row(0)
        return rows, users

    def histories(self, users: pl.Series | None = None) -> Histories:
        """The training rows of `users`, or of everyone in id order."""
        return Histories.of(self.ratings, self.catalogue.ids, users)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy sent to a worker has no terminal to report to and no cluster of its own."""
        return Training, (self.ratings, self.catalogue, self.seed)


@dataclass(frozen=True)
class Scores:
    """How much each user of a block should want each item.

    `values` is a fresh (users, items) float array that the caller may overwrite, with -inf for an
    item that the model would not list. `details(rows, items)` gives more columns for the cells that
    were picked, sorted by row: `prediction` in stars, `low`, `high`, and `because`, a (cells,
    MOST_REASONS) array of the history's items that counted most, best first, padded with -1.
    """

    values: Array
    details: Callable[[Array, Array], Mapping[str, Array]] = lambda rows, items: {}


class GridSearch(Protocol):
    """A way to score many settings of a model that is much faster than a fit for each."""

    def __init__(self, data: Training, scored: pl.LazyFrame) -> None: ...

    @staticmethod
    def group(params: Any) -> Hashable:
        """Settings with equal keys may be passed to `rmse` together."""

    def rmse(self, points: Sequence[Any]) -> list[float]: ...


class Model(ABC, Generic[P]):
    """A way to rank items for a history. It does no I/O, filtering or top-N."""

    defaults: ClassVar[Params]
    personal: ClassVar[bool] = True  # False if everyone gets the same order
    learns: ClassVar[bool] = True  # False if it works straight from the ratings
    reads_content: ClassVar[bool] = False  # True if new tags or IMDb data make it stale
    objective: ClassVar[str] = "ndcg@10"  # what `tune` optimises unless told
    grid: ClassVar[Mapping[str, str]] = {}  # what `tune` tries unless told
    grid_search: ClassVar[type[GridSearch] | None] = None  # with one, `fit` tunes first
    timed_settings: ClassVar[tuple[str, ...]] = ()  # those that do nothing without timestamps

    def __init__(self, tables: Mapping[str, pl.LazyFrame], data: Training, params: P) -> None:
        """Cheap: a subclass reads its tables in cached properties, when it first needs them."""
        self.tables = tables
        self.data = data
        self.params = params

    @classmethod
    @abstractmethod
    def learn(cls, data: Training, params: P) -> dict[str, pl.DataFrame]:
        """Fit, and return all that was learned as named tables."""

    @classmethod
    def fit(cls, data: Training, params: P) -> Self:
        return cls({name: t.lazy() for name, t in cls.learn(data, params).items()}, data, params)

    @classmethod
    def memory(cls, data: Training, params: P) -> int:
        """Roughly the bytes that `learn` needs at its peak."""
        return 0

    @property
    def block(self) -> int:
        """How many histories `score` should be given at once."""
        return max(1, BLOCK_CELLS // len(self.data.catalogue))

    @abstractmethod
    def score(self, histories: Histories) -> Scores:
        """Score every item, from the histories alone, as of the end of the training data."""

    def summary(self) -> pl.DataFrame | None:
        """A small table that `fit` shows, such as the importance of features."""
        return None


class Predictor(Model[P]):
    """A model that also predicts the stars that a user would give an item."""

    objective = "rmse"
    clipped_when_scored: ClassVar[bool] = True

    @abstractmethod
    def predict(self, pairs: pl.DataFrame, histories: Histories | None = None) -> pl.DataFrame:
        """One row per pair, in order: `prediction`, and `low` and `high` (80%) if they are known.

        `pairs` has `user_id`, `item_id` and perhaps `timestamp`; a missing or null time is the end
        of the training data. With `histories`, a user is the history that has that label and
        nothing else; without, a user of the training data. An unknown (or null) user or item gets
        the model's fallback, never a null. The caller clips to the scale.
        """


def nest(prefix: str, tables: Mapping[str, F]) -> dict[str, F]:
    """Name the tables of a model inside another."""
    return {f"{prefix}.{name}": table for name, table in tables.items()}


def unnest(prefix: str, tables: Mapping[str, F]) -> dict[str, F]:
    """Take back out what `nest` put in."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tables.items() if name.startswith(start)}
