"""What the network is taught: part of a user's history, from which to guess the other likes."""

from dataclasses import dataclass

import numpy as np

from mlrec.models.taste.network import Ratings

LONG = 0.4  # the share of lessons that show much of a history
FAVOURITES = 0.1  # and that show only likes, as many people's profiles do
MOST_SHOWN = 0.9


@dataclass(frozen=True)
class Lesson:
    shown: Ratings
    wanted: Ratings  # the likes that were not shown


class Teacher:
    """Draws lessons from the training ratings, where `liked` stars or more are a like."""

    def __init__(self, ratings: Ratings, liked: float) -> None:
        self.ratings = ratings
        self.liked = liked
        self.counts = ratings.total()
        self.starts = np.cumsum(self.counts) - self.counts
        self.turns = np.cumsum(np.sqrt(self.counts))  # A longer history has more to teach.

    def lesson(self, users: int, rng: np.random.Generator) -> Lesson:
        drawn = np.searchsorted(self.turns, rng.random(users) * self.turns[-1], side="right")
        n = self.counts[drawn]
        rows = np.repeat(np.arange(users), n)
        entries = np.arange(len(rows)) + (self.starts[drawn] - np.cumsum(n) + n)[rows]
        ratings = self.ratings.where(entries)._replace(users=users, rows=rows)
        liked = ratings.stars >= self.liked

        kind = rng.random(users)
        any_size = 2 * (n / 2) ** rng.random(users)  # even on a log scale, from two ratings up
        share = np.where(kind < LONG, rng.uniform(0.4, MOST_SHOWN, users), any_size / n)
        shown = rng.random(len(rows)) < np.minimum(share, MOST_SHOWN)[rows]
        shown &= liked | (kind < 1 - FAVOURITES)[rows]
        return Lesson(ratings.where(shown), ratings.where(liked & ~shown))
