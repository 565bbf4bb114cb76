"""Letterboxd's export: a zip of several files, or the folder that it unpacks to."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import RATING, TIME
from mlrec.sources.files import Source

# Where a film is in several, the first to rate it wins: ratings.csv holds today's opinion.
WATCHED = ("ratings.csv", "diary.csv", "reviews.csv", "watched.csv", "likes/films.csv")
WANTED = ("watchlist.csv",)
_MARKS = {"watched.csv", "diary.csv", "watchlist.csv", "profile.csv"}


def in_folder(folder: Path, names: Sequence[str]) -> list[Source]:
    if not any((folder / name).is_file() for name in _MARKS):
        return [Source.of(folder)]
    files = [Source.of(folder / name) for name in names if (folder / name).is_file()]
    return _some(files, str(folder), names)


def in_zip(archive: Source, names: Sequence[str]) -> list[Source]:
    """These files of an export, leaving what its owner has deleted; or else the file itself."""
    members = {
        PurePosixPath(path.replace("\\", "/").lower()): member
        for path, member in (archive.members() or {}).items()
    }
    if not any(path.name in _MARKS for path in members):
        return [archive]
    kept = (path for path in members if not {"deleted", "orphaned"} & set(path.parts))
    known = (path.parent for path in kept if path.name in {*_MARKS, *WATCHED})
    root = min(known, key=lambda folder: len(folder.parts), default=PurePosixPath())
    return _some(
        [members[root / name] for name in names if root / name in members], archive.name, names
    )


def merged(files: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One row for each film: the ratings of each file in turn, then the films only watched."""
    film, rated = ("title", "year"), pl.col(RATING).is_not_null()
    rows = pl.concat(
        [rows.with_columns(file=number) for number, rows in enumerate(files)],
        how="diagonal_relaxed",
    ).with_row_index("order")
    return (
        rows.sort(rated, -pl.col("file"), TIME, "order")
        .unique([name for name in film if name in rows], keep="last")
        .sort("order")
        .drop("file", "order")
    )


def _some(files: list[Source], export: str, names: Sequence[str]) -> list[Source]:
    if not files:
        raise MlrecError(f"{export} has no {names[0]}. Export it from Letterboxd again.")
    return files
