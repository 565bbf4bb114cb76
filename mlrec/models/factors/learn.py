"""From training rows to tables: lay the ratings out, run the chains, and condense their draws."""

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from mlrec.models.factors.content import describe, extrapolate
from mlrec.models.factors.params import FactorsParams
from mlrec.models.factors.sampler import Averages, Problem, run_chain
from mlrec.models.factors.side import Layout
from mlrec.models.protocol import Training
from mlrec.parallel import in_turn
from mlrec.ratings import Array, Histories
from mlrec.schema import USER


def learn(data: Training, params: FactorsParams) -> dict[str, pl.DataFrame]:
    histories = data.histories()
    rank, sweeps = params.effort(len(histories.items))
    mean, unit = histories.stars.mean(), histories.stars.std() or 1.0
    rated, users, items, order = lay_out(histories, params.time)
    stars = ((histories.stars[order] - mean) / unit).astype(np.float32)
    end = None if users.times is None else int(users.times.max())
    ids = histories.users
    del histories, order
    # BLAS rounds differently on more threads, and a chain would carry the difference along.
    with threadpool_limits(1, "blas"):
        content = describe(data.catalogue) if params.content else []
    problem = Problem(users, items, stars, [c[rated] for c in content], rank, sweeps, data.seed)
    with data.monitor.task("Sampling factors", params.chains * sweeps) as advance:
        if data.spread is in_turn or params.chains == 1:
            chains = [run_chain(problem, number, advance) for number in range(params.chains)]
        else:
            chains = []
            for chain in data.spread(run_chain, problem, range(params.chains)):
                chains.append(chain)
                advance(sweeps)
    by_user, by_item = _pool([c[0] for c in chains]), _pool([c[1] for c in chains])
    noise = float(np.mean([c[2] for c in chains]))
    del chains
    with threadpool_limits(1, "blas"):
        user_map, item_map = condense(by_user, by_item, users.counts, items.counts, 2 * rank)
        user_vectors, item_vectors = (
            _apply(by_user.vectors, user_map),
            _apply(by_item.vectors, item_map),
        )
        implied = np.zeros((len(data.catalogue), user_vectors.shape[1]), np.float32)
        implied[rated] = _apply(by_user.implied, user_map)
        centre = _apply(by_user.centre[:, None], user_map)[0]
        features = np.hstack([np.zeros((len(data.catalogue), 0)), *content])
        every_item = extrapolate(features, rated, item_vectors, items.counts)
    counts, item_noise = np.zeros(len(data.catalogue)), np.ones(len(data.catalogue))
    counts[rated], item_noise[rated] = items.counts, by_item.noise
    item_doubt = _doubt(by_item, by_user, users.counts, counts / item_noise / noise)
    user_doubt = _doubt(by_user, by_item, items.counts, users.counts / by_user.noise / noise)
    unrated = np.average(np.square(item_vectors - item_vectors.mean(0)), axis=0)
    item_doubt[counts == 0] = unrated @ np.r_[1, np.mean(user_vectors[:, 1:] ** 2, axis=0)]
    tables = {
        "users": pl.DataFrame(
            {USER: ids, "vector": user_vectors, "noise": by_user.noise, "doubt": user_doubt}
        ),
        "items": pl.DataFrame(
            {
                "vector": every_item.astype(np.float32),
                "implied": implied,
                "noise": item_noise,
                "doubt": item_doubt,
                "count": counts.astype(np.int64),
            }
        ),
    }
    overall = {"mean": mean, "unit": unit, "noise": noise, "end": end, "centre": centre.tolist()}
    overall["bias_variance"] = float(by_user.spread[:, 0].mean())
    for drift, (keys, levels, variance) in (by_user.levels | by_item.levels).items():
        if drift in by_item.levels:
            keys = keys + ((rated - np.arange(len(rated)))[keys >> 36] << 36)
        tables[drift.name] = pl.DataFrame({"key": keys, "level": levels})
        overall[drift.name] = variance
    return tables | {"overall": pl.DataFrame([overall])}


