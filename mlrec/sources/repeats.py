"""Keeping the latest rating of each pair of user and item, in about ten bytes a row."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from mlrec.schema import ITEM, TIME, USER

SUSPECTS = 1 << 22  # how many rows are compared in full at a time
PAIR = pl.col(USER).hash(1).hash(2) ^ pl.col(ITEM).hash(3)


def without_repeats(parts: Sequence[pl.LazyFrame]) -> tuple[list[pl.LazyFrame], int]:
    """The parts less the rows that a later one replaces, and how many those are.

    Later means by time, and then by place in the file. Only rows whose pairs share a hash are
    compared, so a table with no repeats costs one sort of its hashes.
    """
    sizes = (part.select(pl.len()).collect().item() for part in parts)
    spans = list(pairwise(accumulate(sizes, initial=0)))
    hashes = np.empty(spans[-1][1], np.uint64)
    for part, (start, stop) in zip(parts, spans, strict=True):
        hashes[start:stop] = part.select(PAIR).collect().to_series().to_numpy()
    hashes.sort()
    shared = hashes[1:][hashes[1:] == hashes[:-1]]
    if not len(shared):
        return list(parts), 0

    keep = np.ones(len(hashes), bool)
    del hashes
    rows = pl.concat(parts).with_row_index("row")
    order = [TIME, "row"] if TIME in rows.collect_schema() else ["row"]
    for first in range(0, len(shared), SUSPECTS):
        suspects = pl.Series(shared[first : first + SUSPECTS]).unique().implode()
        found = rows.filter(PAIR.is_in(suspects)).collect(engine="streaming").sort(order)
        replaced = found.filter(~pl.struct(USER, ITEM).is_last_distinct())
        keep[replaced["row"].to_numpy()] = False
    kept = [
        part.filter(pl.Series(keep[start:stop]))
        for part, (start, stop) in zip(parts, spans, strict=True)
    ]
    return kept, int(len(keep) - keep.sum())
