"""The one reader of tables, for data sets, profiles and pairs.

It takes delimited text, Parquet or a spreadsheet, packed or not, and goes by content, not by name.
"""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

import polars as pl

from mlrec.errors import MlrecError
from mlrec.sources import limits
from mlrec.sources.delimited import (
    UNIT,
    Dialect,
    OpenQuoteError,
    Row,
    Types,
    check_width,
    frame_of,
    text_blocks,
)
from mlrec.sources.files import ZIP, Origin, Source, decode
from mlrec.sources.table import LINE, Table, key, names_of, numbered, tidy, with_lines

SEPARATORS = ("::", "\t", ";", ",", "|", " ")  # of two that fit equally well, the first wins
HEAD_ROWS = 50  # how far down a header may stand
BATCH_ROWS = 1 << 19
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
# Excel's note of the separator, and the fence round a table that was copied from Markdown.
WRAPPING = re.compile(rb"(?:sep=.|```\w*) *\n")


@dataclass(frozen=True)
class Layout:
    """What a caller knows about a file. The reader works out the rest."""

    # Given a row's cells as keys (`User ID` is `userid`). Rows above the header are dropped.
    is_header: Callable[[list[str]], bool] = lambda keys: False
    separators: Sequence[str] = SEPARATORS
    quoted: bool = True
    encoding: str | None = None
    ragged: bool = False  # whether cells past the header's last column are kept, or an error
    # For speed alone: given the header, the columns that are expected to be numbers.
    types: Callable[[Table], Types] = lambda table: {}


def read_table(origin: Origin, layout: Layout) -> Table:
    """A whole table of modest size."""
    source = Source.of(origin)
    blocks, cells = [], 0
    for block in read_blocks(source, layout):
        blocks.append(block)
        cells += block.rows.height * block.rows.width
        if cells > limits.WHOLE_BYTES // 4:
            raise source.too_large()
    rows = pl.concat([block.rows for block in blocks], how="diagonal_relaxed")
    return replace(blocks[0], rows=rows)


def read_text(origin: Origin) -> str:
    source = Source.of(origin)
    return decode(source.read(), source.name)


def read_blocks(origin: Origin, layout: Layout) -> Iterator[Table]:
    """A table of any size, as at least one block of rows."""
    source = Source.of(origin)
    members = source.members()
    start = source.start()
    if start.startswith(OLD_EXCEL) or {"xl/workbook.xml", "content.xml"} & set(members or ()):
        return iter([_sheet(source, layout)])
    if members is not None:
        return read_blocks(_only_table(source, members), layout)
    return _parquet(source) if start.startswith(b"PAR1") else _delimited(source, layout)


def typed_blocks(frames: Iterable[pl.DataFrame], name: str) -> Iterator[Table]:
    """Frames whose columns have names and types already, as those of a database do."""
    first = 1
    for frame in frames:
        rows = frame.rename(dict(zip(frame.columns, names_of(frame.columns), strict=True)))
        yield Table(name, tidy(with_lines(rows, first)), frame.columns, "row")
        first += frame.height


def _only_table(archive: Source, members: dict[str, Source]) -> Source:
    tables = [m for name, m in members.items() if not re.search("(?i)readme|licen[cs]e", name)]
    if len(tables) != 1:
        raise MlrecError(f"{archive.name} holds {len(tables)} files. Unpack it, and name one.")
    if tables[0].start().startswith(ZIP):
        raise MlrecError(f"{archive.name} holds a spreadsheet or another zip. Unpack it first.")
    return tables[0]


def _parquet(source: Source) -> Iterator[Table]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with source.open() as stream:
            file = ParquetFile(stream if stream.seekable() else io.BytesIO(source.read()))
            check_width(len(file.schema_arrow), source.name)
            empty = [] if file.metadata.num_rows else [file.schema_arrow.empty_table()]
            batches = chain(empty, file.iter_batches(BATCH_ROWS))
            yield from typed_blocks(map(pl.DataFrame, batches), source.name)
    except (pyarrow.ArrowException, OSError, pl.exceptions.PolarsError) as error:
        raise MlrecError(f"{source.name} is not a sound Parquet file: {error}") from error


