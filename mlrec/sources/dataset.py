"""A whole data set, from its ratings and whatever lies beside them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from mlrec.errors import MlrecError
from mlrec.monitor import Monitor
from mlrec.schema import ITEM, TIME, Scale
from mlrec.sources.bundle import Bundle
from mlrec.sources.items import catalogue_items, read_items
from mlrec.sources.rating_rows import Ratings, Reading, gather, skip_notes
from mlrec.sources.releases import IMDB_PARTS, LANDMARKS, RELEASES, Release
from mlrec.sources.side import strongest
from mlrec.sources.side.tags import read_genome, read_tags
from mlrec.sources.table import Table, conform


@dataclass(frozen=True)
class DataSet:
    tables: dict[str, pl.DataFrame | pl.LazyFrame]  # ratings, items and perhaps tags
    facts: dict[str, Any]
    notes: list[str]  # what was understood


def assemble(
    name: str,
    blocks: Iterable[Table],
    beside: Bundle,
    reading: Reading,
    scratch: Path,
    monitor: Monitor,
) -> DataSet:
    with monitor.task("Reading ratings"):
        ratings = gather(blocks, reading, scratch)
    lists = [read_items(beside[p], ratings.item_column) for p in ("items", "links") if p in beside]
    items = catalogue_items(ratings.counts, lists)
    notes = [f"Read {ratings.columns}."]
    notes += skip_notes(ratings.skipped)
    if "items" in beside:
        notes += _check_listed(ratings, lists[0], beside["items"].name)

    movielens_ids = reading.movielens_ids or _has_landmarks(items)
    release = _release(lists[0] if lists else None, movielens_ids, ratings.seen)
    scale = reading.scale or (Scale(release.lowest, 5) if release else ratings.seen)
    if not (reading.scale or release):
        zero = " If 0 means not rated, give --unrated 0." if scale.low == 0 else ""
        notes.append(
            f"The scale is {scale.low:g}..{scale.high:g}, as in the ratings; --scale sets it.{zero}"
        )

    tables: dict[str, pl.DataFrame | pl.LazyFrame] = {
        "ratings": ratings.rows.cast({ITEM: items[ITEM].dtype}),
        "items": items,
    }
    with monitor.task("Reading tags"):
        tags = _tags(beside, items[ITEM], movielens_ids, notes)
    if any(map(len, tags)):
        tables["tags"] = strongest([part.lazy() for part in tags])
    facts = {
        "name": release.name if release else name,
        "scale": [float(scale.low), float(scale.high)],
        "movielens_ids": movielens_ids,
        "rows": int(ratings.counts["count"].sum()),
        "users": ratings.users,
        "timed": TIME in ratings.rows.collect_schema(),
    }
    return DataSet(tables, facts, notes)


def _tags(
    beside: Bundle, ids: pl.Series, movielens_ids: bool, notes: list[str]
) -> list[pl.DataFrame]:
    """The tags and the genome that lie beside the ratings. What is left out is noted."""
    found = []
    if "tags" in beside:
        try:
            found.append(read_tags(beside["tags"], ids, movielens_fits=True))
        except MlrecError as error:
            if movielens_ids:
                raise
            notes.append(f"Left out the tags. {error}")  # Anyone's tags.csv may be anything.
    if "genome" in beside and movielens_ids:
        found.append(read_genome(beside, ids))
    elif "genome" in beside:
        notes.append("Left out the Tag Genome, as these are not MovieLens's ids.")
    if dumps := [beside[part].name for part in IMDB_PARTS if part in beside]:
        notes.append(f"Left out {', '.join(dumps)}. Import IMDb's files next.")
    return found


def _check_listed(ratings: Ratings, listed: pl.DataFrame, name: str) -> list[str]:
    """Refuse a list that is about other items, and note one that has gaps or repeats."""
    rated = ratings.counts[ITEM]
    ids = conform(listed[ITEM], rated.dtype)
    absent = len(rated) - int(rated.cast(ids.dtype).is_in(ids.implode()).sum())
    if absent == len(rated):
        raise MlrecError(
            f"{name} lists none of the rated items: its ids look like '{ids[0]}', and theirs like "
            f"'{rated.min()!s}'. Check the file, and the order of user and item in --columns."
        )
    notes = [f"{name} lacks {absent:,} of the {len(rated):,} rated items."] if absent else []
    return notes + skip_notes({f"of {name} repeating an item": len(ids) - ids.n_unique()})


def _has_landmarks(items: pl.DataFrame) -> bool:
    if items[ITEM].dtype != pl.Int64:
        return False
    there = items.filter(pl.col(ITEM).is_in(list(LANDMARKS)), pl.col("title").is_not_null())
    agree = sum(title.startswith(LANDMARKS[id_]) for id_, title in there[ITEM, "title"].rows())
    return agree >= max(2, 0.75 * len(there))


def _release(listed: pl.DataFrame | None, movielens_ids: bool, seen: Scale) -> Release | None:
    """The release with just these films, unless the ratings are off its scale."""
    if listed is None or "title" not in listed:
        return None
    if not movielens_ids and listed["title"].head(2).to_list() != ["Toy Story", "GoldenEye"]:
        return None
    same = (release for release in RELEASES.values() if release.films == len(listed))
    return next((r for r in same if r.lowest <= seen.low and seen.high <= 5), None)
