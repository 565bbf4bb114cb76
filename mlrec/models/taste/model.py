"""score = log chance of being a liked item + enjoyment * predicted stars - discover * fame"""

from collections.abc import Mapping
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from mlrec.models.protocol import MOST_REASONS, Predictor, Scores, Training
from mlrec.models.taste.network import Network, Ratings, Reading
from mlrec.models.taste.params import TasteParams
from mlrec.ratings import Array, Histories, position
from mlrec.schema import ITEM, USER

MEAN_PRIOR = 5  # ratings' worth of the overall mean in each item's
PAIRS_AT_ONCE = 1 << 14


class Taste(Predictor[TasteParams]):
    """Tables: `items` has a row for each item that the network knows, `units` for each unit, and
    `means` has the mean rating of every item of the catalogue, then of all."""

    defaults = TasteParams()
    objective = "ndcg@10"
    grid: ClassVar[Mapping[str, str]] = {"penalty": "1.5,3,6"}

    @classmethod
    def learn(cls, data: Training, params: TasteParams) -> dict[str, pl.DataFrame]:
        from mlrec.models.taste.learn import Teacher, train_all  # Scoring has no need of numba.

        histories, scale = data.histories(), data.catalogue.scale
        counts = np.bincount(histories.items, minlength=len(data.catalogue) + 1)
        sums = np.bincount(histories.items, histories.stars, len(counts))
        means = (sums + MEAN_PRIOR * histories.stars.mean()) / (counts + MEAN_PRIOR)
        known = np.sort(np.argsort(-counts, kind="stable")[: min(params.items, (counts > 0).sum())])

        places = _places(known, len(counts))
        liked = histories.stars[places[histories.items] >= 0] >= scale.liked
        teacher = Teacher(_ratings(histories, places, means, scale.star), liked)
        networks = train_all(teacher, data, params)

        # Side by side, the networks are one wide network whose outputs are their mean.
        items = {
            "index": known,
            "count": counts[known],
            "watch": np.hstack([each.watch for each in networks]),
            "enjoy": np.hstack([each.enjoy for each in networks]),
            "fame": np.mean([each.fame for each in networks], axis=0),
            "quality": np.mean([each.quality for each in networks], axis=0),
        }
        units = {
            "tilt": np.vstack([each.tilt.T for each in networks]),
            "generosity": np.concatenate([each.generosity for each in networks]),
            "patience": np.concatenate([each.patience for each in networks]),
        }
        tables = {"items": items, "units": units, "means": {"mean": means}}
        return {name: pl.DataFrame(columns) for name, columns in tables.items()}

    @classmethod
    def memory(cls, data: Training, params: TasteParams) -> int:
        ratings, _ = data.size
        items = min(params.items, len(data.catalogue), ratings)
        _, batch = params.effort(ratings)
        return 80 * ratings + params.networks * items * 4 * (14 * params.units + batch)

    @cached_property
    def known(self) -> Array:
        """The catalogue indices of the items that the model can list, rising."""
        return self.tables["items"].select("index").collect().to_series().to_numpy()

    @cached_property
    def counts(self) -> Array:
        """(known,) how many ratings each item was learned from."""
        return self.tables["items"].select("count").collect().to_series().to_numpy()

    @cached_property
    def network(self) -> Network:
        """In float64, so that a history scores the same alone as in a batch."""
        columns = [*self.tables["items"].drop("index", "count").collect()]
        columns += self.tables["units"].collect().get_columns()
        arrays = {column.name: column.to_numpy().astype(np.float64) for column in columns}
        return Network(**arrays | {"tilt": arrays["tilt"].T})

    @cached_property
    def _means(self) -> Array:
        return self.tables["means"].collect().to_series().to_numpy()

    @cached_property
    def _places(self) -> Array:
        return _places(self.known, len(self._means))

    @cached_property
    def _appeal(self) -> Array:
        """(known, units) what each unit of taste adds to an item's score, beyond a typical item's."""
        appeal = self.network.watch + self.params.enjoyment * self.network.enjoy
        appeal -= self.counts @ appeal / self.counts.sum()
        return appeal / self.params.networks

    def item_vectors(self) -> Array:
        """(known, units) of length one, so that the product of two is their cosine."""
        vectors: Array = self._appeal / (
            np.linalg.norm(self._appeal, axis=1, keepdims=True) + 1e-12
        )
        return vectors

    def read(self, histories: Histories) -> Reading:
        ratings = _ratings(histories, self._places, self._means, self.data.catalogue.scale.star)
        return Reading.of(ratings, self.network)

    def score(self, histories: Histories) -> Scores:
        reading, network = self.read(histories), self.network
        stars = self._means[self.known] / self.data.catalogue.scale.star + network.quality
        listed = reading.taste @ self._appeal.T
        listed += (1 - self.params.discover) * network.fame
        listed += self.params.enjoyment * (stars - stars.mean())
        values = np.full((len(histories), len(self.data.catalogue)), -np.inf)
        values[:, self.known] = listed

        def details(rows: Array, items: Array) -> Mapping[str, Array]:
            return {
                "prediction": self._stars(reading.taste, rows, items),
                "because": self._reasons(reading, rows, self._places[items]),
            }

        return Scores(values, details)

    def predict(self, pairs: pl.DataFrame, histories: Histories | None = None) -> pl.DataFrame:
        if histories is None:
            histories = self.data.histories(pairs[USER].drop_nulls().unique().sort())
        rows, items = pairs.select(
            position(USER, histories.users), position(ITEM, self.data.catalogue.ids)
        )
        taste = np.pad(self.read(histories).taste, ((0, 1), (0, 0)))  # Row -1 is for strangers.
        return pl.DataFrame({"prediction": self._stars(taste, rows.to_numpy(), items.to_numpy())})

    def _stars(self, taste: Array, rows: Array, items: Array) -> Array:
        """An item that the network does not know gets its mean and the user's generosity."""
        network, places = self.network, self._places[items]
        surprise = (taste @ network.generosity)[rows] / self.params.networks
        cells = np.flatnonzero(places >= 0)
        for part in np.array_split(cells, len(cells) // PAIRS_AT_ONCE + 1):
            fit = np.vecdot(taste[rows[part]], network.enjoy[places[part]])
            surprise[part] += fit / self.params.networks + network.quality[places[part]]
        stars: Array = self._means[items] + self.data.catalogue.scale.star * surprise
        return stars

    def _reasons(self, reading: Reading, rows: Array, places: Array) -> Array:
        """The rated items whose terms in the signal raise each cell's score most, to first order."""
        because = np.full((len(rows), MOST_REASONS), -1)
        bounds = np.searchsorted(rows, np.arange(len(reading.taste) + 1))
        for user in np.unique(rows):
            cells, own = (
                slice(*bounds[user : user + 2]),
                slice(*reading.watched.indptr[user : user + 2]),
            )
            rated = reading.watched.indices[own]
            terms = self.network.enjoy[rated]
            terms *= (reading.enjoyed.data[own] / reading.watched.data[own])[:, None]
            terms += self.network.watch[rated]
            lifts = (self._appeal[places[cells]] * reading.slope[user]) @ terms.T
            each = np.arange(len(lifts))
            for reason in range(min(MOST_REASONS, len(rated))):
                best = lifts.argmax(axis=1)
                because[cells, reason] = np.where(
                    lifts[each, best] > 0, self.known[rated[best]], -1
                )
                lifts[each, best] = 0
        return because


def _places(known: Array, size: int) -> Array:
    """(size,) each catalogue index's place among the `known`, or -1."""
    places = np.full(size, -1, np.int32)
    places[known] = np.arange(len(known))
    return places


def _ratings(histories: Histories, places: Array, means: Array, star: float) -> Ratings:
    """Histories as the network reads them."""
    surprise = (histories.stars - means[histories.items]) / star
    items = places[histories.items]
    return Ratings(len(histories), histories.rows, items, surprise).where(items >= 0)
