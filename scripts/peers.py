"""Run mlrec beside other libraries on the same splits of MovieLens, and print Markdown tables.

    python scripts/peers.py ml-1m                                everything
    python scripts/peers.py ml-1m --task random --only knn,surprise-knn
    python scripts/peers.py ml-1m --tables                       only print what has been measured

Tasks: `random` holds out one of ten folds, `time` the last 10% by time, `users` a fifth of the
users, who then reveal ten ratings, 80% or ten favourites, and `u1` is MovieLens 100K's own split.
Everyone sees the training ratings and nothing else. Each result is saved as it comes, and replaces
an earlier one of the same contender. The peers are installed into an environment of their own;
cmfrec needs a C compiler.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from peerbench import protocols
from peerbench.contenders import MLREC, MYFM_SWEEPS, RANKING, RATING, SCRIPTS, Peer, run
from peerbench.protocols import PAIR, PROFILES

TASKS = ("random", "time", "users", "u1")
REHEARSAL_ROWS = 20_000
Result = dict[str, Any]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, everyone = parser.add_argument, list(RATING | RANKING)
    add("data", type=lambda path: Path(path).resolve(), help="a MovieLens folder or zip")
    add("--task", action="append", choices=TASKS, help="repeatable; default: all but u1")
    add("--only", type=lambda names: names.split(","), default=everyone, help=", ".join(everyone))
    add("--fold", type=int, default=0, choices=range(protocols.FOLDS))
    add("--group", type=int, default=0, choices=range(protocols.GROUPS))
    add("--sweeps", type=int, default=MYFM_SWEEPS, help="myFM's; default: %(default)s")
    add("--work", type=lambda path: Path(path).resolve(), default=SCRIPTS.parent / "build/peers")
    add("--python", default=sys.executable, help="the interpreter of the peers' environment")
    add("--tables", action="store_true", help="run nothing")
    given = parser.parse_args()
    if unknown := [name for name in given.only if name not in everyone]:
        parser.error(f"no contender is called '{unknown[0]}'; choose from {', '.join(everyone)}")
    if "u1" in (given.task or []) and not (given.data / "u1.test").exists():
        parser.error(f"the task u1 needs MovieLens 100K's folder; {given.data} has no u1.test")
    return given


def peers_python(given: argparse.Namespace) -> Path:
    """Install the peers unless they are there, and return their interpreter."""
    python, installed = given.work / "env/bin/python", given.work / "env/requirements.txt"
    wanted = SCRIPTS / "peerbench/requirements.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print("Installing the peers", file=sys.stderr)
        run(given.python, "-m", "venv", "--clear", given.work / "env")
        run(python, "-m", "pip", "install", "-r", wanted)
        installed.write_text(wanted.read_text())
    return Path(python)


def make_split(task: str, given: argparse.Namespace) -> tuple[str, protocols.Split]:
    """The split's name, and its training and held-out rows."""
    source = given.work / given.data.stem / "source"
    if not (source / "ratings.parquet").exists():
        run(MLREC, "import", given.data, "-w", source)
    ratings = pl.read_parquet(source / "ratings.parquet")
    if task == "random":
        return f"random-fold-{given.fold}", protocols.random_fold(ratings, given.fold)
    if task == "time":
        return "last-tenth-by-time", protocols.latest_tenth(ratings)
    if task == "users":
        return f"user-group-{given.group}", protocols.user_group(ratings, given.group)
    names = ratings.columns
    test = pl.read_csv(given.data / "u1.test", separator="\t", has_header=False, new_columns=names)
    base, held = (
        ratings.join(test, on=PAIR, how=how, maintain_order="left") for how in ("anti", "semi")
    )
    return "u1", (base, held)


def compete(task: str, given: argparse.Namespace) -> Iterator[Result]:
    """Write a split's files, then run and score each chosen contender."""
    profiles = list(PROFILES) if task == "users" else []
    entered = {n: c for n, c in (RANKING if profiles else RATING).items() if n in given.only}
    title, (train, held) = make_split(task, given)
    shown = {profile: protocols.revealed(held, profile) for profile in profiles}
    split = given.work / given.data.stem / title
    (split / "rehearsal").mkdir(parents=True, exist_ok=True)
    for name, rows in {"train": train, "pairs": held.drop(protocols.RATING), **shown}.items():
        rows.write_csv(split / f"{name}.csv")
        rows.head(REHEARSAL_ROWS if name == "train" else 100).write_csv(
            split / "rehearsal" / f"{name}.csv"
        )
    for name, contender in entered.items():
        print(f"{title}: {name}", file=sys.stderr)
        if isinstance(contender, Peer):
            answers = contender.answer(split, profiles, peers_python(given), given.sweeps)
        else:
            answers, name = contender.answer(split, profiles), f"mlrec {name}"
        for profile, answer in zip(profiles or [""], answers, strict=True):
            yield {
                "table": f"{given.data.stem} {title} {profile}".strip(),
                "model": name,
                **(
                    protocols.score_lists(held, shown[profile], answer.table)
                    if profile
                    else protocols.score_stars(held, answer.table)
                ),
                "seconds": f"{answer.seconds:.1f}",
                "settings": answer.settings,
            }


def markdown(results: list[Result]) -> str:
    """A table for each split, of each contender's latest result, the most accurate first."""
    tables: dict[str, dict[str, Result]] = {}
    for result in results:
        tables.setdefault(result.pop("table"), {})[result["model"]] = result
    lines = []
    for title, latest in sorted(tables.items()):
        measure = PROFILES.get(title.split()[-1], "rmse")
        rows = sorted(latest.values(), key=lambda row: row[measure], reverse=measure != "rmse")
        cells = [[f"{v:.4f}" if isinstance(v, float) else v for v in row.values()] for row in rows]
        table = [list(rows[0]), ["---"] * len(rows[0]), *cells]
        lines += [f"### {title}", "", *(f"| {' | '.join(map(str, row))} |" for row in table), ""]
    return "\n".join(lines)


def main() -> None:
    given = options()
    saved = given.work / given.data.stem / "results.jsonl"
    saved.parent.mkdir(parents=True, exist_ok=True)
    with saved.open("a", buffering=1) as file:
        for task in [] if given.tables else given.task or TASKS[:3]:
            for result in compete(task, given):
                print(json.dumps(result), file=file)
    print(markdown([json.loads(line) for line in saved.read_text().splitlines()]))


if __name__ == "__main__":
    main()