def lay_out(histories: Histories, timed: bool) -> tuple[Array, Layout, Layout, Array]:
    """The rated items, both sides' layouts, and the histories' entry at each of the users' places."""
    counts = np.bincount(histories.items)
    rated = np.flatnonzero(counts)
    users = histories.rows.view(np.uint32)
    items = (np.cumsum(counts > 0) - 1).astype(np.uint32)[histories.items]
    times = histories.times if timed else None
    if times is None:
        by_time = np.arange(len(items), dtype=np.uint32)
    else:
        by_time = pl.Series(times).arg_sort().to_numpy()
    orders = [by_time[pl.Series(own[by_time]).arg_sort().to_numpy()] for own in (users, items)]

    def layout(counts: Array, others: Array, order: Array, other_order: Array) -> Layout:
        places = np.empty_like(order)
        places[other_order] = np.arange(len(order), dtype=np.uint32)
        starts = np.concatenate([[0], np.cumsum(counts)])
        return Layout(starts, others[order], places[order], None if times is None else times[order])

    by_user = layout(histories.counts, items, *orders)
    return rated, by_user, layout(counts[rated], users, *orders[::-1]), orders[0]


def _pool(chains: list[Averages]) -> Averages:
    if len(chains) == 1:
        return chains[0]
    parts = ("vectors", "implied", "centre", "spread")
    levels = {
        drift: (
            keys,
            *(np.mean([c.levels[drift][part] for c in chains], axis=0) for part in (1, 2)),
        )
        for drift, (keys, _, _) in chains[0].levels.items()
    }
    stacked = (np.concatenate([getattr(chain, part) for chain in chains]) for part in parts)
    return Averages(*stacked, np.mean([chain.noise for chain in chains], axis=0), levels)


def _gram(vectors: Array, counts: Array) -> Array:
    """The windows' factors side by side, times their transpose, weighted by ratings."""
    windows, owners, columns = vectors.shape
    gram = np.zeros((windows * (columns - 1),) * 2)
    for first in range(0, owners, 4096):
        rows = np.hstack(list(vectors[:, first : first + 4096, 1:]))
        rows *= np.sqrt(counts[first : first + 4096, None] / counts.sum())
        gram += rows.T @ rows
    return gram + np.eye(len(gram)) * (1e-6 * gram.trace() / len(gram) + 1e-12)


def condense(
    users: Averages, items: Averages, user_counts: Array, item_counts: Array, rank: int
) -> tuple[Array, Array]:
    """Maps, (windows, factors, rank), from both sides' windows to the best product of that rank.

    In the new basis a user's prior has unit variance, and the factors that vary most come first.
    """
    windows = len(users.vectors)
    user_gram, item_gram = _gram(users.vectors, user_counts), _gram(items.vectors, item_counts)
    root = np.linalg.cholesky(item_gram)
    axes = np.linalg.eigh(root.T @ user_gram @ root)[1][:, ::-1][:, :rank]
    user_map, item_map = root @ axes / windows, np.linalg.solve(root.T, axes)
    prior = windows * (user_map.T * users.spread[:, 1:].ravel()) @ user_map
    variances, turn = (part[..., ::-1] for part in np.linalg.eigh(prior))
    scale = np.sqrt(variances.clip(1e-12))
    shape = (windows, -1, len(scale))
    return (user_map @ turn / scale).reshape(shape), (item_map @ turn * scale).reshape(shape)


def _apply(vectors: Array, mapping: Array) -> Array:
    factors = sum(v[:, 1:] @ m.astype(np.float32) for v, m in zip(vectors, mapping, strict=True))
    return np.column_stack([vectors[:, :, 0].mean(axis=0), factors])


def _doubt(own: Averages, other: Averages, other_counts: Array, evidence: Array) -> Array:
    """The variance that not knowing an owner's vector adds to a typical prediction."""
    reach = np.average(np.square(other.vectors[-1]), axis=0, weights=other_counts)
    reach += other.spread[-1] * 0.2
    reach[0] = 1
    variance = reach * own.spread[-1]
    return np.asarray(sum(each / (1 + evidence * each) for each in variance))
