"""Lists of items, with their titles, genres and links, and the catalogue made from them."""

from collections.abc import Sequence

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, ITEM_COLUMNS
from mlrec.sources.columns import NAMES
from mlrec.sources.files import Origin
from mlrec.sources.reader import Layout, read_table
from mlrec.sources.table import Table, conform, key, whole
from mlrec.sources.titles import YEAR, parse_titles

FIELDS = {
    "title": (
        *("title", "name", "movietitle", "booktitle", "producttitle", "itemtitle", "primarytitle"),
        *("moviename", "productname", "itemname", "originaltitle"),
    ),
    "year": (
        "year",
        "releaseyear",
        "yearofpublication",
        "publicationyear",
        "originalpublicationyear",
        "startyear",
    ),
    "date": ("releasedate", "publicationdate", "published", "released"),
    "genres": ("genres", "genre", "categories", "category"),
    "imdb_id": ("imdbid", "imdb", "tconst"),
    "tmdb_id": ("tmdbid", "tmdb"),
}
# The meaning of the last 18 flags in MovieLens 100K's u.item. The one before them is `unknown`.
FLAGS = (
    "Action Adventure Animation Children Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
)
U_ITEM_WIDTH = 24


def read_items(origin: Origin, id_name: str = "") -> pl.DataFrame:
    """`item_id`, and whichever catalogue columns the file has. `id_name` may head the ids."""
    id_keys = [*filter(None, [key(id_name)]), *NAMES[ITEM], "id"]
    known = {name for names in FIELDS.values() for name in names}
    layout = Layout(
        lambda keys: len(keys) > 1 and bool(known & set(keys)) and bool(set(id_keys) & set(keys)),
        separators=("::", "\t", ";", "|", ","),
    )
    table = read_table(origin, layout)
    if not len(table):
        raise MlrecError(f"{table.name} lists no items.")
    if table.header is None:
        found = _by_position(table)
    else:
        choices: dict[str, Sequence[str]] = {ITEM: id_keys, **FIELDS}
        found = {name: column for name, keys in choices.items() if (column := table.find(*keys))}
    if len(found) < 2 or ITEM not in found:
        raise MlrecError(
            f"{table.name} is not a list of items. Start it with a header such as "
            "item_id,title,year,genres."
        )

    items = table.filled_ids(found[ITEM]).to_frame(ITEM)
    if "title" in found:
        titles = table.text(found["title"])
        dated = 2 * titles.str.contains(YEAR).sum() > titles.count()
        items = items.hstack(parse_titles(titles, films=dated or found[ITEM] == "movieid"))
    if "year" in found or "date" in found:
        years = _years(table, found)
        items = items.with_columns(
            year=years.fill_null(items["year"]) if "year" in items else years
        )
    if "genres" in found:
        items = items.with_columns(genres=_genres(table.text(found["genres"])))
    if table.header is None and len(table.columns) == U_ITEM_WIDTH:
        items = items.with_columns(pl.col("title").replace("unknown", None), genres=_flags(table))
    if "imdb_id" in found:
        number = table.raw(found["imdb_id"]).str.extract(r"(?:^|tt)0*([1-9]\d*)(?:\.0|/.*)?$")
        items = items.with_columns(imdb_id="tt" + number.str.zfill(7))
    if "tmdb_id" in found:
        items = items.with_columns(tmdb_id=whole(table.ids(found["tmdb_id"])))
    return items


def catalogue_items(counts: pl.DataFrame, lists: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Every rated item and every listed one, in order, with all of `ITEM_COLUMNS`.

    Of two rows or lists that tell the same thing about an item, the first counts.
    """
    items = counts
    for listed in lists:
        ids = conform(listed[ITEM], counts[ITEM].dtype)
        dtype = pl.String() if pl.String in (ids.dtype, items[ITEM].dtype) else pl.Int64()
        fresh = listed.with_columns(ids.cast(dtype)).unique(ITEM, keep="first")
        fresh = fresh.drop(set(items.columns) - {ITEM}, strict=False)
        items = items.cast({ITEM: dtype}).join(fresh, on=ITEM, how="full", coalesce=True)
    absent = [pl.lit(None, kind).alias(c) for c, kind in ITEM_COLUMNS.items() if c not in items]
    items = items.with_columns(absent).with_columns(pl.col("count").fill_null(0))
    return _with_own_links(items).select(ITEM, *ITEM_COLUMNS).sort(ITEM)


def _with_own_links(items: pl.DataFrame) -> pl.DataFrame:
    """Some data sets use IMDb's ids as theirs: `tt0133093`, or in MovieTweetings `0133093`."""
    ids = items[ITEM]
    if ids.dtype != pl.String or items["imdb_id"].count():
        return items
    if ids.str.contains(r"^tt\d{7,8}$").all():
        return items.with_columns(imdb_id=ids)
    films = items["genres"].str.contains("Drama|Comedy").any() and items["year"].count()
    if films and ids.str.contains(r"^\d{7,8}$").all():
        return items.with_columns(imdb_id="tt" + ids)
    return items


def _by_position(table: Table) -> dict[str, str]:
    """With no header: the id, the title, then perhaps a year, then perhaps genres."""
    used = [name for name in table.columns if table.rows[name].count()]
    found = dict(zip((ITEM, "title"), used, strict=False))
    if len(table.columns) == U_ITEM_WIDTH:
        return found
    if len(found) < 2 or not table.raw(used[0]).head(1).str.contains(r"\d").any():
        return {}
    rest = used[2:]
    if rest and table.raw(rest[0]).str.contains(r"^\d{4}(\.0)?$").all():
        found["year"] = rest.pop(0)
    if len(rest) > 1 or not table.raw(used[1]).str.contains(r"\p{L}").any():
        return {}
    return found | dict(zip(["genres"], rest, strict=False))


def _years(table: Table, found: dict[str, str]) -> pl.Series:
    if "year" in found:
        return table.years(found["year"]).replace(0, None)
    return table.raw(found["date"]).str.extract(r"\b(\d{4})\b").cast(pl.Int32, strict=False)


def _genres(written: pl.Series) -> pl.Series:
    """Joined by `|`, whichever mark the file uses, and spelt alike in every MovieLens release."""
    written = written.str.replace_all(r"""^\[['"]?|['"]?\]$""", "")  # a list, as Python prints it
    mark = next((m for m in (r"\|", ";") if written.str.contains(m).any()), ",")
    return (
        written.str.replace_all(rf"""['"]?\s*{mark}\s*['"]?""", "|")
        .str.replace(r"(^|\|)Children's($|\|)", "${1}Children${2}")
        .str.strip_chars("|")
        .replace(["(no genres listed)", ""], None)
    )


def _flags(table: Table) -> pl.Series:
    flags = zip(table.columns[-18:], FLAGS.split(), strict=True)
    names = (pl.when(pl.col(column) == "1").then(pl.lit(name)) for column, name in flags)
    genres = pl.concat_str(names, separator="|", ignore_nulls=True)
    return table.rows.select(genres.replace("", None)).to_series()
