"""Results, to stdout or to a file, in each format."""

import io
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from mlrec.errors import MlrecError, UsageError
from mlrec.schema import ITEM, USER
from mlrec.workspace import belongs_to_workspace

SUFFIXES = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".txt": "table", ".html": "html"}
LETTERBOXD_BYTES = 1_000_000
FORMULA = r"^('*[=+\-@\t\r])"

Blocks = Iterable[pl.DataFrame]
View = Callable[[pl.DataFrame], pl.DataFrame]


class Output:
    """Where a result goes, and in what format. Both are checked before any work is done."""

    def __init__(self, path: Path | None, format: str | None, formats: Sequence[str]) -> None:
        self.path = path
        if path is None:
            self.format = format or ("table" if sys.stdout.isatty() else "csv")
            if self.format == "parquet" and sys.stdout.isatty():
                raise UsageError("Parquet is not for a terminal. Name a file with -o.")
            return
        self.format = format or SUFFIXES.get(path.suffix.lower(), "" if path.suffix else "csv")
        if formats and self.format not in formats:
            suffixes = ", ".join(suffix for suffix, name in SUFFIXES.items() if name in formats)
            raise UsageError(f"Cannot tell a format from {path}. Use {suffixes}, or give --format.")
        if not path.parent.is_dir():
            raise MlrecError(f"Cannot write {path}: there is no folder {path.parent}.")
        if belongs_to_workspace(path):
            raise UsageError(f"{path} is part of a workspace. Give -o another name.")

    @property
    def on_terminal(self) -> bool:
        return self.path is None and self.format == "table" and sys.stdout.isatty()

    def spare(self, *inputs: str | Path | None) -> None:
        """Refuse to write the result over one of the command's own input files."""
        for source in map(Path, filter(None, inputs)):
            if self.path and self.path.is_file() and source.exists() and self.path.samefile(source):
                raise UsageError(f"{self.path} is an input of this command. Give -o another name.")

    def show(self, result: pl.DataFrame | Blocks, view: View | None = None) -> None:
        """Write a table, or a stream of at least one block. `view` adapts it for reading."""
        blocks = iter([result] if isinstance(result, pl.DataFrame) else result)
        blocks = chain([next(blocks)], blocks)  # A failure should come before any output.
        if self.format != "table":
            with self.stream() as stream:
                WRITERS[self.format](blocks, stream)
            return
        from mlrec.cli.tables import draw

        views = map(view, blocks) if view else blocks
        if self.path is None:
            draw(views, sys.stdout)
        else:
            draw(views, text := io.StringIO())
            self.write_text(text.getvalue())

    def write_text(self, text: str) -> None:
        with self.stream() as stream:
            stream.write(text.encode())

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """Stdout, or a file that takes its name only once it is complete."""
        if self.path is None:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif self.path.exists() and not self.path.is_file():  # a device or a named pipe
            with self.path.open("wb") as stream:
                yield stream
        else:
            target = self.path.resolve()
            partial = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}")
            try:
                with partial.open("wb") as stream:
                    yield stream
                partial.replace(target)
            except OSError as error:
                raise MlrecError(f"Cannot write {self.path}: {error.strerror}.") from error
            finally:
                partial.unlink(missing_ok=True)


def write_csv(blocks: Blocks, stream: IO[bytes]) -> None:
    """Lists are joined, and display text that a spreadsheet would run gets a leading quote."""
    text = pl.selectors.string() - pl.selectors.by_name(USER, ITEM, require_all=False)
    for number, block in enumerate(blocks):
        flat = block.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join("; "))
        safe = flat.with_columns(text.str.replace(FORMULA, "'$1"))
        stream.write(safe.write_csv(include_header=number == 0).encode())


def write_json(blocks: Blocks, stream: IO[bytes]) -> None:
    stream.write(b"[")
    for number, block in enumerate(block for block in blocks if block.height):
        stream.write((b"," if number else b"") + block.write_json()[1:-1].encode())
    stream.write(b"]\n")


def write_parquet(blocks: Blocks, stream: IO[bytes]) -> None:
    from pyarrow.parquet import ParquetWriter

    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    with ParquetWriter(stream, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def letterboxd_list(picks: pl.DataFrame, items: pl.DataFrame) -> str:
    """CSV for Letterboxd's importer, which escapes a quote with a backslash."""
    title = pl.col("title").str.replace(FORMULA, "'$1").str.replace_all(r'(["\\])', r"\$1")
    films = picks.select(ITEM).join(items, on=ITEM, maintain_order="left")
    text = films.select(
        imdbID="imdb_id", tmdbID="tmdb_id", Title='"' + title + '"', Year="year"
    ).write_csv(quote_style="never")
    if len(text.encode()) > LETTERBOXD_BYTES:
        raise MlrecError("Letterboxd takes files of up to 1 MB. Ask for a shorter list with -n.")
    return text


WRITERS = {"csv": write_csv, "json": write_json, "parquet": write_parquet}
