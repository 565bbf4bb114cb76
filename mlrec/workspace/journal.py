"""All-or-nothing changes to a workspace.

New files are built in a staging folder. One rename turns that folder into the journal, and from
then on the change is certain: whoever next holds the lock finishes moving the files into place.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from mlrec.errors import MlrecError
from mlrec.workspace.artifact import MANIFEST, NAME, is_ours, listed_tables, table_path

PRIVATE = ".mlrec"
PLAN = "plan.json"


def journal_of(root: Path) -> Path:
    return root / PRIVATE / "journal"


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """Hold the workspace's lock, having finished any change that a dead process left half done."""
    from filelock import FileLock

    (root / PRIVATE).mkdir(parents=True, exist_ok=True)
    with FileLock(root / PRIVATE / "lock"):
        _finish(root)
        yield


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A private folder, removed afterwards. Those whose owners have died are swept away first."""
    from filelock import FileLock, Timeout

    stage = root / PRIVATE / f"stage-{uuid.uuid4().hex}"
    claim = FileLock(stage.with_suffix(".lock"))
    with locked(root):
        for other in (root / PRIVATE).glob("stage-*.lock"):
            with suppress(Timeout):
                with FileLock(other, timeout=0):
                    shutil.rmtree(other.with_suffix(""), ignore_errors=True)
                other.unlink(missing_ok=True)
        claim.acquire()
    try:
        stage.mkdir()
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        claim.release()
        stage.with_suffix(".lock").unlink(missing_ok=True)


def refuse_foreign(folder: Path, tables: Sequence[str]) -> None:
    """Stop if writing these tables would replace something that mlrec did not write."""
    listed_tables(folder)  # A manifest of a newer format raises.
    for path in (table_path(folder, table) for table in tables):
        if os.path.lexists(path) and not is_ours(path):
            raise MlrecError(
                f"{path} was not written by mlrec, which will not replace it. "
                "Move it away, or choose another workspace with -w."
            )


def commit(root: Path, stage: Path, name: str, retire: Sequence[str]) -> None:
    """Make the staged files the artifact `name`, and remove those in `retire`. Needs the lock."""
    tables = listed_tables(stage)
    refuse_foreign(root / name, tables)
    (root / name).mkdir(parents=True, exist_ok=True)
    plan = {"name": name, "tables": tables, "retire": list(retire)}
    (stage / PLAN).write_text(json.dumps(plan), encoding="utf-8")
    for path in stage.iterdir():
        with path.open("r+b") as stream:
            os.fsync(stream.fileno())
    stage.rename(journal_of(root))
    _finish(root)


def remove(folder: Path) -> None:
    """Delete an artifact, and its folder unless something else is in there."""
    _prune(folder, keep=[])
    (folder / MANIFEST).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _prune(folder: Path, keep: Sequence[str]) -> None:
    for table in listed_tables(folder):
        if table not in keep and is_ours(path := table_path(folder, table)):
            path.unlink()


def _finish(root: Path) -> None:
    """Carry out the journal. Every step can be repeated, and the manifest moves last."""
    journal = journal_of(root)
    if (journal / MANIFEST).exists():
        plan = json.loads((journal / PLAN).read_bytes())
        folder = _inside(root, plan["name"])
        for retired in plan["retire"]:
            remove(_inside(root, retired))
        _prune(folder, keep=plan["tables"])
        for path in journal.glob("*.parquet"):
            refuse_foreign(folder, [path.stem])
            path.replace(folder / path.name)
        (journal / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(journal, ignore_errors=True)


def _inside(root: Path, name: str) -> Path:
    """A journal may come with someone else's workspace, so its names are not taken on trust."""
    if name and not all(map(NAME.fullmatch, name.split("/"))):
        raise MlrecError(f"{journal_of(root)} names a place outside the workspace. Delete it.")
    return root / name
