"""Keeping the latest rating of each pair of user and item, in about ten bytes a row."""

from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from mlrec.schema import ITEM, TIME, USER
from mlrec.sources.shelf import Shelf

SUSPECTS = 1 << 22  # how many repeats are compared in full at a time
PAIR = pl.col(USER).hash(1).hash(2) ^ pl.col(ITEM).hash(3)


def drop_repeats(shelf: Shelf) -> int:
    """Remove the rows that a later one replaces, and return how many those are.

    Later means by time, and then by place in the file. Only rows whose pairs share a hash are
    compared, so a table with no repeats costs one sort of its hashes.
    """
    spans = list(pairwise(accumulate(shelf.sizes, initial=0)))
    hashes = np.empty(sum(shelf.sizes), np.uint64)
    for block, (start, stop) in zip(shelf, spans, strict=True):
        hashes[start:stop] = block.select(PAIR).to_series().to_numpy()
    hashes.sort()
    shared = hashes[1:][hashes[1:] == hashes[:-1]]
    del hashes
    if not len(shared):
        return 0

    keep = np.ones(sum(shelf.sizes), bool)
    rows = shelf.lazy().with_row_index("row")
    order = [TIME, "row"] if TIME in rows.collect_schema() else ["row"]
    for first in range(0, len(shared), SUSPECTS):
        suspects = pl.Series(shared[first : first + SUSPECTS]).unique().implode()
        found = rows.filter(PAIR.is_in(suspects)).collect(engine="streaming").sort(order)
        replaced = found.filter(~pl.struct(USER, ITEM).is_last_distinct())
        keep[replaced["row"].to_numpy()] = False
    for place, (block, (start, stop)) in enumerate(zip(shelf, spans, strict=True)):
        if not keep[start:stop].all():
            shelf.replace(place, block.filter(keep[start:stop]))
    return int(len(keep) - keep.sum())
