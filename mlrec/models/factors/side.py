"""One side of the model, the users or the items. Both are drawn in just the same way."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mlrec.models.factors import kernels
from mlrec.models.factors.drift import Drift
from mlrec.models.factors.lanes import LANES, blocks
from mlrec.ratings import Array

BATCH = 120_000  # ratings in one thread's task: fixed, so that threads do not change the result


class Chance:
    """Random numbers by the million, as stretches of a pool that start at random places."""

    def __init__(self, seed: tuple[int, ...], most: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.size = most + (1 << 18)
        self._normals = self.rng.standard_normal(self.size, np.float32)

    def normals(self, *shape: int) -> Array:
        count = int(np.prod(shape))
        return self._normals[self.rng.integers(self.size - count) :][:count].reshape(shape)

    def precision(self, squares: Array | float, count: float, guess: float) -> Array:
        """Draw the precision of `count` normal values, under a weak prior around sd `guess`."""
        shape = np.shape(squares)
        return np.asarray(self.rng.chisquare(count + 2, shape) / (squares + 2 * guess**2))


@dataclass(frozen=True)
class Layout:
    """The ratings in one side's order: by owner, then time."""

    starts: Array  # (owners + 1,)
    others: Array  # (ratings,) uint32
    places: Array  # (ratings,) uint32: where each rating stands in the other side's order
    times: Array | None

    @property
    def counts(self) -> Array:
        return np.diff(self.starts)


class Features:
    """A family of features, and their effects on the prior mean of one side's vectors."""

    def __init__(self, starts: Array, owners: Array, values: Array, columns: int, guess: float):
        self.matrix = starts.astype(np.int64), owners.view(np.uint32), values.astype(np.float32)
        sums = np.concatenate([[0], np.cumsum(np.square(values), dtype=np.float64)])
        self.squares = np.diff(sums[starts]).astype(np.float32)[:, None]
        self.guess = guess
        self.effects = blocks(len(starts) - 1, columns)
        self.precision = np.full((len(self.effects), LANES), guess**-2, np.float32)

    def draw(self, block: int, unexplained: Array, precision: Array, normals: Array) -> None:
        effects, penalty = self.effects[block], self.precision[block]
        variance = 1 / (self.squares * precision + penalty)
        nudge = normals[block] * np.sqrt(variance) - variance * penalty * effects
        kernels.draw_effects(*self.matrix, variance * precision, nudge, effects, unexplained)


class Levels:
    """One drift's levels over a batch of owners."""

    def __init__(self, drift: Drift, owners: Array, times: Array) -> None:
        self.keys, kept, self.spells = drift.spells(owners, times)
        self.kept = kept.astype(np.float32)
        self.now, self.sum = np.zeros((2, len(kept)), np.float32)


