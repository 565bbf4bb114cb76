"""The Gibbs sampler: each sweep draws every unknown in turn, given all the others."""

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numba import config

from mlrec.models.factors.drift import ITEM_DRIFTS, USER_DRIFTS, Drift
from mlrec.models.factors.lanes import LANES, joined
from mlrec.models.factors.side import Chance, Features, Layout, Side
from mlrec.ratings import Array

WINDOWS = 12  # factors rotate as a chain runs, so only draws that are close together are averaged
BURN = 0.1
USER_EVEN, ITEM_EVEN = 8, 32
IMPLIED = 0.1


@dataclass(frozen=True)
class Problem:
    """What a chain needs. Items are the rated ones only, and stars are standardised."""

    users: Layout
    items: Layout
    stars: Array  # in the users' order
    content: list[Array]  # families of features, each (items, features)
    rank: int
    sweeps: int
    seed: int


@dataclass
class Averages:
    """One side's posterior means. Those with a first axis of windows differ by a rotation."""

    vectors: Array  # (windows, owners, columns)
    implied: Array  # (windows, others, columns): the effect of having rated, or been rated by
    centre: Array  # (windows, columns): the prior mean before any feature
    spread: Array  # (windows, columns): the prior variance
    noise: Array  # (owners,) each one's factor on the noise variance
    levels: dict[Drift, tuple[Array, Array, float]]  # keys, levels and variance


class Chain:
    def __init__(self, problem: Problem, number: int) -> None:
        columns = problem.rank + 1
        widest = max(len(problem.users.starts), len(problem.items.starts))
        most = max(widest * (columns + LANES), 1 << 20)
        self.chance = Chance((problem.seed % (1 << 64), number), most)

        def side(own: Layout, other: Layout, content: list[Array]) -> list[Features]:
            share = (own.counts**-0.5).astype(np.float32)[other.others]
            families = [Features(other.starts, other.others, share, columns, IMPLIED)]
            for dense in (np.ones((len(own.counts), 1)), *content):
                features, owners = np.nonzero(dense.T)
                starts = np.searchsorted(features, np.arange(dense.shape[1] + 1))
                values = dense[owners, features]
                families.append(Features(starts, owners.astype(np.uint32), values, columns, 0.05))
            return families

        users, items = problem.users, problem.items
        self.users = Side(
            users, columns, side(users, items, []), USER_DRIFTS, USER_EVEN, self.chance
        )
        self.items = Side(
            items, columns, side(items, users, problem.content), ITEM_DRIFTS, ITEM_EVEN, self.chance
        )
        self.items.residual[:] = problem.stars[items.places]
        self.noise = 1.5

    def sweep(self, pool: Executor, keep: bool) -> None:
        self.users.draw(self.items, self.noise, pool, keep)
        self.items.draw(self.users, self.noise, pool, keep)
        squares = self.items.misfit.sum(dtype=np.float64) / self.noise
        self.noise = float(self.chance.precision(squares, len(self.items.residual), 0.8))
        sides = self.users, self.items
        running = [[pool.submit(task) for task in side.prior_tasks()] for side in sides]
        for side, tasks in zip(sides, running, strict=True):
            side.draw_precisions(np.array([task.result() for task in tasks]))


def run_chain(
    problem: Problem, number: int, advance: Callable[[float], None] = lambda amount: None
) -> tuple[Averages, Averages, float]:
    """The users' averages, the items', and the noise variance."""
    chain = Chain(problem, number)
    sides, columns = (chain.users, chain.items), problem.rank + 1
    burn = int(problem.sweeps * BURN)
    kept = problem.sweeps - burn
    windows = np.array_split(np.arange(kept), min(WINDOWS, -(-kept // 8)))
    means: list[list[list[Array]]] = [[], []]
    noises = [np.zeros(side.size) for side in sides]
    noise = 0.0
    with ThreadPoolExecutor(config.NUMBA_NUM_THREADS) as pool:
        for _ in range(burn):
            chain.sweep(pool, keep=False)
            advance(1)
        for window in windows:
            sums = [[np.zeros_like(part) for part in _parts(side)] for side in sides]
            for _ in window:
                chain.sweep(pool, keep=True)
                noise += 1 / chain.noise / kept
                for side, totals, own in zip(sides, sums, noises, strict=True):
                    own += 1 / side.weight / kept
                    for total, part in zip(totals, _parts(side), strict=True):
                        total += part
                advance(1)
            for totals, mean in zip(sums, means, strict=True):
                mean.append([joined(total / len(window), columns) for total in totals])
    averages = []
    for side, mean, own in zip(sides, means, noises, strict=True):
        vectors, implied, centre, spread = (np.stack(part) for part in zip(*mean, strict=True))
        levels = {
            drift: (
                np.concatenate([batch.levels[d].keys for batch in side.batches]),
                np.concatenate([batch.levels[d].sum for batch in side.batches]) / kept,
                float(side.variances[d]),
            )
            for d, drift in enumerate(side.drifts)
        }
        averages.append(Averages(vectors, implied, centre[:, 0], spread[:, 0], own, levels))
    return averages[0], averages[1], noise


def _parts(side: Side) -> list[Array]:
    implied, centre = side.features[:2]
    return [side.vectors, implied.effects, centre.effects, 1 / side.precision[:, None]]
