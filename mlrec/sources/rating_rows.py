"""From the blocks of any table to a data set's ratings, without holding them all in memory."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, RATING, TIME, USER, Scale
from mlrec.sources.columns import WORDS, Columns
from mlrec.sources.delimited import Types
from mlrec.sources.reader import Layout
from mlrec.sources.repeats import drop_repeats
from mlrec.sources.shelf import Shelf
from mlrec.sources.table import Table, whole
from mlrec.sources.times import Clock

NEEDED = (USER, ITEM, RATING)


@dataclass(frozen=True)
class Reading:
    """What the user says about a table of ratings."""

    columns: Columns = field(default_factory=Columns)
    scale: Scale | None = None
    unrated: str | None = None
    dates: str | None = None
    movielens_ids: bool = False  # Without the user's word for it, the titles decide.

    @property
    def layout(self) -> Layout:
        return Layout(lambda keys: self.columns.is_header(keys, NEEDED), types=self._types)

    def roles(self, table: Table) -> dict[str, str]:
        """The column of each role. With no header and no word from the user, MovieLens's order."""
        if table.header is not None or self.columns.order:
            return self.columns.roles(table, NEEDED)
        return dict(zip((*NEEDED, TIME), table.columns, strict=False))

    def _types(self, shape: Table) -> Types:
        roles = self.roles(shape)
        kinds = {RATING: pl.Float64(), TIME: pl.Int64()}
        return {roles[role]: kind for role, kind in kinds.items() if role in roles}


@dataclass(frozen=True)
class Ratings:
    """Ratings as `schema` describes them, and what was understood on the way."""

    rows: pl.LazyFrame
    counts: pl.DataFrame  # item_id, count
    users: int
    seen: Scale  # the lowest and highest rating
    item_column: str
    columns: str  # which was which, in words
    skipped: dict[str, int]  # by reason


def skip_notes(skipped: dict[str, int]) -> list[str]:
    return [f"Skipped {n:,} row{'s' * (n > 1)} {why}." for why, n in skipped.items() if n]


def gather(blocks: Iterable[Table], reading: Reading, scratch: Path) -> Ratings:
    """Check and convert each block. The result may read from files in `scratch`."""
    parser = _Parser(reading)
    shelf, schemas = Shelf(scratch), []
    for table in blocks:
        if len(table) and len(rows := parser.parse(table)):
            shelf.add(rows)
            schemas.append(rows.schema)
    if not schemas:
        why = "".join(f" {note}" for note in skip_notes(parser.skipped))
        raise MlrecError(f"{table.name} has no ratings.{why}")

    if any(schema != parser.unify(schema.to_frame()).schema for schema in schemas):
        for place, rows in enumerate(shelf):
            shelf.replace(place, parser.unify(rows))
    parser.skipped["replaced by a later rating of a repeated pair"] = drop_repeats(shelf)
    ratings = shelf.lazy()
    counts, users, ends = pl.collect_all(
        [
            ratings.group_by(ITEM).agg(count=pl.len().cast(pl.Int64)),
            ratings.select(pl.col(USER).n_unique()),
            ratings.select(low=pl.min(RATING), high=pl.max(RATING)),
        ],
        engine="streaming",
    )
    seen = Scale(*ends.row(0))
    column, described = parser.roles[ITEM], parser.describe(table)
    return Ratings(ratings, counts, users.item(), seen, column, described, parser.skipped)