class Batch:
    """A run of owners that one thread draws from start to finish, while it is in cache."""

    def __init__(self, layout: Layout, first: int, stop: int, drifts: tuple[Drift, ...]) -> None:
        self.first, self.owners = first, slice(first, stop)
        self.rows = slice(layout.starts[first], layout.starts[stop])
        self.starts = layout.starts[first : stop + 1] - layout.starts[first]
        counts = np.diff(self.starts)
        self.room = -(-int(counts.max()) // LANES) * LANES
        self.levels = []
        if layout.times is not None:
            owners = np.repeat(np.arange(first, stop), counts)
            self.levels = [Levels(drift, owners, layout.times[self.rows]) for drift in drifts]


class Side:
    """The current draw of one side's vectors, their prior, their noise and their drifts."""

    def __init__(
        self,
        layout: Layout,
        columns: int,
        features: list[Features],
        drifts: tuple[Drift, ...],
        evenness: float,
        chance: Chance,
    ) -> None:
        self.layout, self.columns, self.features, self.chance = layout, columns, features, chance
        self.drifts = drifts if layout.times is not None else ()
        self.evenness = evenness  # the shape of the gamma prior on each owner's noise precision
        self.counts = layout.counts
        self.size = len(self.counts)
        marks = np.searchsorted(layout.starts, np.arange(0, layout.starts[-1], BATCH))
        edges = np.unique([*marks, self.size]).tolist()
        self.batches = [Batch(layout, a, b, self.drifts) for a, b in pairwise(edges)]
        self.vectors, self.prior = blocks(self.size, columns), blocks(self.size, columns)
        self.precision = np.full((len(self.vectors), LANES), FIRST_SPREAD**-2, np.float32)
        self.precision[0, 0] = 0.3**-2
        self.weight = np.ones(self.size, np.float32)
        self.misfit = np.zeros(self.size, np.float32)
        self.variances = np.array([drift.guess**2 for drift in self.drifts])
        self.residual = np.zeros(len(layout.others), np.float32)

    def draw(
        self,
        other: "Side",
        noise: float,
        pool: Executor,
        keep: bool,
        prepare: Callable[[Batch, Array, Array], None] | None = None,
    ) -> None:
        """Draw drifts, vectors and noise, given the other side and the overall `noise` precision."""
        normals = self.chance.normals(self.size, self.columns)
        shocks = [[self.chance.normals(len(each.now)) for each in b.levels] for b in self.batches]
        own_weight = self.weight * np.float32(noise)

        def work(batch: Batch, shocks: list[Array]) -> list[float]:
            others, residual = self.layout.others[batch.rows], self.residual[batch.rows]
            weight = np.empty_like(residual)
            kernels.take_over(
                *(batch.starts, others, self.layout.places[batch.rows], other.residual),
                *(own_weight[batch.owners], other.weight, residual, weight),
            )
            if prepare:
                prepare(batch, weight, residual)
            squares = []
            for levels, variance, shock in zip(batch.levels, self.variances, shocks, strict=True):
                chain = levels.kept, variance, shock, levels.now
                squares.append(kernels.draw_levels(levels.spells, weight, residual, *chain))
                if keep:
                    levels.sum += levels.now
            kernels.draw_vectors(
                *(batch.first, batch.starts, others, weight, residual, self.vectors, other.vectors),
                *(self.prior, self.precision.ravel()[: self.columns], normals),
                *(blocks(batch.room // LANES * (LANES + 2), 1).reshape(LANES + 2, -1), self.misfit),
            )
            return squares

        squares = np.sum(list(pool.map(work, self.batches, shocks)), axis=0)
        for d, drift in enumerate(self.drifts):
            count = sum(len(batch.levels[d].now) for batch in self.batches)
            self.variances[d] = 1 / self.chance.precision(squares[d], count, drift.guess)
        self.misfit /= self.weight
        shape = self.evenness + self.counts / 2
        self.weight[:] = self.chance.rng.gamma(shape) / (self.evenness + self.misfit / 2)
        self.misfit *= self.weight

    def prior_tasks(self) -> list[Callable[[], Array]]:
        """For each block, a task that draws the features' effects and returns sums of squares."""
        normals = [self.chance.normals(*family.effects.shape) for family in self.features]

        def task(block: int) -> Callable[[], Array]:
            def work() -> Array:
                vectors, gap = self.vectors[block], self.prior[block]
                np.subtract(vectors, gap, out=gap)
                for family, shocks in zip(self.features, normals, strict=True):
                    family.draw(block, gap, self.precision[block], shocks)
                drawn = [gap, *(family.effects[block] for family in self.features)]
                squares = np.array([np.einsum("ij,ij->j", each, each) for each in drawn])
                np.subtract(vectors, gap, out=gap)
                return squares

            return work

        return [task(block) for block in range(len(self.vectors))]

    def draw_precisions(self, squares: Array) -> None:
        """squares: (blocks, 1 + families, LANES), from `prior_tasks`."""
        self.precision[:] = self.chance.precision(squares[:, 0], self.size, FIRST_SPREAD)
        for f, family in enumerate(self.features, 1):
            count = len(family.squares)
            family.precision[:] = self.chance.precision(squares[:, f], count, family.guess)


FIRST_SPREAD = 0.15
