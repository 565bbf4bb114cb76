"""Fetching files into the user's cache. Only a whole file with the right checksum is kept."""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pooch
import requests

from mlrec.errors import MlrecError, UsageError
from mlrec.monitor import Monitor
from mlrec.sources import limits
from mlrec.sources.addresses import public, scrub
from mlrec.sources.releases import PUBLISHED, Release
from mlrec.workspace import UnwritableError, digest_of, user_cache

RETRIES = 2
FRESH_SECONDS = 86_400  # how long a file with no checksum is reused: IMDb's change daily
OPTIONAL = "name.basics.tsv.gz"
WAYS_OUT = "Try again, give --mirror URL, or get the file yourself and run mlrec import on it."


class NotFoundError(MlrecError):
    """The server has no such file."""


@contextmanager
def fetch_release(
    release: Release, mirror: str | None, checksum: str | None, monitor: Monitor
) -> Iterator[list[Path]]:
    """A release's files. A mirror holds them side by side, and meets the same checksums.

    Files that have no checksum prove themselves by being read: if that fails, they are dropped.
    """
    home = (mirror or os.environ.get("MLREC_MIRROR") or release.home).rstrip("/")
    checksum = checksum or (None if release.side else os.environ.get("MLREC_CHECKSUM"))
    if not re.match("https?://", home):
        raise UsageError("A mirror's address starts with http:// or https://. Import a local copy.")
    if checksum and (release.parts or not re.fullmatch(r"(?i)(md5|sha256):[0-9a-f]+", checksum)):
        raise UsageError("--checksum is for one archive, and reads sha256:HEX or md5:HEX.")
    paths = []
    for name in release.files:
        url, expected = f"{home}/{name}", checksum or release.checksum
        if expected == PUBLISHED:
            expected = _published(url, monitor)
        # A file's folder says what it was checked against, so no copy can pass for another.
        folder = user_cache() / "downloads" / digest_of(expected or public(url))
        with suppress(FileNotFoundError):
            if not expected and time.time() - (folder / name).stat().st_mtime > FRESH_SECONDS:
                (folder / name).unlink()
        try:
            paths.append(fetch(url, folder / name, expected, monitor))
        except NotFoundError:
            if name != OPTIONAL:
                raise
    try:
        yield paths
    except MlrecError as error:
        if not (checksum or release.checksum or isinstance(error, UnwritableError)):
            for path in paths:
                path.unlink(missing_ok=True)
        raise


def fetch(url: str, path: Path, checksum: str | None, monitor: Monitor) -> Path:
    """Download to `path`, unless a sound copy is there."""
    pooch.get_logger().setLevel(logging.ERROR)
    store = pooch.Pooch(path.parent, "", {path.name: checksum}, {path.name: url}, RETRIES)

    def download(url: str, target: str, store: object) -> None:
        monitor.say(f"Downloading {public(url)}")
        with _Bar(monitor, path.name) as bar:
            try:
                pooch.HTTPDownloader(bar, chunk_size=limits.MIB // 4)(url, target, store)
            except requests.HTTPError as error:
                if error.response is not None and error.response.status_code in (403, 404):
                    answer = f"the server answers {error.response.status_code}"
                    raise NotFoundError(_failure(url, answer)) from None
                raise

    try:
        return Path(store.fetch(path.name, downloader=download))
    except requests.RequestException as error:
        raise MlrecError(_failure(url, _cause(error, url))) from None
    except ValueError:
        cause = f"it is cut short or altered, as its checksum is not {checksum}"
        raise MlrecError(_failure(url, cause)) from None


def _published(url: str, monitor: Monitor) -> str:
    """The MD5 that stands beside a file, as `MD5 (x.zip) = HEX` or `HEX  x.zip`."""
    path = user_cache() / "downloads" / f"{digest_of(public(url))}.md5"
    try:
        found = re.search(
            rb"\b[0-9a-fA-F]{32}\b", fetch(f"{url}.md5", path, None, monitor).read_bytes()
        )
    finally:
        path.unlink(missing_ok=True)
    if not found:
        raise MlrecError(_failure(url, "its .md5 file holds no checksum"))
    return f"md5:{found[0].decode().lower()}"


def _failure(url: str, cause: str) -> str:
    return f"Cannot download {public(url)}: {cause}. {WAYS_OUT}"


def _cause(error: requests.RequestException, url: str) -> str:
    causes = {
        requests.exceptions.SSLError: "its certificate has lapsed or cannot be trusted",
        requests.exceptions.Timeout: "the server does not answer",
        requests.exceptions.ChunkedEncodingError: "the transfer was cut short",
        requests.exceptions.ConnectionError: "the server cannot be reached",
    }
    known = (text for kind, text in causes.items() if isinstance(error, kind))
    return next(known, scrub(str(error), url))


class _Bar(ExitStack):
    """What pooch expects of a progress bar. It also stops a download that has no end."""

    def __init__(self, monitor: Monitor, name: str) -> None:
        super().__init__()
        self.total = 0
        self._monitor, self._name, self._done = monitor, name, 0
        self._advance: Callable[[float], None] | None = None

    def update(self, size: int) -> None:
        if self._advance is None:
            self._advance = self.enter_context(self._monitor.task(self._name, self.total or None))
        self._advance(size)
        self._done += size
        if max(self._done, self.total) > limits.DOWNLOAD_BYTES:
            most = limits.DOWNLOAD_BYTES // limits.MIB
            raise MlrecError(f"{self._name} is over {most:,} MiB, which is mlrec's limit.")

    def reset(self) -> None:
        self._done = 0
