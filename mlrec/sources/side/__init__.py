"""Side data: what tags, the Tag Genome and IMDb say about the items of a data set."""

from collections.abc import Sequence

import polars as pl

from mlrec.schema import IMDB_COLUMNS, ITEM


def strongest(tags: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """Several tables of `item_id, tag, relevance` as one, with each pair's highest relevance."""
    if len(tags) == 1:
        return tags[0]
    return pl.concat(tags).group_by(ITEM, "tag").agg(pl.max("relevance")).sort(ITEM, "tag")


def with_imdb(items: pl.DataFrame, imdb: pl.LazyFrame) -> pl.DataFrame:
    """A catalogue with what IMDb adds. The two tables have the same rows in the same order."""
    known = pl.selectors.by_name("imdb_id", "other_titles", *IMDB_COLUMNS, require_all=False)
    return items.with_columns(imdb.select(known).collect())
