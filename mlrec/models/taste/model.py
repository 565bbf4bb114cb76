"""score = log(chance of being among the user's likes) + enjoyment * stars - discover * log(count)

The chance comes from `network`, and the stars from a small `factors` model. A share is not a
chance: however large it grows, an item can be liked only once. So among the items that someone is
likely to see anyway, at the head of the list, the stars decide.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from mlrec.models.factors import Factors
from mlrec.models.protocol import MOST_REASONS, Predictor, Scores, Training, nest, unnest
from mlrec.models.taste.network import Network, Ratings, Reading, odds
from mlrec.models.taste.params import TasteParams
from mlrec.ratings import Array, Histories

# Someone who names two films means them: they are no random draw from a long history.
FEWEST = 6
LIKES_TO_COME = (30, 0.3)  # a user's other likes: so many, and so many for each rating given


class Taste(Predictor[TasteParams]):
    defaults = TasteParams()
    reads_content = True
    objective = "ndcg@10"
    grid: ClassVar[Mapping[str, str]] = {"penalty": "1.5,3,6"}

    @classmethod
    def learn(cls, data: Training, params: TasteParams) -> dict[str, pl.DataFrame]:
        from mlrec.models.taste.tables import learn_tables  # Scoring has no need of numba.

        stars = Factors.learn(data, params.plan(data.size[0])[2])
        return nest("stars", stars) | learn_tables(data, params)

    @classmethod
    def memory(cls, data: Training, params: TasteParams) -> int:
        ratings, _ = data.size
        items = min(params.items, len(data.catalogue), ratings)
        _, batch, stars = params.plan(ratings)
        networks = 80 * ratings + params.networks * items * 4 * (16 * params.units + batch)
        return max(networks, Factors.memory(data, stars))

    @cached_property
    def known(self) -> Array:
        """The catalogue indices of the items that the model can list, rising."""
        return self._column("index")

    @cached_property
    def counts(self) -> Array:
        """(known,) how many ratings each item was learned from."""
        return self._column("count")

    def item_vectors(self) -> Array:
        """(known, units) of length one, so that the product of two is their cosine."""
        vectors = self._network.vector - self._typical
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12
        return np.asarray(vectors)

    def score(self, histories: Histories) -> Scores:
        scale = self.data.catalogue.scale
        given = Ratings.of(histories, self.known, self._means, scale.star)
        disliked = given.stars <= scale.disliked
        reading = Reading.of(given, self._network, FEWEST, _choice(given, disliked))
        listed, sums = odds(reading.taste / self.params.networks, self._network, given)
        # With `expected` likes to spread, an item's odds of being one are its share of them.
        expected = LIKES_TO_COME[0] + LIKES_TO_COME[1] * histories.counts
        listed += 1e-200
        listed /= listed + (sums / expected)[:, None]
        np.log(listed, out=listed)
        listed -= self.params.discover * np.log(self.counts)

        stars = self._stars.score(histories)
        values = np.full_like(stars.values, -np.inf)
        values[:, self.known] = listed
        values += stars.values * (self.params.enjoyment / scale.star)

        def details(rows: Array, items: Array) -> Mapping[str, Array]:
            because = self._reasons(reading, disliked, rows, np.searchsorted(self.known, items))
            return {**stars.details(rows, items), "because": because}

        return Scores(values, details)

    def predict(self, pairs: pl.DataFrame, histories: Histories | None = None) -> pl.DataFrame:
        return self._stars.predict(pairs, histories)

    def _reasons(self, reading: Reading, disliked: Array, rows: Array, places: Array) -> Array:
        """The rated items, dislikes apart, whose terms in the signal raise each cell's share most."""
        network, chosen = self._network, reading.chosen
        because = np.full((len(rows), MOST_REASONS), -1)
        bounds = np.searchsorted(rows, np.arange(len(reading.taste) + 1))
        for user in np.unique(rows):
            cells = slice(*bounds[user : user + 2])
            own = np.arange(*chosen.indptr[user : user + 2])
            own = own[~disliked[own]]
            rated = chosen.indices[own]
            terms = network.verdict[rated]  # The weight of `vector`, equal for all, is divided out.
            terms *= (reading.judged.data[own] / chosen.data[own])[:, None]
            terms += network.vector[rated]
            pulls = (network.vector[places[cells]] - self._typical) * reading.slope[user]
            lifts, each = pulls @ terms.T, np.arange(len(pulls))
            for reason in range(min(MOST_REASONS, len(rated))):
                best = lifts.argmax(axis=1)
                because[cells, reason] = np.where(
                    lifts[each, best] > 0, self.known[rated[best]], -1
                )
                lifts[each, best] = 0
        return because

    def _column(self, name: str) -> Array:
        return self.tables["items"].select(name).collect().to_series().to_numpy()

    @cached_property
    def _network(self) -> Network:
        """In float64, so that a history scores the same alone as in a batch."""
        tilt, patience = self.tables["units"].collect()
        by_item = (self._column(name).astype(np.float64) for name in ("vector", "verdict", "fame"))
        vector, verdict, fame = by_item
        return Network(vector, verdict, fame, tilt.to_numpy().T, patience.to_numpy())

    @cached_property
    def _typical(self) -> Array:
        """(units,) the vector of the average rated item. Lifting all items alike lifts none."""
        return np.asarray(self.counts / self.counts.sum() @ self._network.vector)

    @cached_property
    def _means(self) -> Array:
        return self._column("mean")

    @cached_property
    def _stars(self) -> Factors:
        """Only its settings for scoring matter now, and they are the same at any size."""
        return Factors(unnest("stars", self.tables), self.data, self.params.plan(0)[2])


def _choice(given: Ratings, disliked: Array) -> Array:
    """(entries,) how far each rating says "more like this".

    Among likes, a dislike still shows what someone picks to watch. In a history that is mostly
    dislikes, it is there to say "nothing like this".
    """
    share = given.total(disliked) / np.maximum(given.total(), 1)
    return np.where(disliked, np.interp(share, (0.5, 1), (1, -0.5))[given.rows], 1)
