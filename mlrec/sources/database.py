"""Ratings from MySQL, MariaDB, PostgreSQL or SQLite, through ConnectorX."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

import polars as pl

from mlrec.errors import MlrecError, UsageError, require_extra
from mlrec.sources.addresses import public, scrub
from mlrec.sources.reader import BATCH_ROWS, typed_blocks
from mlrec.sources.table import Table

SCHEMES = {"mysql": "mysql", "mariadb": "mysql", "postgresql": "postgresql", "sqlite": "sqlite"}
SCHEMES["postgres"] = "postgresql"


def query_blocks(url: str, query: str | None) -> Iterator[Table]:
    """The result of a query. No error holds the password, or has a cause that does."""
    scheme, _, rest = url.partition("://")
    driver = SCHEMES.get(scheme.lower().partition("+")[0])
    if driver is None:
        raise UsageError(
            f"Cannot import from {scheme}://. Use mysql://, postgresql://, sqlite:// or https://."
        )
    if not query or not re.match(r"(?is)(\s|\(|--[^\n]*\n|/\*.*?\*/)*(select|with)\b", query):
        raise UsageError(
            "A database needs a SELECT, as in --query 'SELECT user, item, rating FROM ratings'."
        )
    require_extra("db", "connectorx")
    import connectorx

    address = f"{driver}://{_sqlite_path(rest) if driver == 'sqlite' else _login(rest)}"
    os.environ.setdefault("RUST_LOG", "off")  # ConnectorX would log each attempt to connect.
    try:
        result = connectorx.read_sql(address, query.strip().rstrip(";"), return_type="arrow")
        rows = pl.DataFrame(result)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        cause = scrub(scrub(str(error), address), url).strip().rstrip(".")
    else:
        return typed_blocks(list(rows.iter_slices(BATCH_ROWS)) or [rows], public(url))
    raise MlrecError(f"Cannot query {public(url)}: {cause}. Check the address and the query.")


def _login(rest: str) -> str:
    """Escape the password, or take it from the environment, where `ps` does not show it."""
    login, at, place = rest.rpartition("@")
    user, _, written = login.partition(":")
    password = unquote(written) or os.environ.get("MLREC_DB_PASSWORD")
    return f"{user}:{quote(password, safe='')}@{place}" if at and password else rest


def _sqlite_path(rest: str) -> str:
    """`sqlite:///x.db` is /x.db to ConnectorX and ./x.db to SQLAlchemy: take whichever exists."""
    for path in (Path(rest), Path(rest.removeprefix("/"))):
        if path.is_file():
            return quote(path.resolve().as_posix())
    raise MlrecError(f"There is no SQLite file {public(f'sqlite://{rest}')}.")
