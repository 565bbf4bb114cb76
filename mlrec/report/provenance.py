"""What makes the page again: commands, versions and fingerprints."""

import platform
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from typing import Any

import polars as pl

from mlrec import __version__
from mlrec.models import MODELS
from mlrec.pipeline.data import SPLIT
from mlrec.pipeline.status import CURRENT
from mlrec.report.inventory import Inventory
from mlrec.report.rankings import BASELINE, Ranking
from mlrec.report.surface import spelled

LIBRARIES = ("polars", "numpy", "numba", "scikit-learn", "altair", "vl-convert-python")


def commands(inventory: Inventory, rankings: Sequence[Ranking]) -> list[str]:
    """Every stage that the page draws on, with the settings that it was given."""
    calls = [*_intake(inventory), *_stages(inventory)]
    calls += [_evaluation(ranking.table) for ranking in rankings if ranking.kept]
    return [shlex.join(["mlrec", *map(str, call)]) for call in [*calls, ["report"]]]


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in LIBRARIES}
    return {"mlrec": __version__, "Python": platform.python_version()} | libraries


def fingerprints(inventory: Inventory) -> dict[str, str]:
    """Those of the inputs, as `mlrec info` has them. All else follows from these."""
    found = {"data": inventory.pipeline.dataset().fingerprint}
    for prefix in ("side/", SPLIT):
        found |= {prefix + name: a.fingerprint for name, a in inventory.current(prefix).items()}
    return found


def _intake(inventory: Inventory) -> Iterator[list[Any]]:
    """One import may have brought several kinds of side data."""
    made = [inventory.pipeline.dataset(), *inventory.current("side/").values()]
    return map(list, dict.fromkeys(tuple(each.params["call"]) for each in made))


def _evaluation(table: pl.DataFrame) -> list[Any]:
    """The call that gives a table of rankings, read from the protocol that labels it."""
    found = re.search(r"given (\S+) of.*lists of (\d+)?", table["protocol"][0])
    assert found is not None
    named = [word for name in table["model"] if name != BASELINE for word in ("--model", name)]
    options = _options(on=table["part"][0], given=None if found[1] == "all" else found[1])
    return ["evaluate", "--ranking", *named, *options, "-n", found[2] or "all"]


def _stages(inventory: Inventory) -> Iterator[list[Any]]:
    if inventory.status.get(SPLIT) == CURRENT:
        yield ["split", *_options(**inventory.pipeline.current_split().params)]
    tunings, fits = inventory.current("tuning/"), inventory.current("models/")
    for model in MODELS:
        if model in tunings:
            how = dict(tunings[model].params)
            grid = {name: _range(values) for name, values in how.pop("grid").items()}
            yield ["tune", "--model", model, *_assigned("--grid", grid), *_options(**how)]
        for part in inventory.parts(model):
            recipe = fits[f"{model}/{part}"].params
            settings = _assigned("--set", recipe["settings"])
            yield ["fit", "--model", model, *settings, *_options(on=part, seed=recipe["seed"])]


def _options(**values: object) -> list[object]:
    words: list[object] = []
    for name, value in values.items():
        if value is not None and value is not False:
            words += [f"--{name}"] if value is True else [f"--{name}", value]
    return words


def _assigned(option: str, settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in (option, f"{key}={spelled(value)}")]


def _range(values: Sequence[object]) -> str:
    """A grid's values, with each run of whole numbers as `1..25`."""
    runs: list[list[str]] = []
    for text in map(spelled, values):
        if runs and runs[-1][-1].isdigit() and text == str(int(runs[-1][-1]) + 1):
            runs[-1].append(text)
        else:
            runs.append([text])
    return ",".join(f"{run[0]}..{run[-1]}" if len(run) > 2 else ",".join(run) for run in runs)