class _Parser:
    """Converts one block after another, and remembers what holds for the whole table."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.clock = Clock(reading.dates, "Give --dates dmy or --dates mdy.")
        self.skipped: Counter[str] = Counter()
        self.roles: dict[str, str] = {}
        self.integers = {USER: True, ITEM: True}
        self.timed: bool | None = None

    def parse(self, table: Table) -> pl.DataFrame:
        if not self.roles:
            self.roles = self.reading.roles(table)
            table = table if table.header else self._headless(table)
        table, stars = self._rated(table)
        if not len(table):
            return pl.DataFrame()
        rows = {USER: self._ids(table, USER), ITEM: self._ids(table, ITEM), RATING: stars}
        if column := self.roles.get(TIME):
            times = self.clock.read(table, column)
            self.timed = self.timed if self.timed is not None else times.count() > 0
            table.refuse(
                times.is_null() == self.timed,
                column,
                "is unlike other rows: either every rating has a time or none has. "
                "Fill the times in, or leave them out with --columns "
                + ("time=none." if table.header else "user,item,rating."),
            )
            rows |= {TIME: times} if self.timed else {}
        return pl.DataFrame(rows)

    def unify(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give a block the id types that suit all blocks."""
        return rows.with_columns(
            whole(rows[role]) if integers else rows[role].cast(pl.String)
            for role, integers in self.integers.items()
        )

    def describe(self, table: Table) -> str:
        text = {role: " (text)" for role, integers in self.integers.items() if not integers}
        roles = ", ".join(
            f"{WORDS[role]} from {table.label(self.roles[role])}{text.get(role, '')}"
            for role in NEEDED
        )
        if not self.timed:
            return f"{roles}; no times, so time terms are off"
        return f"{roles}, time from {table.label(self.roles[TIME])} ({self.clock.spelling})"

    def _headless(self, table: Table) -> Table:
        """The first block of a file with no known header, less an unknown one."""
        cells = table.rows.select(table.columns)
        full = cells.filter(pl.sum_horizontal(pl.all().is_not_null()) >= len(NEEDED))
        top = [cell or "" for cell in (full if len(full) else cells).cast(pl.String).row(0)]
        if self.reading.columns.order:
            words = not any(re.search(r"\d", cell) for cell in top) and cells.row(0) == tuple(top)
            return self._skip(
                table, pl.int_range(len(table), eager=True) < int(words), "holding names of columns"
            )
        # Text ids give no hint of their order: Amazon's files put the item first.
        usual = len(top) >= 3 and not any(top[4:]) and re.fullmatch(r"\d+(\.0)?", top[0])
        if self.reading.columns.named or not usual:
            raise MlrecError(
                f"{table.name} has no header that names a user, an item and a rating: it starts "
                f"'{', '.join(filter(None, top))[:80]}'. Give their order, as in --columns "
                "item,user,rating,time, or their names, as in --columns user=uid,item=isbn."
            )
        return table

    def _rated(self, table: Table) -> tuple[Table, pl.Series]:
        """The rows that hold a rating, and those ratings."""
        column, mark, scale = self.roles[RATING], self.reading.unrated, self.reading.scale
        if mark is not None:
            text = table.raw(column).str.to_lowercase()
            values = text.str.replace(",", ".").cast(pl.Float64, strict=False)
            value = pl.Series([mark]).str.replace(",", ".").cast(pl.Float64, strict=False)
            marked = ((text == mark.lower()) | (values == value)).fill_null(False)
            table = self._skip(table, marked, f"marked {mark} for not rated")
        stars = table.numbers(
            column, "Correct it, or give --unrated with it if it means no rating."
        )
        table = self._skip(table, stars.is_null(), "with a blank rating")
        stars = stars.drop_nulls()
        if scale:
            table.refuse(
                ~stars.is_between(scale.low, scale.high),
                column,
                f"is off the scale {scale.low:g}..{scale.high:g}. "
                "Change --scale, or give --unrated with it if it means no rating.",
            )
        return table, stars

    def _skip(self, table: Table, rows: pl.Series, reason: str) -> Table:
        if not (count := int(rows.sum())):
            return table
        self.skipped[reason] += count
        return table.where(~rows)

    def _ids(self, table: Table, role: str) -> pl.Series:
        ids = table.filled_ids(self.roles[role])
        if self.integers[role] and ids.dtype == pl.String:
            self.integers[role] = not whole(ids).has_nulls()
        return ids
