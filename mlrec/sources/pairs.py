"""The pairs of user and item that `predict` is asked about."""

from dataclasses import replace

import polars as pl

from mlrec.errors import MlrecError
from mlrec.schema import ITEM, RATING, TIME, USER, Catalogue
from mlrec.sources.columns import Columns
from mlrec.sources.files import Origin
from mlrec.sources.reader import Layout, read_blocks
from mlrec.sources.table import Table, conform
from mlrec.sources.times import Clock

# What the columns of a file with no header are, by their number.
ORDERS = {1: [ITEM], 2: [USER, ITEM], 3: [USER, ITEM, TIME], 4: [USER, ITEM, RATING, TIME]}
GREATEST_RATING = 1000  # A third column that stays under this holds ratings, not times.


def read_pairs(source: Origin, catalogue: Catalogue, user_dtype: pl.DataType) -> pl.DataFrame:
    """`user_id` (if given), `item_id` and `timestamp` (if given; null where blank), in order.

    Ids get the data's types. A column with an id that cannot be of that type comes back as text.
    """
    layout = Layout(is_header=lambda keys: Columns().is_header(keys, [ITEM]))
    clock, roles, blocks = Clock(), None, []
    for table in read_blocks(source, layout):
        if len(table):
            roles = roles or _roles(table, catalogue)
            blocks.append(_pairs(table, roles, clock))
    if not blocks:
        raise MlrecError(f"{table.name} has no pairs. Give it rows of user_id,item_id.")
    pairs = pl.concat(blocks, how="vertical_relaxed")
    types = {USER: user_dtype, ITEM: catalogue.ids.dtype}
    pairs = pairs.with_columns(conform(pairs[c], types[c]) for c in types if c in pairs)
    return pairs.drop(TIME) if TIME in pairs and not pairs[TIME].count() else pairs


def _pairs(table: Table, roles: dict[str, str], clock: Clock) -> pl.DataFrame:
    columns = {role: table.filled_ids(roles[role]) for role in (USER, ITEM) if role in roles}
    if TIME in roles:
        columns[TIME] = clock.read(table, roles[TIME])
    return pl.DataFrame(columns)


def _roles(table: Table, catalogue: Catalogue) -> dict[str, str]:
    advice = "Start it with the header user_id,item_id, and timestamp if it has times."
    if table.header is not None:
        roles = Columns().roles(table, [])
        if ITEM not in roles:
            raise MlrecError(f"{table.name} has no item column. {advice}")
        return roles
    used = [name for name in table.columns if table.rows[name].count()]
    if len(used) not in ORDERS:
        raise MlrecError(f"{table.name} has {len(used)} columns and no known header. {advice}")
    roles = dict(zip(ORDERS[len(used)], used, strict=True))
    top = replace(table, rows=table.rows.head(1))
    item = top.raw(roles[ITEM])
    unknown = ~item.is_in(catalogue.ids.cast(pl.String).implode())
    top.refuse(unknown & ~item.str.contains(r"\d"), roles[ITEM], f"is no known heading. {advice}")
    if len(used) == 3:
        third = table.raw(roles[TIME]).str.replace(",", ".").cast(pl.Float64, strict=False)
        if third.count() and (third.abs() < GREATEST_RATING).all():
            del roles[TIME]
    return roles
