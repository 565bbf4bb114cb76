"""Fixtures that every test may use. No test sees the user's cache, workspace or mirror."""

import io
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import settings

from mlrec.cli import main
from mlrec.pipeline import Pipeline

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

GENRES = ("Comedy", "Drama|Romance", "Horror", "Action|Comedy")


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    for name in ("WORKSPACE", "MIRROR", "THREADS", "CHECKSUM", "DB_PASSWORD"):
        monkeypatch.delenv(f"MLREC_{name}", raising=False)
    monkeypatch.setenv("MLREC_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """The folder of MovieLens releases that MLREC_TEST_DATA names."""
    if not (folder := os.environ.get("MLREC_TEST_DATA")):
        pytest.skip("MLREC_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def mlrec():
    """Run the command line in this process, and check its exit status. `.table` is its CSV."""

    def run(*args, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, args)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        if status == 0 and "," in result.stdout.partition("\n")[0] and result.stdout[0].isalpha():
            result.table = pl.read_csv(
                io.BytesIO(result.stdout_bytes), infer_schema_length=None, ignore_errors=True
            )
        return result

    return run


@pytest.fixture(scope="session")
def made_up():
    """120 users in two camps, who rate about 24 of 60 items each, and love their own camp's."""
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((120, 60)) < 0.4)
    stars = 3.2 + np.where(user % 2 == item % 2, 1, -1) + random.normal(0, 0.4, 60)[item]
    stars = (stars + random.normal(0, 0.5, len(user))).round().clip(1, 5)
    times = 10**9 + random.integers(10**8, size=len(user))
    return pl.DataFrame(
        {"user_id": user + 1, "item_id": item + 1, "rating": stars, "timestamp": times}
    )


@pytest.fixture
def workspace_of(tmp_path):
    """Import a table of ratings, and perhaps one of items, and return the pipeline."""

    def build(ratings, items=None, name="data"):
        ratings.write_csv(source := tmp_path / f"{name}-ratings.csv")
        listed = None if items is None else tmp_path / f"{name}-items.csv"
        if listed:
            items.write_csv(listed)
        pipeline = Pipeline(tmp_path / name)
        pipeline.import_data(source, items=listed)
        return pipeline

    return build


@pytest.fixture
def small(made_up, workspace_of):
    """The made-up ratings with titles, years and genres, in ./data."""
    ids = range(1, 61)
    titles = [f"Film {id_} ({1950 + id_})" for id_ in ids]
    genres = [GENRES[id_ % 4] for id_ in ids]
    return workspace_of(made_up, pl.DataFrame({"item_id": ids, "title": titles, "genres": genres}))
