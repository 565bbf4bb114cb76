"""The kinds of profile, and which column is which."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, RATING, TIME, USER, Catalogue, Scale
from mlrec.sources import columns
from mlrec.sources.matching.links import imdb_numbers
from mlrec.sources.table import Table, whole

TITLE, YEAR = "title", "year"
HEADER_ADVICE = "Start it with a header such as title,year,rating or movieId,rating."

_IMDB_IDS = ("const", "imdbid", "tconst", "imdb")
# A column with one of these names holds ids in some files and titles in others.
_EITHER = ("item", "movie", "film", "book", "product", "anime", "game", "song", "track", "show")

# The usual names, as keys. Where a file has several for one role, the earliest wins.
NAMES: dict[str, Sequence[str]] = {
    USER: columns.NAMES[USER],
    ITEM: [name for name in columns.NAMES[ITEM] if name not in _IMDB_IDS],
    TITLE: ("title", "movietitle", "filmtitle", "booktitle", "moviename", "filmname", "name"),
    "original_title": ("originaltitle",),
    YEAR: ("year", "releaseyear", "movieyear", "filmyear"),
    "imdb": _IMDB_IDS,
    "tmdb": ("tmdbid", "tmdb"),
    "kind": ("titletype",),
    "how": ("how",),
    RATING: (*columns.NAMES[RATING], "yourated", "myscore", "yourscore"),
    TIME: ("daterated", "watcheddate", *columns.NAMES[TIME]),
}


@dataclass(frozen=True)
class Site:
    name: str
    scale: Scale
    marks: frozenset[str]  # the columns by which its exports are known


LETTERBOXD = Site("Letterboxd", Scale(0.5, 5), frozenset({"letterboxduri"}))
SITES = (
    LETTERBOXD,
    Site("IMDb", Scale(1, 10), frozenset({"const"})),
    Site("Trakt", Scale(1, 10), frozenset({"traktid"})),
    Site("movielens.org", Scale(0.5, 5), frozenset({"movieid", "imdbid", "averagerating"})),
)


def site_of(table: Table) -> Site | None:
    return next((site for site in SITES if site.marks <= set(table.columns)), None)


def is_header(keys: list[str]) -> bool:
    """Whether a row names a column of ids or titles, and is not itself a film, as `Film,4` is."""
    names = {key for key in keys if key}
    if {"name", "tags", "url"} <= names and YEAR not in names:  # about a Letterboxd list itself
        return False
    naming = names & {
        *NAMES[ITEM],
        *NAMES[TITLE],
        *_IMDB_IDS,
        *NAMES["tmdb"],
        "originaltitle",
        "id",
    }
    return bool(naming) and not (
        len(naming) == 1 and any(map(str.isdigit, names)) and len(names) < 4
    )


def roles_of(table: Table, catalogue: Catalogue) -> dict[str, str]:
    """The column for each role that has one, in a table with a header."""
    roles = {role: name for role, names in NAMES.items() if (name := table.find(*names))}
    if roles.get(ITEM) in _EITHER and not holds_ids(table, roles[ITEM], catalogue):
        titles = roles.pop(ITEM)
        roles[TITLE] = titles if roles.get(TITLE, "name") == "name" else roles[TITLE]
    if ITEM not in roles and TITLE in roles and not catalogue.items[TITLE].count():
        # Some data sets have no ids but their titles.
        if catalogue.ids.dtype == pl.String and _names_an_id(table, roles[TITLE], catalogue):
            roles[ITEM] = roles[TITLE]
    elif not roles.keys() & {ITEM, TITLE, "original_title"}:
        if "imdb" in roles and not site_of(table) and not imdb_numbers(catalogue).count():
            roles[ITEM] = roles.pop("imdb")
        elif not roles.keys() & {"imdb", "tmdb"}:
            if "id" not in table.columns:
                raise MlrecError(f"{table.name} has no column of titles or ids. {HEADER_ADVICE}")
            roles[ITEM] = "id"
    return roles


def holds_ids(table: Table, column: str, catalogue: Catalogue) -> bool:
    """Whether a column is one of ids. A few numbers among titles are films, such as `300`."""
    if not catalogue.items["title"].count():
        return True
    if catalogue.ids.dtype == pl.String:
        return _names_an_id(table, column, catalogue)
    cells = table.raw(column).drop_nulls().head(1000)
    numbers = whole(cells).count() / max(1, len(cells))
    if 0.5 < numbers < 0.9:
        raise MlrecError(
            f"{table.name} has both ids and titles in {table.label(column)}, and a number may be "
            "either. Head that column title or item_id."
        )
    return numbers > 0.5


def _names_an_id(table: Table, column: str, catalogue: Catalogue) -> bool:
    return table.raw(column).is_in(catalogue.ids.implode()).any()
