"""Charts of the ratings themselves."""

import altair as alt
import polars as pl

from mlrec.report.charts.style import Chart, chart_of, lines, tip
from mlrec.report.markup import Words
from mlrec.report.overview import Overview

COUNT = "datum.value % 1 ? '' : format(datum.value, '~s')"  # 20k, and never half a rating


def bars(table: pl.DataFrame, field: str, title: str) -> Chart:
    """The number of ratings with each value of a field."""
    share = pl.col("ratings") / pl.col("ratings").sum()
    return (
        chart_of(table.with_columns(share=share))
        .mark_bar()
        .encode(
            alt.X(f"{field}:O", title=title).scale(paddingInner=0.15),
            alt.Y("ratings:Q", title="Ratings").axis(labelExpr=COUNT),
            tooltip=[
                tip(field, title),
                tip("ratings", "Ratings", ","),
                tip("share", "Share", ".1%"),
            ],
        )
    )


def histogram(table: pl.DataFrame, title: str) -> Chart:
    counted = table.columns[-1]
    return (
        chart_of(table)
        .mark_bar(binSpacing=1)
        .encode(
            alt.X("start:Q", bin="binned", title=title).axis(tickCount=6, grid=False),
            alt.X2("end:Q"),
            alt.Y(f"{counted}:Q", title=counted.capitalize()).axis(labelExpr=COUNT),
            tooltip=[
                tip("start", "From", ".2f"),
                tip("end", "To", ".2f"),
                tip(counted, counted.capitalize(), ","),
            ],
        )
    )


def long_tail(data: Overview, words: Words) -> Chart:
    tails = {words.items.capitalize(): data.items, "Users": data.users}
    table = pl.concat(tail.curve.with_columns(of=pl.lit(name)) for name, tail in tails.items())
    powers = alt.Axis(values=[10**power for power in range(10)], format="~s")
    base = chart_of(table).encode(
        alt.X("rank:Q", title="Rank by number of ratings", axis=powers).scale(type="log"),
        alt.Y("ratings:Q", title="Ratings", axis=powers).scale(type="log"),
        tooltip=[tip("of", "Among"), tip("rank", "Rank", ","), tip("ratings", "Ratings", ",")],
    )
    return lines(base, "of", list(tails), size=14)