def _sheet(source: Source, layout: Layout) -> Table:
    """The first sheet with a header, else the first with anything on it."""
    import fastexcel

    sheets: list[list[Row]] = []
    try:
        book = fastexcel.read_excel(source.read())
        for name in book.sheet_names:
            cells = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            rows = enumerate(cells.fill_null("").iter_rows(), 1)
            sheets.append([(line, list(row)) for line, row in rows if any(map(str.strip, row))])
    except fastexcel.FastExcelError as error:
        raise MlrecError(f"{source.name} is not a sound spreadsheet. Save it again.") from error
    for sheet in sheets:
        if found := _header(sheet, layout):
            line, header = found
            below = frame_of([row for row in sheet if row[0] > line], names_of(header), source.name)
            return Table(source.name, tidy(below), header, "row")
    frame = tidy(frame_of(next(filter(None, sheets), []), [], source.name))
    used = [column.name for column in frame.drop(LINE) if column.count()]
    renamed = dict(zip(used, numbered(len(used)), strict=True))
    return Table(source.name, frame.select(*used, LINE).rename(renamed), None, "row")


def _header(rows: Sequence[Row], layout: Layout) -> Row | None:
    head = rows[:HEAD_ROWS]
    return next((row for row in head if layout.is_header([key(cell) for cell in row[1]])), None)


def _delimited(source: Source, layout: Layout) -> Iterator[Table]:
    blocks = map(_unwrapped, text_blocks(source, layout.encoding))
    start = next(blocks, b"")
    dialect, header, first, width = _survey(start, source.name, layout)
    check_width(width, source.name)
    columns = names_of(header) if header else numbered(width)
    shape = Table(source.name, frame_of([], columns, source.name), header)
    types = layout.types(shape)
    held = b""
    for block in chain([start.split(b"\n", first - 1)[-1]], blocks):
        block, held = held + block, b""
        try:
            rows, lines = dialect.cut(block, source.name, first, columns, types)
        except OpenQuoteError as error:  # The cell may go on in the next block.
            held = block.split(b"\n", error.line - first)[-1]
            block = block[: -len(held)]
            rows, lines = dialect.cut(block, source.name, first, columns, types)
        table = replace(shape, rows=rows)
        if not layout.ragged:
            for extra in table.columns[width:]:
                problem = f"is past the {width} columns expected. Quote any text that has a "
                table.refuse(rows[extra].is_not_null(), extra, f"{problem}{dialect.separator!r}.")
            table = replace(shape, rows=rows.select(*columns, LINE))
        yield table
        first += lines
    if held:
        raise OpenQuoteError(source.name, first)


def _unwrapped(block: bytes) -> bytes:
    if found := WRAPPING.match(block):
        block = block[found.end() - 1 :]
    return block[:-4] if block.endswith(b"\n```\n") else block


def _survey(start: bytes, name: str, layout: Layout) -> tuple[Dialect, list[str] | None, int, int]:
    """From a file's start: its dialect, its header, the line after that, and its width."""
    text = start[: 2 * limits.LINE_BYTES].lstrip(b"\n")
    top = 1 + min(len(start), 2 * limits.LINE_BYTES) - len(text)
    head = b"\n".join(text.split(b"\n", 4 * HEAD_ROWS)[: 4 * HEAD_ROWS]).decode(errors="ignore")
    if head.count("\0") > len(head) / 10 and "\n" in head:
        raise MlrecError(f"{name} is not a table in text, Parquet or a spreadsheet.")
    trials: dict[Dialect, list[Row]] = {}
    for separator in (*layout.separators, UNIT):
        dialect = Dialect(separator, layout.quoted and separator != "::")
        trials[dialect] = []
        with suppress(OpenQuoteError):
            trials[dialect].extend(islice(dialect.rows(head + "\n", name, top), HEAD_ROWS))

    headed = [(dialect, row) for dialect, rows in trials.items() if (row := _header(rows, layout))]
    if headed:
        # Spaces also cut a title above the header into words, which may look like names.
        dialect, (line, header) = max(
            headed, key=lambda found: (len(found[1][1]) > 1, found[0].separator != " ")
        )
        if len(header) == 1:
            dialect = Dialect(UNIT, layout.quoted)
        return dialect, header, line + 1 + "".join(header).count("\n"), len(header)

    def fit(dialect: Dialect) -> tuple[float, int]:
        """The share of rows that have the commonest width above one, and that width."""
        widths = Counter(len(cells) for _, cells in trials[dialect] if len(cells) > 1)
        width, rows = widths.most_common(1)[0] if widths else (1, 0)
        return rows / max(1, len(trials[dialect])), width

    dialect = max(trials, key=lambda d: fit(d)[0] * (0.5 if d.separator == " " else 1))
    share, width = fit(dialect)
    return dialect if share else Dialect(UNIT, layout.quoted), None, 1, width
