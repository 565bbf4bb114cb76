"""Who competes, and how each is run and timed. A time is that of whole processes."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mlrec.models import MODELS

SCRIPTS = Path(__file__).resolve().parent.parent
MLREC = Path(sys.executable).with_name("mlrec")

# The settings with which `factors` reaches myFM's RMSE soonest.
QUICK_FACTORS = ("rank=31", "sweeps=20")
MYFM_SWEEPS = 200


def run(*command: object) -> float:
    """Run a command to its end, and return the seconds that it took."""
    words, start = [str(word) for word in command], time.perf_counter()
    done = subprocess.run(words, cwd=SCRIPTS, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start


@dataclass(frozen=True)
class Answer:
    """What a contender predicted or recommended, and what it took."""

    table: pl.DataFrame
    seconds: float  # to fit and to answer
    settings: str


@dataclass(frozen=True)
class Mlrec:
    """A model of mlrec's, through the command line: `fit`, then `predict` or `recommend`."""

    model: str
    settings: tuple[str, ...] = ()

    def answer(self, split: Path, profiles: list[str]) -> list[Answer]:
        """One answer for each profile file or, with none, one for the pairs."""
        self._run(split / "rehearsal", profiles[:1])  # numba compiles once, on first use
        return self._run(split, profiles)

    def _run(self, split: Path, profiles: list[str]) -> list[Answer]:
        common = ["-w", split / "workspace", "--model", self.model]
        settings = [word for each in self.settings for word in ("--set", each)]
        run(MLREC, "import", split / "train.csv", "--force", *common[:2])
        fit = run(MLREC, "fit", "--on", "all", *common, *settings)
        calls = [["recommend", split / f"{profile}.csv", "-n", 100] for profile in profiles]
        answers = []
        for call in calls or [["predict", split / "pairs.csv"]]:
            seconds = run(MLREC, *call, *common, "-o", split / "answer.csv")
            about = f"{' '.join(self.settings) or 'defaults'}; fit {fit:.1f} s"
            answers.append(Answer(pl.read_csv(split / "answer.csv"), fit + seconds, about))
        return answers


@dataclass(frozen=True)
class Peer:
    """Another library's model, run by the Python of the peers' environment."""

    name: str
    package: str
    settings: str = ""

    def answer(self, split: Path, profiles: list[str], python: Path, sweeps: int) -> list[Answer]:
        """As `Mlrec.answer`. Tuning is done once for a split, and is not timed."""
        ask = f"import importlib.metadata as m; print(m.version('{self.package}'))"
        version = subprocess.check_output([python, "-c", ask], text=True).strip()
        out, release = split / "answer.csv", f"{self.package} {version}"
        if not profiles:
            seconds = run(python, "-m", "peerbench.rating_peers", self.name, split, out, sweeps)
            about = f"{release}: {self.settings.format(sweeps=sweeps)}"
            return [Answer(pl.read_csv(out), seconds, about)]
        call = python, "-m", "peerbench.ranking_peers", self.name, split
        tuned = split / f"{self.name}.json"
        if not tuned.exists():
            run(*call)
        answers = []
        for profile in profiles:
            chosen = json.loads(tuned.read_text())[profile]
            about = f"{release}: {' '.join(f'{key}={value}' for key, value in chosen.items())}"
            seconds = run(*call, profile, out)
            answers.append(Answer(pl.read_csv(out), seconds, about))
        return answers


RATING: dict[str, Mlrec | Peer] = {
    "bias": Mlrec("bias"),
    "knn": Mlrec("knn"),
    "factors-quick": Mlrec("factors", QUICK_FACTORS),
    "factors-no-time": Mlrec("factors", ("time=off",)),
    "factors": Mlrec("factors"),
    "boosted": Mlrec("boosted"),
    "surprise-svd": Peer("surprise-svd", "scikit-surprise", "SVD, defaults"),
    "surprise-knn": Peer("surprise-knn", "scikit-surprise", "KNNBaseline, items, Pearson"),
    "cmfrec": Peer("cmfrec", "cmfrec", "rank 50, implicit features"),
    "myfm": Peer("myfm", "myfm", "timeSVD++ flipped, rank 32, {sweeps} sweeps"),
}
RANKING: dict[str, Mlrec | Peer] = {
    **{model: Mlrec(model) for model in MODELS},
    **{name: Peer(name, "irspack") for name in ("ease", "ials", "rp3beta")},
}
