"""Getting at bytes: a file, stdin or a member of a zip, compressed or not. Nothing is extracted."""

import bz2
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import polars as pl

from mlrec.errors import MlrecError
from mlrec.sources import limits

ZIP = (b"PK\x03\x04", b"PK\x05\x06")
# What the standard library raises for a cut, altered, encrypted or exotic archive.
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def _zstd(stream: IO[bytes]) -> Any:
    from pyarrow import CompressedInputStream, PythonFile

    return CompressedInputStream(PythonFile(stream, "r"), "zstd")


UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
}


@dataclass(frozen=True)
class Source:
    """Bytes that can be read any number of times, and their name for messages."""

    name: str
    size: int  # as stored, so before any unpacking
    stored: Callable[[], AbstractContextManager[IO[bytes]]]

    @classmethod
    def of(cls, origin: "Origin", name: str | None = None) -> "Source":
        """A path, `-` for stdin, bytes, or a frame, which is then read as a Parquet file is."""
        if isinstance(origin, Source):
            return origin
        if isinstance(origin, pl.DataFrame):
            origin.write_parquet(stream := io.BytesIO(), compression="lz4")
            return cls.of(stream.getvalue(), name or "the table")
        if isinstance(origin, bytes):
            return cls(name or "the input", len(origin), partial(io.BytesIO, origin))
        if origin == "-":
            return _spooled(sys.stdin.buffer, name or "stdin")
        path = Path(origin)
        if path.is_dir():
            raise MlrecError(f"{path} is a folder. Name a file in it.")
        if not path.exists():
            raise MlrecError(f"There is no file {path}.")
        if not path.is_file():
            with path.open("rb") as pipe:
                return _spooled(pipe, name or str(path))
        return cls(name or str(path), path.stat().st_size, lambda: path.open("rb"))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked if it is compressed."""
        with ExitStack() as stack:
            with _undamaged(self.name):
                stream = stored = stack.enter_context(self.stored())
                start = stream.read(10)
                stream.seek(0)
            unpack = next((u for magic, u in UNPACKERS.items() if start.startswith(magic)), None)
            if unpack:
                stream = stack.enter_context(unpack(stream))
            if unpack or isinstance(stream, zipfile.ZipExtFile):
                stream = io.BufferedReader(_Inflating(stream, stored, self))
            yield stream

    def start(self, size: int = 8) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def read(self) -> bytes:
        """The whole content, which must be of a size to hold in memory."""
        with self.open() as stream:
            content = stream.read(limits.WHOLE_BYTES + 1)
        if len(content) > limits.WHOLE_BYTES:
            raise self.too_large()
        return content

    def too_large(self) -> MlrecError:
        return MlrecError(
            f"{self.name} is over the limit of {limits.WHOLE_BYTES // limits.MIB} MiB for a file "
            "that is read whole. Only ratings and pairs in UTF-8 text or Parquet can be larger."
        )

    def members(self) -> dict[str, "Source"] | None:
        """The files in a zip by their paths within it, or None if this is not a zip."""
        with _undamaged(self.name), self.stored() as stream:
            if not stream.read(4).startswith(ZIP):
                return None
            entries = zipfile.ZipFile(stream).infolist()
        if len(entries) > limits.ARCHIVE_MEMBERS:
            raise MlrecError(
                f"{self.name} holds over {limits.ARCHIVE_MEMBERS:,} files, which is mlrec's limit."
            )
        if sum(entry.file_size for entry in entries) > limits.inflated_bytes(self.size):
            raise _bomb(self)
        return {
            entry.filename: Source(
                f"{self.name}/{entry.filename}",
                min(entry.compress_size, self.size),
                partial(self._member, entry.filename),
            )
            for entry in entries
            if not entry.is_dir() and not _hidden(entry.filename)
        }

    @contextmanager
    def _member(self, name: str) -> Iterator[IO[bytes]]:
        with self.stored() as stream, zipfile.ZipFile(stream).open(name) as member:
            yield member


Origin = Source | Path | str | bytes | pl.DataFrame


def decode(content: bytes, name: str) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252, without its byte-order mark."""
    from charset_normalizer import from_bytes

    encodings = ["utf_8", "utf_16", "cp1252"]
    readings = from_bytes(content, cp_isolation=encodings, threshold=10)  # Odd text is text too.
    if not readings:
        raise MlrecError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(max(readings, key=lambda reading: "utf_8" in reading.could_be_from_charset))


class _Inflating(io.RawIOBase):
    """Passes on unpacked bytes up to the limit, and turns damage into a message."""

    def __init__(self, stream: IO[bytes], stored: IO[bytes], source: Source) -> None:
        self._stream, self._stored, self._source = stream, stored, source
        self._passed = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _undamaged(self._source.name):
            content = self._stream.read(min(len(buffer), limits.MIB))
        self._passed += len(content)
        # Against the bytes used so far, so that a large bomb is known as soon as a small one.
        if self._passed > limits.inflated_bytes(min(self._stored.tell(), self._source.size)):
            raise _bomb(self._source)
        buffer[: len(content)] = content
        return len(content)


def _spooled(stream: IO[bytes], name: str) -> Source:
    """A pipe can be read only once, so it is copied to a file that vanishes with the process."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.flush()

    def rewound() -> IO[bytes]:
        reader = open(copy.fileno(), "rb", closefd=False)  # noqa: SIM115
        reader.seek(0)
        return reader

    return Source(name, copy.tell(), rewound)


def _hidden(member: str) -> bool:
    """Whether a member is an archiver's bookkeeping, or points out of the archive as `../x`."""
    parts = PurePosixPath(member.replace("\\", "/")).parts
    return any(part.startswith((".", "/", "__MACOSX")) for part in parts)


def _bomb(source: Source) -> MlrecError:
    return MlrecError(
        f"{source.name} unpacks to over {limits.INFLATION} times its size, which is mlrec's limit. "
        "If you trust it, unpack it yourself."
    )


@contextmanager
def _undamaged(name: str) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise
    except (*DAMAGE, UnicodeDecodeError) as error:
        raise MlrecError(
            f"Cannot unpack {name} ({error}). It may be cut short or damaged: get a fresh copy."
        ) from error
