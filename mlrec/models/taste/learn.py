"""Training: show the network part of a user's history, and have it guess the rest."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import numpy as np
from numba import get_num_threads
from threadpoolctl import threadpool_limits

from mlrec.models.protocol import Training
from mlrec.models.taste.kernels import adam_step, paired_dots
from mlrec.models.taste.network import TRAITS, Network, Ratings, Reading
from mlrec.models.taste.params import TasteParams
from mlrec.ratings import Array

RATE = 0.003
MOST_PATIENCE = 100
LEAST_PATIENCE = 1
STAR_WEIGHT = 0.5  # of a rating's squared error, beside the log chance of a like
PENALTIES = {"watch": 1, "enjoy": 4}
LONG, FAVOURITES = 0.4, 0.0  # shares of lessons that show most of a history, or only its likes
UP = 0.5
TW = 0.5
INIT = 0.02
EMA = 6
BATCH = 0


@dataclass(frozen=True)
class Lesson:
    """Some users' ratings, cut in two."""

    shown: Ratings
    hidden: Ratings
    liked: Array  # (hidden entries,)


class Teacher:
    """Draws lessons from the training ratings."""

    def __init__(self, ratings: Ratings, liked: Array) -> None:
        self.ratings = ratings
        self.liked = liked
        self.counts = ratings.total()
        self.starts = np.cumsum(self.counts) - self.counts
        self.turns = np.cumsum(self.counts**UP)  # A longer history has more to teach.

    def lesson(self, users: int, rng: np.random.Generator) -> Lesson:
        drawn = np.searchsorted(self.turns, rng.random(users) * self.turns[-1], side="right")
        n = self.counts[drawn]
        rows = np.repeat(np.arange(users), n)
        entries = np.arange(len(rows)) + (self.starts[drawn] - np.cumsum(n) + n)[rows]
        ratings = Ratings(users, rows, self.ratings.items[entries], self.ratings.surprise[entries])
        liked = self.liked[entries]

        kind = rng.random(users)
        any_size = 2 * (n / 2) ** rng.random(users) / n  # even on a log scale, from two ratings up
        share = np.where(kind < LONG, rng.uniform(0.4, 0.9, users), np.minimum(any_size, 0.9))
        shown = (rng.random(len(rows)) < share[rows]) & (liked | (kind < 1 - FAVOURITES)[rows])
        return Lesson(ratings.where(shown), ratings.where(~shown), liked[~shown])


def gradients(network: Network, lesson: Lesson) -> dict[str, Array]:
    """The slope, against each learned array, of the mean over the lesson's users of

    (-sum of log chance of hidden likes + STAR_WEIGHT * sum of hidden errors^2 / 2) * weight.
    """
    shown, hidden = lesson.shown, lesson.hidden
    reading = Reading.of(shown, network)
    taste = reading.taste
    likes = hidden.total(lesson.liked)
    weight = (50 / (likes + 3)) ** TW / hidden.users  # or the keenest users would drown the rest

    miss = taste @ network.watch.T
    miss += network.fame
    np.exp(miss, out=miss)
    miss[shown.rows, shown.items] = 0
    miss *= (weight * likes / (miss.sum(axis=1) + 1e-20)).astype(miss.dtype)[:, None]
    miss[hidden.rows, hidden.items] -= weight[hidden.rows] * lesson.liked

    guess = paired_dots(taste, network.enjoy, hidden.rows, hidden.items)
    guess += (taste @ network.generosity)[hidden.rows] + network.quality[hidden.items]
    error = hidden.matrix(
        STAR_WEIGHT * weight[hidden.rows] * (guess - hidden.surprise), network.enjoy
    )
    user_error = error.sum(axis=1)

    back = miss @ network.watch + error @ network.enjoy + np.outer(user_error, network.generosity)
    back *= reading.slope
    watch, enjoy = miss.T @ taste, error.T @ taste
    watch += reading.watched.T @ back
    enjoy += reading.enjoyed.T @ back
    return {
        "watch": watch,
        "enjoy": enjoy,
        "fame": miss.sum(axis=0),
        "quality": error.sum(axis=0),
        "tilt": reading.traits.T @ back,
        "generosity": user_error @ taste,
    }


def untrained(likes: Array, units: int, rng: np.random.Generator) -> Network:
    """A network that ranks by the items' numbers of `likes`, give or take a little noise."""
    return Network(
        watch=INIT * rng.standard_normal((len(likes), units), np.float32),
        enjoy=INIT / 2 * rng.standard_normal((len(likes), units), np.float32),
        fame=np.log((likes + 1) / (likes.max() + 1)).astype(np.float32),
        quality=np.zeros(len(likes), np.float32),
        tilt=0.02 * rng.standard_normal((TRAITS, units), np.float32),
        generosity=np.zeros(units, np.float32),
        patience=np.geomspace(LEAST_PATIENCE, MOST_PATIENCE, units, dtype=np.float32),
    )


def train(
    teacher: Teacher, params: TasteParams, rng: np.random.Generator, carry_on: Callable[[], bool]
) -> Network:
    """One network: the average of its weights over the last steps, which is steadier than any."""
    ratings = teacher.ratings
    steps, batch = params.effort(len(ratings.rows))
    batch = BATCH or batch
    network = untrained(np.bincount(ratings.items, teacher.liked), params.units, rng)
    learned = {name: array for name, array in vars(network).items() if name != "patience"}
    states = {name: np.zeros((3, array.size), np.float32) for name, array in learned.items()}
    for step in range(1, steps + 1):
        warm_then_cool = min(step / 20, 1, 2.1 - 2 * step / steps)
        rate = RATE * warm_then_cool * (1 - 0.99**step) ** 0.5
        blend = min(max(1 / step, EMA / steps), 1.0)
        for name, slope in gradients(network, teacher.lesson(batch, rng)).items():
            penalty = params.penalty * PENALTIES.get(name, 0) / ratings.users
            adam_step(learned[name].ravel(), slope.ravel(), states[name], rate, penalty, blend)
        if not carry_on():
            break
    averages = {name: states[name][2].reshape(array.shape) for name, array in learned.items()}
    return Network(**averages, patience=network.patience)


def train_all(teacher: Teacher, data: Training, params: TasteParams) -> list[Network]:
    """Train each network on one thread, so that no sum depends on how many threads there are."""
    steps, _ = params.effort(len(teacher.liked))
    over = Event()
    with (
        data.monitor.task("Learning tastes", steps * params.networks) as advance,
        threadpool_limits(1, user_api="blas"),
        ThreadPoolExecutor(get_num_threads()) as pool,
    ):

        def carry_on() -> bool:
            advance(1)
            return not over.is_set()

        generators = np.random.default_rng(data.seed).spawn(params.networks)
        try:
            return list(pool.map(lambda rng: train(teacher, params, rng, carry_on), generators))
        finally:
            over.set()  # After Ctrl-C, the pool would wait for its threads to finish.
