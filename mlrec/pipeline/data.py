"""The first stages of a workspace: its data set and its split."""

import os
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from mlrec import parallel
from mlrec.errors import MlrecError, TooFewRatingsError, UsageError
from mlrec.models.protocol import Training
from mlrec.monitor import Monitor
from mlrec.pipeline import intake, memory
from mlrec.pipeline.holdings import open_data
from mlrec.schema import Catalogue
from mlrec.splits import Split, sizes
from mlrec.workspace import DATA, Artifact, DamagedError, Workspace, user_cache

SPLIT = "split"
TRAINING_PARTS = ("train", "train+dev", "all")  # from the narrowest to the widest


class Data(ExitStack):
    """Finds the workspace, and hands out its rows. Close it to leave a Dask cluster."""

    def __init__(
        self,
        workspace: str | Path | None = None,
        *,
        monitor: Monitor | None = None,
        scheduler: str | None = None,
    ) -> None:
        """With no `workspace`: MLREC_WORKSPACE, else ./data if that is one, else the sample."""
        super().__init__()
        named = workspace or os.environ.get("MLREC_WORKSPACE")
        self._named = bool(named)
        self._home = Workspace(Path(named or "data").expanduser())
        self._scheduler = scheduler
        self._catalogue: tuple[tuple[str, str], Catalogue] | None = None
        self.monitor = monitor or Monitor()

    @property
    def workspace(self) -> Workspace:
        if self._home.exists():
            return self._home
        if self._named:
            raise MlrecError(
                f"{self._home.root} holds no data set. Put one there with mlrec download or "
                "mlrec import, or leave the workspace unnamed to use the bundled sample."
            )
        return self._sample

    @cached_property
    def _sample(self) -> Workspace:
        self.monitor.insist(
            "Using the bundled sample (MovieLens, 100,004 ratings), as ./data holds no data set."
        )
        sample = Workspace(user_cache() / "sample")
        with suppress(DamagedError):
            if sample.open(DATA):
                return sample
        intake.install_sample(sample)
        return sample

    @cached_property
    def spread(self) -> parallel.Spread:
        if self._scheduler is None:
            return parallel.in_turn
        return self.enter_context(parallel.on_cluster(self._scheduler))

    def import_data(self, source: str | Path | pl.DataFrame, **options: Any) -> pl.DataFrame:
        """Bring in a release, anyone's ratings or side data. The options are the command's."""
        return intake.import_data(self._home, source, monitor=self.monitor, **options)

    def download(self, name: str, **options: Any) -> pl.DataFrame:
        """Fetch a public data set, and import it."""
        return intake.download(self._home, name, monitor=self.monitor, **options)

    def dataset(self) -> Artifact:
        return open_data(self.workspace)

    def ratings(self) -> pl.LazyFrame:
        return self.dataset().scan("ratings")

    def catalogue(self) -> Catalogue:
        version = self.dataset().fingerprint, intake.content_fingerprint(self.workspace)
        if self._catalogue is None or self._catalogue[0] != version:
            self._catalogue = version, intake.catalogue_of(self.workspace)
        return self._catalogue[1]

    def sound(self, name: str) -> Artifact | None:
        """An artifact that can be made again, or None if it is missing or damaged."""
        try:
            return self.workspace.open(name)
        except DamagedError as error:
            self.monitor.say(f"{error}, so it will be made again.")
            return None

    def split(
        self, method: str = "stratified", holdout: float = 0.1, dev: float = 0.2, seed: int = 1
    ) -> pl.DataFrame:
        """Divide the ratings, and return the size of each part."""
        how = Split(method, holdout, dev, seed)
        with self.workspace.steady():
            return pl.DataFrame(self._write_split(how).facts["sizes"])

    def current_split(self) -> Artifact:
        """The split, made with the last settings if it is missing or stale."""
        found = self.sound(SPLIT)
        if found and found.sources == {"data": self.dataset().fingerprint}:
            return found
        last = self.workspace.manifest(SPLIT)
        how = Split(**last.params) if last else Split()
        self.monitor.say(f"Running split first: {how}.")
        return self._write_split(how)

    def split_settings(self) -> Split:
        return Split(**self.current_split().params)

    def rows(self, part: str) -> pl.LazyFrame:
        """The ratings of `train`, `dev`, `holdout`, `train+dev` or `all`."""
        if part == "all":
            return self.ratings()
        split = self.current_split()
        return pl.concat([split.scan(each) for each in part.split("+")])

    def training(self, part: str, seed: int = 1) -> Training:
        if part not in TRAINING_PARTS:
            raise UsageError(f"A model trains on {', '.join(TRAINING_PARTS)}, not '{part}'.")
        return Training(self.rows(part), self.catalogue(), seed, self.monitor, self.spread)

    def _write_split(self, how: Split) -> Artifact:
        data = self.dataset()
        memory.require(how.memory(data.facts["rows"]), "This split", "Use --method time or users.")
        with self.monitor.task("Splitting"):
            parts = how.divide(data.scan("ratings"))
            counts = sizes(parts)
            if counts["rows"][0] == 0:
                raise TooFewRatingsError(
                    f"The split {how} leaves nothing to train on. Hold out less."
                )
            dropped = data.facts["rows"] - sum(counts["rows"])
            if dropped:
                self.monitor.say(f"Dropped {dropped:,} dev rows whose user or item train lacks.")
            facts = {"sizes": counts.to_dict(as_series=False), "dropped": dropped}
            sources = {"data": data.fingerprint}
            return self.workspace.write(
                SPLIT, parts, params=asdict(how), sources=sources, facts=facts
            )
