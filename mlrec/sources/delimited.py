"""Cutting text into rows and cells, a block at a time.

Polars cuts the regular blocks. Python's `csv` takes the rest, since it forgives what people
type and knows the line of each row. Both give the same cells.
"""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest

import polars as pl

from mlrec.errors import MlrecError
from mlrec.sources import limits
from mlrec.sources.files import Source, decode
from mlrec.sources.table import LINE, numbered, tidy, with_lines

BLOCK_BYTES = 16 * limits.MIB
UNIT = "\x1f"  # stands in for `::`, and separates nothing in a file of one column
END = "\x1e"

Row = tuple[int, list[str]]  # a line number, and the cells that start on that line
Types = Mapping[str, pl.DataType]


class OpenQuoteError(MlrecError):
    """The text ends inside a quoted cell."""

    def __init__(self, name: str, line: int) -> None:
        super().__init__(f'{name}, line {line:,}: a quote (") is never closed. Close or remove it.')
        self.line = line


def text_blocks(source: Source, encoding: str | None = None) -> Iterator[bytes]:
    """Whole lines in UTF-8, each ending in a plain line feed."""
    with source.open() as stream:
        rest = b""
        while block := rest + (fresh := stream.read(BLOCK_BYTES)):
            rest = b""
            if len(fresh) == BLOCK_BYTES and block.startswith((b"\xff\xfe", b"\xfe\xff")):
                yield _lines(decode(source.read(), source.name).encode())  # UTF-16 can't be cut
                return
            if len(fresh) == BLOCK_BYTES:
                cut = (block.rfind(b"\n") + 1) or (block.rfind(b"\r", 0, -1) + 1)
                block, rest = block[:cut], block[cut:]
            if len(rest) > limits.LINE_BYTES:
                raise _too_long(source.name)
            if not block.isascii():
                text = block.decode(encoding, "replace") if encoding else decode(block, source.name)
                block = text.encode()
            yield _lines(block)


def _lines(block: bytes) -> bytes:
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return block if block.endswith(b"\n") else block + b"\n"


def _too_long(name: str) -> MlrecError:
    return MlrecError(
        f"{name} has a line or a quoted cell of over {limits.LINE_BYTES:,} bytes, which is mlrec's "
        "limit. Is it a table, and is every quote closed?"
    )


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool = True

    def rows(self, text: str, name: str, first: int = 1) -> Iterator[Row]:
        """The rows that are not blank. `first` is the number of the first line."""
        separator = self.separator
        if separator == "::":
            text, separator = text.replace("::", UNIT), UNIT
        csv.field_size_limit(limits.LINE_BYTES)
        reader = csv.reader(
            chain(io.StringIO(text), [END]),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
        )
        line = first
        try:
            for cells in reader:
                if cells and cells[-1].endswith(END):
                    if cells != [END]:
                        raise OpenQuoteError(name, line)
                elif any(map(str.strip, cells)):
                    yield line, cells
                line = first + reader.line_num
        except csv.Error as error:
            raise _too_long(name) from error

    def cut(
        self, block: bytes, name: str, first: int, columns: Sequence[str], types: Types
    ) -> tuple[pl.DataFrame, int]:
        """A block's cells, tidied, and its number of lines. Surplus cells get their own columns.

        `types` is for speed: those columns are parsed at once where a block holds only numbers.
        """
        _check_lines(block, name)
        unusual = block.translate(None, b"0123456789.\n" + self.separator.encode())
        cells = self._regular(block, columns, {} if unusual else types, bare=not unusual)
        if cells is None:
            rows = list(self.rows(block.decode(), name, first))
            return tidy(frame_of(rows, columns, name)), block.count(b"\n")
        return tidy(with_lines(cells, first), strip=bool(unusual)), cells.height

    def _regular(
        self, block: bytes, columns: Sequence[str], types: Types, bare: bool
    ) -> pl.DataFrame | None:
        """The cells if each line is one row of the right width, with no space before a quote."""
        separator, quoted = self.separator, self.quoted and b'"' in block
        if b" " in block and _padded(block, separator.encode(), quoted):
            return None
        schema = {name: types.get(name, pl.String()) for name in columns}
        gaps = []
        if separator == "::" and bare:  # Quicker than a replace: an empty cell between the colons.
            pairs = [((name, kind), (f"{name} gap", pl.String())) for name, kind in schema.items()]
            schema, separator = dict([*chain(*pairs)][:-1]), ":"
            gaps = list(schema)[1::2]
        elif separator == "::":
            block, separator = block.replace(b"::", UNIT.encode()), UNIT
        if len(schema) > 20 and block.count(b"\n") * len(schema) > len(block):
            return None  # Mostly empty lines, which Polars would pad to the full width.
        try:
            cells = pl.read_csv(
                block,
                has_header=False,
                separator=separator,
                quote_char='"' if quoted else None,
                schema=schema,
            )
        except pl.exceptions.PolarsError:
            return None
        if any(cells[gap].count() for gap in gaps):
            return None
        return None if quoted and cells.height != block.count(b"\n") else cells.drop(gaps)


def _padded(block: bytes, separator: bytes, quoted: bool) -> bool:
    """Whether a cell starts with spaces that Polars would misread."""
    if separator == b" ":
        return block.startswith(b" ") or b"\n " in block or b"  " in block
    before_quote = rb'(?m)(?:^|%s) +"' % re.escape(separator)
    return quoted and b' "' in block and re.search(before_quote, block) is not None


def frame_of(rows: Sequence[Row], columns: Sequence[str], name: str) -> pl.DataFrame:
    """Rows as a frame of text, with at least these columns."""
    width = max((len(cells) for _, cells in rows), default=0)
    check_width(width, name)
    names = [*columns, *numbered(width)[len(columns) :]]
    cells = zip(names, zip_longest(*(cells for _, cells in rows)), strict=False)
    frame = pl.DataFrame(
        [
            *(pl.Series(column, values, pl.String) for column, values in cells),
            pl.Series(LINE, [line for line, _ in rows], pl.Int64),
        ]
    )
    absent = (pl.lit(None, pl.String).alias(column) for column in names[width:])
    return frame.with_columns(absent).select(*names, LINE)


def check_width(width: int, name: str) -> None:
    if width > limits.COLUMNS:
        raise MlrecError(f"{name} has over {limits.COLUMNS:,} columns, which is mlrec's limit.")


def _check_lines(block: bytes, name: str) -> None:
    """Hop from line end to line end, as far each time as one line may reach."""
    start = 0
    while start < len(block):
        if not (start := block.rfind(b"\n", start, start + limits.LINE_BYTES + 1) + 1):
            raise _too_long(name)
