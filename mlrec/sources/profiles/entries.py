"""Any kind of profile as rows of one shape, before they are matched to a catalogue."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, RATING, TIME, USER, Catalogue, Scale
from mlrec.sources.files import Origin, Source
from mlrec.sources.matching.keys import loose_key
from mlrec.sources.matching.links import imdb_number, look_up
from mlrec.sources.profiles import letterboxd, records, typed
from mlrec.sources.profiles.formats import (
    HEADER_ADVICE,
    TITLE,
    YEAR,
    Site,
    is_header,
    roles_of,
    site_of,
)
from mlrec.sources.profiles.stars import read_ratings
from mlrec.sources.reader import SEPARATORS, Layout, read_table
from mlrec.sources.table import Table, conform, whole
from mlrec.sources.times import Clock
from mlrec.sources.titles import parse_titles

# Titles have spaces in them, so a space separates only where nothing else can be meant.
_LAYOUT = Layout(is_header, [mark for mark in SEPARATORS if mark != " "], ragged=True)
_SPACED_IDS = r"^(\S+ +)?\d+ +-?[\d.]+( +\d+)?$"


@dataclass(frozen=True)
class Entries:
    """A profile's rows, in order.

    `rows` has `rating` (on the data's scale) and `timestamp`, and those that the file gives of
    `user_id, item_id, title, original_title, year, imdb, tmdb, kind, how`.
    """

    name: str
    rows: pl.DataFrame
    site: Site | None
    rates: bool  # whether the file has a place for ratings


def read_entries(
    origin: Origin,
    catalogue: Catalogue,
    *,
    scale: Scale | None = None,
    items_only: bool = False,
    wanted: bool = False,
) -> Entries:
    """Read a profile. Of a whole Letterboxd export, that is the watchlist if `wanted`."""
    name, tables = _tables(origin, wanted)
    filled = [table for table in tables if len(table)]
    if not filled:
        raise MlrecError(f"{name} is empty: it names nothing. {HEADER_ADVICE}")
    parts = [_entries(table, catalogue, scale, items_only) for table in filled]
    if len(tables) == 1 or not all(TITLE in part.rows for part in parts):
        return replace(parts[0], name=name)
    return replace(parts[0], name=name, rows=letterboxd.merged([part.rows for part in parts]))


def _tables(origin: Origin, wanted: bool) -> tuple[str, list[Table]]:
    names = letterboxd.WANTED if wanted else letterboxd.WATCHED
    if isinstance(origin, str | Path) and origin != "-" and Path(origin).is_dir():
        return str(origin), [*map(_table, letterboxd.in_folder(Path(origin), names))]
    source = Source.of(origin)
    return source.name, [*map(_table, letterboxd.in_zip(source, names))]


def _table(source: Source) -> Table:
    if records.is_json(source):
        return records.read_records(source)
    table = read_table(source, _LAYOUT)
    if len(table) and len(table.columns) == 1 and table.header is None:
        lines = table.raw(table.columns[0]).head(100)
        if len(lines) > 1 and lines.tail(-1).str.contains(_SPACED_IDS).all():
            return read_table(source, replace(_LAYOUT, separators=[" "]))
    return table


def _entries(table: Table, catalogue: Catalogue, scale: Scale | None, items_only: bool) -> Entries:
    if table.header is None:
        table = typed.with_header(table, catalogue)
    site, roles = site_of(table), roles_of(table, catalogue)
    table = typed.mended(table, roles)
    if items_only:
        roles = {role: name for role, name in roles.items() if role not in (USER, RATING, TIME)}

    cells = {
        role: table.text(roles[role])
        for role in (TITLE, "original_title", "kind", "how")
        if role in roles
    }
    if USER in roles:
        cells[USER] = conform(table.ids(roles[USER]), pl.Int64())
        table.refuse(cells[USER].is_null(), roles[USER], "is no id. Fill it in, or remove the row.")
    if ITEM in roles:
        cells[ITEM] = conform(table.ids(roles[ITEM]), catalogue.ids.dtype)
    if YEAR in roles:
        cells[YEAR] = table.years(roles[YEAR]).replace(0, None)
        table.refuse(cells[YEAR] < 100, roles[YEAR], "is not a year. Write all four digits.")
    if "tmdb" in roles:
        cells["tmdb"] = whole(table.raw(roles["tmdb"]))
    if "imdb" in roles:
        cells["imdb"] = pl.select(
            imdb_number(pl.lit(table.raw(roles["imdb"])), bare=True)
        ).to_series()
    if RATING in roles:
        written = scale or (site.scale if site else None)
        cells[RATING] = read_ratings(table, roles[RATING], written, catalogue.scale)
    if TIME in roles:
        cells[TIME] = Clock().read(table, roles[TIME])
        if roles[TIME] == "watcheddate" and "date" in table.columns:
            cells[TIME] = cells[TIME].fill_null(Clock().read(table, "date"))

    absent = {RATING: pl.Float64, TIME: pl.Int64}
    rows = pl.DataFrame(cells).with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in absent.items() if name not in cells
    )
    if roles.get(ITEM) == "movieid" and TITLE in rows and _foreign_ids(rows, catalogue):
        rows = rows.drop(ITEM)
    return Entries(table.name, rows, site, RATING in roles)


def _foreign_ids(rows: pl.DataFrame, catalogue: Catalogue) -> bool:
    """Whether the titles show that the file numbers its films otherwise, as MovieLens 100K does."""
    if catalogue.movielens_ids:
        return False
    sample = rows.head(1000)
    indices = look_up(sample[ITEM].cast(pl.String), catalogue.ids.cast(pl.String), catalogue)
    given = parse_titles(sample[TITLE])[TITLE]
    titles = pl.DataFrame({"given": given, "known": catalogue.items[TITLE].gather(indices)})
    differing = titles.select((loose_key(pl.col("given")) != loose_key(pl.col("known"))).mean())
    return bool((differing.item() or 0) >= 0.5)
