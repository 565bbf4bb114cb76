"""stars = mean + user bias + item bias + user vector . item vector + drifts + noise"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mlrec.models.factors.drift import ITEM_DRIFTS, USER_DRIFTS
from mlrec.models.factors.params import FactorsParams
from mlrec.models.protocol import MOST_REASONS, Predictor, Scores, Training
from mlrec.ratings import Array, Histories, position
from mlrec.schema import ITEM, TIME, USER


class Factors(Predictor[FactorsParams]):
    defaults = FactorsParams()
    reads_content = True

    @classmethod
    def learn(cls, data: Training, params: FactorsParams) -> dict[str, pl.DataFrame]:
        from mlrec.models.factors.learn import learn  # Scoring has no need of numba.

        return learn(data, params)

    @cached_property
    def _overall(self) -> dict[str, Any]:
        return self.tables["overall"].collect().row(0, named=True)

    @cached_property
    def _items(self) -> dict[str, Array]:
        return {column.name: column.to_numpy() for column in self.tables["items"].collect()}

    @cached_property
    def _users(self) -> pl.DataFrame:
        return self.tables["users"].collect()

    @property
    def item_vectors(self) -> Array:
        """(catalogue, k) float32."""
        return self._items["vector"][:, 1:]

    @property
    def user_ids(self) -> pl.Series:
        return self._users[USER]

    @property
    def user_vectors(self) -> Array:
        """(users, k) float32, in the order of `user_ids`."""
        return self._users["vector"].to_numpy()[:, 1:]

    def _fold(self, histories: Histories) -> tuple[Array, Array]:
        overall, items = self._overall, self._items
        vectors = np.tile(overall["centre"], (len(histories), 1))
        doubt = np.zeros(len(histories))
        for u in range(len(histories)):
            own = slice(*histories.starts[u : u + 2])
            rated = histories.items[own]
            x = items["vector"][rated].astype(float)
            y = (histories.stars[own] - overall["mean"]) / overall["unit"] - x[:, 0]
            x[:, 0] = 1
            vectors[u] += items["implied"][rated].sum(0) / max(len(rated), 1) ** 0.5
            y -= x @ vectors[u]
            x = x[:, :32]
            gram = x.T @ x / (overall["noise"] + 0.1) + np.eye(x.shape[1])
            gram[0, 0] += 1 / overall["bias_variance"] - 1
            vectors[u, :32] += np.linalg.solve(gram, x.T @ y / (overall["noise"] + 0.1))
            doubt[u] = 0.08 + 1 / gram[0, 0]
        return vectors, doubt

    def _stars(self, latent: Array, variance: Array) -> dict[str, Array]:
        stars = self._overall["mean"] + self._overall["unit"] * latent
        reach = 1.28 * self._overall["unit"] * np.sqrt(variance)
        return {"prediction": stars, "low": stars - reach, "high": stars + reach}

    def score(self, histories: Histories) -> Scores:
        vectors, doubt = self._fold(histories)
        items = self._items
        latent = vectors[:, 1:] @ items["vector"][:, 1:].T + vectors[:, :1] + items["vector"][:, 0]

        def details(rows: Array, picks: Array) -> Mapping[str, Array]:
            variance = self._overall["noise"] + doubt[rows] + items["doubt"][picks]
            because = np.full((len(rows), MOST_REASONS), -1)
            return self._stars(latent[rows, picks], variance) | {"because": because}

        wary = latent - self.params.caution * np.sqrt(items["doubt"])
        return Scores(self._overall["mean"] + self._overall["unit"] * wary, details)

    def predict(self, pairs: pl.DataFrame, histories: Histories | None = None) -> pl.DataFrame:
        ids = self.user_ids if histories is None else histories.users
        user = pairs.select(position(USER, ids)).to_series().to_numpy()
        item = pairs.select(position(ITEM, self.data.catalogue.ids)).to_series().to_numpy()
        if histories is None:
            vectors, doubt = self._users["vector"].to_numpy(), self._users["doubt"].to_numpy()
            noise = self._users["noise"].to_numpy()
        else:
            vectors, doubt = self._fold(histories)
            noise = np.ones(len(doubt))
        p = np.vstack([vectors, self._overall["centre"]])[user]
        q = np.vstack([self._items["vector"], self._items["vector"].mean(0)])[item]
        latent = p[:, 0] + q[:, 0] + np.einsum("ij,ij->i", p[:, 1:], q[:, 1:])
        if (end := self._overall["end"]) is not None:
            times = pairs[TIME].fill_null(end).to_numpy() if TIME in pairs else np.full(len(p), end)
            for drift in ITEM_DRIFTS + (USER_DRIFTS if histories is None else ()):
                table = self.tables[drift.name].collect()
                owners = item if drift in ITEM_DRIFTS else user
                latent += drift.level(*(c.to_numpy() for c in table), owners, times)
        variance = self._overall["noise"] * np.append(noise, 1)[user] * self._items["noise"][item]
        variance += np.append(doubt, 0.3)[user] + self._items["doubt"][item]
        return pl.DataFrame(self._stars(latent, variance))
