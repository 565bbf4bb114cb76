"""Items by their IMDb ids."""

import polars as pl

from mlrec.schema import ITEM, Catalogue


def imdb_number(text: pl.Expr, *, bare: bool = False) -> pl.Expr:
    """The number in `tt0133093` or in a link to that page; if `bare`, also `0133093`."""
    pattern = r"(?:^|/)tt(\d{7,9})(?:$|[/?])"
    if bare:
        text = pl.coalesce(text.str.extract(r"^(\d+)(?:\.0)?$"), text.str.extract(pattern))
        return text.cast(pl.Int64, strict=False)
    return text.str.extract(pattern).cast(pl.Int64, strict=False)


def imdb_numbers(catalogue: Catalogue) -> pl.Series:
    """Each item's IMDb number, or null. Some data sets use these numbers as their own ids."""
    ids = catalogue.ids
    own = ids.dtype == pl.String and ids.str.contains(r"^(tt)?\d{7,8}$").all()
    links = pl.coalesce("imdb_id", ITEM) if own else pl.col("imdb_id")
    return catalogue.items.select(imdb_number(links, bare=True)).to_series()


def look_up(wanted: pl.Series, known: pl.Series, catalogue: Catalogue) -> pl.Series:
    """The index of the item whose `known` value each wanted one is; of two, the more rated."""
    items = (
        pl.DataFrame({"value": known, "count": catalogue.items["count"]})
        .with_row_index("index")
        .drop_nulls("value")
        .sort("count", descending=True, maintain_order=True)
        .unique("value", keep="first")
    )
    found = wanted.to_frame("value").join(items, on="value", how="left", maintain_order="left")
    return found["index"]
