"""A profile that has been matched: its ratings, its table of matches and its summary."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mlrec.schema import RATING, TIME, USER, Catalogue, label
from mlrec.sources.matching.rules import last_year
from mlrec.sources.matching.suggest import suggest
from mlrec.sources.matching.titles import questions
from mlrec.sources.profiles.formats import Site
from mlrec.sources.profiles.resolution import AMBIGUOUS, MATCHED, NOT_A_FILM, NOT_FOUND, TOO_NEW

WIDEST_RELEASE, WIDEST_RELEASE_YEAR = "ml-32m", 2023

INDEX, STATUS = pl.col("index"), pl.col("status")


@dataclass(frozen=True)
class Profiles:
    """What one person, or each of many, has watched and rated."""

    name: str
    site: Site | None
    rows: pl.DataFrame  # one for each row of the file, as `resolve` gives them
    catalogue: Catalogue

    @property
    def named(self) -> bool:
        """Whether the file says whose ratings these are."""
        return USER in self.rows

    @cached_property
    def users(self) -> pl.Series:
        """Everyone in the file, in order of appearance, even with no known item. Nobody is 0."""
        return self.rows.select(self._user.unique(maintain_order=True)).to_series()

    @cached_property
    def ratings(self) -> pl.DataFrame:
        """`user_id, item_id, rating, timestamp`, one row for each user and known item.

        The later rating wins. A null rating is an item that must not be recommended: it was
        watched, or is the namesake of one that was.
        """
        rows = self.rows.with_columns(self._user)
        namesakes = (
            rows.filter(pl.col("namesakes").is_not_null())
            .select(USER, index="namesakes")
            .explode("index")
        )
        matched = rows.select(USER, "index", RATING, TIME).drop_nulls("index")
        known = pl.concat([namesakes, matched], how="diagonal")
        if known.select(USER, "index").n_unique() < known.height:
            known = (
                known.with_row_index("order")
                .sort(pl.col(RATING).is_not_null(), TIME, "order")
                .unique([USER, "index"], keep="last")
                .sort("order")
            )
        ids = self.catalogue.ids.gather(known["index"])
        return known.select(USER, ids, RATING, TIME)

    @cached_property
    def matches(self) -> pl.DataFrame:
        """Each row's outcome, with suggestions where it found no item. It is a profile itself."""
        blanks = (name for name in ("title", "original_title") if name not in self.rows)
        rows = self.rows.with_columns(pl.lit(None, pl.String).alias(name) for name in blanks)
        clues = ["title", "original_title", "year"]
        doubtful = STATUS.is_in([AMBIGUOUS, NOT_FOUND]) & pl.col("how").ne_missing(NOT_A_FILM)
        open_rows = rows.filter(doubtful).select(clues).unique(maintain_order=True)
        hints = open_rows.with_row_index("row").join(
            suggest(questions(open_rows), self.catalogue), on="row"
        )
        labels = self.catalogue.items.select(pl.when(pl.col("title").is_not_null()).then(label()))
        return rows.join(
            hints, on=clues, how="left", nulls_equal=True, maintain_order="left"
        ).select(
            pl.coalesce("title", "original_title"),
            "year",
            RATING,
            TIME,
            self.catalogue.ids.gather(rows["index"]),
            matched_title=labels.to_series().gather(rows["index"]),
            status=STATUS,
            how="how",
            suggestions=pl.when(doubtful).then("suggestions"),
            **({USER: USER} if self.named else {}),
        )

    @cached_property
    def summary(self) -> str:
        """One line: how many rows matched, and why the others did not."""
        counts = dict(self.rows["status"].value_counts().iter_rows())
        matched, total = counts.get(MATCHED, 0), self.rows.height
        rated = self.ratings[RATING].count()
        given = self.rows.select((INDEX.is_not_null() & pl.col(RATING).is_not_null()).sum()).item()
        many = len(self.users) > 1
        noun = "row" if many else "film" if self._films else "item"
        origin = f" ({self.site.name})" if self.site else ""
        origin += f" ({len(self.users):,} users)" if many else ""
        clauses = [
            f"Matched {matched:,} of {total:,} {noun}{'s' * (total != 1)} in {self.name}{origin}"
        ]
        if given < matched:
            clauses[0] += f", {given:,} of them rated" if given else ", none of them rated"
        if rated < given:
            clauses.append(f"{given - rated:,} rated again later")
        if TOO_NEW in counts:
            last = last_year(self.catalogue)
            clauses.append(f"{counts[TOO_NEW]:,} newer than the catalogue, which ends in {last}")
            clauses[-1] += self._wider_release()
        clauses += [f"{counts[kind]:,} {kind}" for kind in (AMBIGUOUS, NOT_FOUND) if kind in counts]
        return "; ".join(clauses) + (". mlrec match shows each." if matched < total else ".")

    @property
    def _user(self) -> pl.Expr:
        return pl.col(USER) if self.named else pl.repeat(0, pl.len(), dtype=pl.Int64).alias(USER)

    @property
    def _films(self) -> bool:
        catalogue = self.catalogue
        return bool(self.site) or catalogue.movielens_ids or catalogue.name.startswith("ml-")

    def _wider_release(self) -> str:
        covered = (STATUS == TOO_NEW) & (pl.col("year") <= WIDEST_RELEASE_YEAR)
        if self._films and self.rows.select(covered.any()).item():
            return f" (mlrec download {WIDEST_RELEASE} reaches {WIDEST_RELEASE_YEAR})"
        return ""
