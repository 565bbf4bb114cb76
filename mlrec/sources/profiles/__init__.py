"""Profiles: what a person has watched and rated, from any file that they are likely to have."""

from pathlib import PurePath

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, Catalogue, Scale
from mlrec.sources.files import Origin
from mlrec.sources.profiles.entries import Entries, read_entries
from mlrec.sources.profiles.formats import HEADER_ADVICE, LETTERBOXD
from mlrec.sources.profiles.outcome import Profiles
from mlrec.sources.profiles.resolution import resolve

__all__ = ["Profiles", "match_profiles", "read_item_list", "read_profiles"]


def match_profiles(source: Origin, catalogue: Catalogue, *, scale: Scale | None = None) -> Profiles:
    """Match a file's rows, however few of them are known or rated."""
    return _matched(read_entries(source, catalogue, scale=scale), catalogue)


def read_profiles(source: Origin, catalogue: Catalogue, *, scale: Scale | None = None) -> Profiles:
    """One person's history, or many people's, with at least one known item.

    `scale` is that of the file's ratings. The default is its site's, else the data set's.
    """
    entries = read_entries(source, catalogue, scale=scale)
    if not entries.rates and not entries.site:
        raise MlrecError(f"{entries.name} has no column of ratings. {HEADER_ADVICE}")
    if entries.site == LETTERBOXD and PurePath(entries.name).name.lower() == "watchlist.csv":
        raise MlrecError(
            f"{entries.name} holds films that you want to see. Give ratings.csv or the whole zip "
            "as the profile, and rank the watchlist with --only."
        )
    return _known(_matched(entries, catalogue))


def read_item_list(source: Origin, catalogue: Catalogue, *, exclude: bool = False) -> pl.Series:
    """The ids of the items that a file names, in order. It needs no ratings.

    A list to `exclude` takes in namesakes, and may name nothing known. Of a whole Letterboxd
    export it is the films watched, where any other list is the watchlist.
    """
    entries = read_entries(source, catalogue, items_only=True, wanted=not exclude)
    profiles = _matched(entries, catalogue)
    if exclude:
        return profiles.ratings[ITEM]
    return catalogue.ids.gather(
        _known(profiles).rows["index"].drop_nulls().unique(maintain_order=True)
    )


def _matched(entries: Entries, catalogue: Catalogue) -> Profiles:
    return Profiles(entries.name, entries.site, resolve(entries, catalogue), catalogue)


def _known(profiles: Profiles) -> Profiles:
    if profiles.rows["index"].count():
        return profiles
    advice = ""
    if ITEM not in profiles.rows and not profiles.catalogue.items["title"].count():
        advice = " The data set has no titles: give ids, or import it again with --items."
    raise MlrecError(
        f"Nothing in the file is in {profiles.catalogue.name}. {profiles.summary}{advice}"
    )
