"""A history becomes a taste, and a taste becomes a chance to like, and stars, for every item.

Each item has two vectors: `watch` (who picks it) and `enjoy` (who rates it above its mean).

    signal = sum over the history of (watch + surprise * enjoy) / sqrt(n) + traits . tilt
    taste  = tanh(signal) * n / (n + patience)
    chance to be a liked item = softmax over items of (taste . watch + fame)
    stars                     = taste . (enjoy + generosity) + quality

A rating's `surprise` is how far it lies above the item's mean, so a dislike pulls the other way.
Using the same vectors to read a history and to score items halves what has to be learned.

It is a denoising autoencoder with a multinomial likelihood (Liang and others 2018). What lets one
network serve every size of history is `patience`: it differs from unit to unit, so ten ratings
wake only the units for broad tastes, and the rest are kept for people who have said more.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from mlrec.ratings import Array

TRAITS = 3


class Ratings(NamedTuple):
    """Some users' ratings of the items that the network knows, in order of user."""

    users: int
    rows: Array  # (entries,) each entry's user
    items: Array  # (entries,)
    surprise: Array  # (entries,) in stars of a five-star scale

    def where(self, kept: Array) -> "Ratings":
        return Ratings(self.users, self.rows[kept], self.items[kept], self.surprise[kept])

    def total(self, values: Array | None = None) -> Array:
        """(users,) each user's sum of `values`, or count of entries."""
        return np.bincount(self.rows, values, self.users)

    def matrix(self, values: Array, like: Array) -> csr_array:
        """A sparse (users, items) matrix of `values`, to multiply the item vectors `like`."""
        starts = np.append(0, np.cumsum(self.total()))
        return csr_array((values.astype(like.dtype), self.items, starts), (self.users, len(like)))


@dataclass(frozen=True)
class Network:
    watch: Array  # (items, units)
    enjoy: Array  # (items, units)
    fame: Array  # (items,)
    quality: Array  # (items,) stars to add to the item's mean
    tilt: Array  # (TRAITS, units)
    generosity: Array  # (units,)
    patience: Array  # (units,) the size of history at which a unit is half awake; not learned


@dataclass(frozen=True)
class Reading:
    """What a network makes of some histories, with each step on the way."""

    watched: csr_array  # (users, items) the weight of each `watch` vector in the signal
    enjoyed: csr_array  # (users, items) and of each `enjoy` vector
    traits: Array  # (users, TRAITS) one, the history's size, and its mean surprise
    taste: Array  # (users, units)
    slope: Array  # (users, units) of the taste against the signal

    @classmethod
    def of(cls, given: Ratings, network: Network) -> Self:
        n = np.maximum(given.total(), 1)
        level = given.total(given.surprise) / (n + 3)
        weight = n[given.rows] ** -0.5
        watched = given.matrix(weight, network.watch)
        enjoyed = given.matrix(weight * (given.surprise - level[given.rows] / 2), network.enjoy)
        traits = np.column_stack([np.ones(len(n)), np.log(n) - 3, 3 * level]).astype(watched.dtype)
        bent = np.tanh(watched @ network.watch + enjoyed @ network.enjoy + traits @ network.tilt)
        awake = (n[:, None] / (n[:, None] + network.patience)).astype(bent.dtype)
        return cls(watched, enjoyed, traits, bent * awake, (1 - bent**2) * awake)
