"""The time-aware bias model (Collazo Mojica 2022, after Koren 2009).

    rating = mean + item + item_in_time_bin + user

The terms are fitted in that order, each as `sum(residual) / (n + lambda)` over its own group.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from mlrec.models.bias.fitting import BiasGrid, BiasParams, Fitter, indexed
from mlrec.models.bias.terms import Clock, Terms
from mlrec.models.protocol import Predictor, Scores, Training
from mlrec.ratings import Array, Histories, position
from mlrec.schema import ITEM, RATING, TIME, USER

__all__ = ["Bias", "BiasGrid", "BiasParams"]


class Bias(Predictor[BiasParams]):
    defaults = BiasParams()
    personal = False
    clipped_when_scored = False  # The report does not clip.
    grid: ClassVar[Mapping[str, str]] = {"bins": "1..6,8,10:25:5", "lambda": "1..8,10,12,15,20,30"}
    grid_search = BiasGrid
    timed_settings = ("bins",)

    @classmethod
    def learn(cls, data: Training, params: BiasParams) -> dict[str, pl.DataFrame]:
        fitter = Fitter(data)
        terms = fitter.terms(params.bins, [params.lambda_], params.passes)
        assert terms.users is not None
        items = terms.cells.sort("cell").select(
            pl.lit(data.catalogue.ids).gather("item"),
            bin=pl.col("cell") % (terms.clock.stride if terms.clock else 1),
            item_term="item_0",
            bin_term="bin_0",
        )
        users = pl.DataFrame({USER: fitter.users, "user_term": terms.users.sort("user")["user_0"]})
        return {"overall": fitter.facts, "items": items, "users": users}

    @cached_property
    def item_terms(self) -> Terms:
        mean, first, last = self.tables["overall"].collect().row(0)
        clock = None if first is None else Clock(first, last, self.params.bins)
        item = position(ITEM, self.data.catalogue.ids)
        cells = self.tables["items"].select(
            cell=item.cast(pl.Int64) * (clock.stride if clock else 1) + pl.col("bin"),
            item=item,
            item_0="item_term",
            bin_0="bin_term",
        )
        return Terms(mean, clock, [self.params.lambda_], cells.collect())

    @cached_property
    def latest(self) -> Array:
        """(items,) mean, item and bin terms at the end of the training data; -inf if unrated."""
        rated = self.item_terms.cells.select(pl.col("item").unique()).with_columns(_no_time())
        rows = self.item_terms.with_predictions(rated.lazy()).collect()
        values = np.full(len(self.data.catalogue), -np.inf)
        values[rows["item"].to_numpy()] = rows["prediction_0"].to_numpy()
        return values

    def score(self, histories: Histories) -> Scores:
        users = self._fold_in(histories)
        levels = np.zeros(len(histories))
        levels[users["user"].to_numpy()] = users["user_0"].to_numpy()
        return Scores(
            levels[:, None] + self.latest,
            lambda rows, items: {"prediction": levels[rows] + self.latest[items]},
        )

    def predict(self, pairs: pl.DataFrame, histories: Histories | None = None) -> pl.DataFrame:
        if histories is None:
            known = self.tables["users"].collect()
            ids = known[USER]
            users = known.select(user=pl.int_range(pl.len(), dtype=pl.Int32), user_0="user_term")
        else:
            ids, users = histories.users, self._fold_in(histories)
        rows = pairs.lazy().select(USER, ITEM, TIME if TIME in pairs.columns else _no_time())
        rows = indexed(rows, ids, self.data.catalogue.ids).with_row_index("row")
        predicted = replace(self.item_terms, users=users).with_predictions(rows)
        return predicted.sort("row").select(prediction="prediction_0").collect()

    def _fold_in(self, histories: Histories) -> pl.DataFrame:
        rows = pl.LazyFrame(
            {"user": histories.rows, "item": histories.items, RATING: histories.stars}
        )
        times = _no_time() if histories.times is None else pl.Series(TIME, histories.times)
        return self.item_terms.user_terms(rows.with_columns(times))


def _no_time() -> pl.Expr:
    return pl.lit(None, pl.Int64).alias(TIME)
