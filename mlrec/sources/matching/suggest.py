"""Items whose names are like a title. These are shown to people, and never taken as a match."""

import numpy as np
import polars as pl

from mlrec.schema import ITEM, Catalogue, label
from mlrec.sources.matching.candidates import candidates, catalogue_names
from mlrec.sources.matching.keys import with_keys

LEAST_LIKENESS = 75  # of 100, in rapidfuzz's ratio
MOST_ROWS = 5_000  # Each is compared with every name in the catalogue.
_BLOCK = 256
_MOST_CONTAINING = 30


def lookalikes(wanted: pl.DataFrame, names: pl.DataFrame) -> pl.DataFrame:
    """`row, index, likeness` for each pair of names that a few keystrokes would make equal."""
    from rapidfuzz import fuzz, process

    known = names["exact"].to_list()
    found = [pl.DataFrame(schema={"row": pl.UInt32, "index": pl.UInt32, "likeness": pl.UInt8})]
    for block in wanted.iter_slices(_BLOCK):
        likeness = process.cdist(
            block["exact"].to_list(),
            known,
            scorer=fuzz.ratio,
            score_cutoff=LEAST_LIKENESS,
            dtype=np.uint8,
        )
        left, right = np.divmod(np.flatnonzero(likeness), len(known))
        pairs = {"row": block["row"][left], "index": names["index"][right]}
        found.append(pl.DataFrame(pairs | {"likeness": likeness[left, right]}))
    return pl.concat(found)


def suggest(asked: pl.DataFrame, catalogue: Catalogue, n: int = 3) -> pl.DataFrame:
    """`row, suggestions`: the likeliest few items, each as `The Matrix (1999) = 2571`."""
    asked = asked.drop_nulls("title").head(MOST_ROWS)
    if asked.is_empty():
        return pl.DataFrame(schema={"row": pl.UInt32, "suggestions": pl.String})
    names = catalogue_names(catalogue).collect()
    wanted = asked.lazy().select("row", name="title").pipe(with_keys).collect()
    pairs = [
        lookalikes(wanted, names).lazy(),
        _containing(wanted, names, catalogue.items["count"]).with_columns(likeness=80),
        candidates(asked, catalogue).select("row", "index", likeness=100 - 2 * pl.col("agreement")),
    ]
    items = catalogue.items.lazy().with_row_index("index")
    years_apart = (pl.col("year") - pl.col("item_year")).abs().clip(upper_bound=5).fill_null(2)
    promise = pl.col("likeness") - 4 * years_apart + 3 * (pl.col("count") + 1).log10()
    text = pl.format("{} = {}", label(), ITEM)
    return (
        pl.concat(pairs, how="vertical_relaxed")
        .join(asked.lazy().select("row", "year"), on="row")
        .join(items.select("index", "count", item_year="year", text=text), on="index")
        .sort(-promise, "index")
        .unique(["row", "index"], keep="first", maintain_order=True)
        .group_by("row")
        .agg(suggestions=pl.col("text").head(n).str.join("; "))
        .collect()
    )


def _containing(wanted: pl.DataFrame, names: pl.DataFrame, counts: pl.Series) -> pl.LazyFrame:
    """`row, index` of the most rated items in whose names the asked words stand together."""
    phrases = wanted.filter(pl.col("loose").str.len_chars() > 1).select("row", "words")
    patterns = pl.lit(phrases["words"].unique().implode())
    return (
        names.with_columns(counts.gather(names["index"]))
        .lazy()
        .select("index", "count", pl.col("words").str.extract_many(patterns, overlapping=True))
        .explode("words")
        .drop_nulls("words")
        .sort(-pl.col("count"), "index")
        .group_by("words")
        .head(_MOST_CONTAINING)
        .join(phrases.lazy(), on="words")
        .select("row", "index")
    )
