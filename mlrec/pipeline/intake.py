"""Bringing data into a workspace, and reading its catalogue back.

Every command loads this module, so the readers and the downloader are imported only when used.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mlrec.errors import MlrecError, UsageError
from mlrec.monitor import Monitor
from mlrec.schema import Catalogue, Scale
from mlrec.sources import sample
from mlrec.sources.addresses import ADDRESS, public
from mlrec.sources.side import strongest, with_imdb
from mlrec.workspace import DATA, Artifact, DamagedError, Workspace, digest_of

if TYPE_CHECKING:
    from mlrec.sources.bundle import Bundle
    from mlrec.sources.rating_rows import Reading
    from mlrec.sources.table import Table

IMDB, GENOME, TAGS = SIDES = ("side/imdb", "side/genome", "side/tags")


def import_data(
    workspace: Workspace,
    source: str | Path,
    *,
    monitor: Monitor,
    force: bool = False,
    columns: str | None = None,
    items: str | Path | None = None,
    scale: Scale | None = None,
    unrated: str | float | None = None,
    dates: str | None = None,
    query: str | None = None,
    movielens_ids: bool = False,
) -> pl.DataFrame:
    """Import a file, a folder, a zip, a web address or a database, and return a summary."""
    from mlrec.sources.bundle import open_bundle, stem
    from mlrec.sources.columns import Columns
    from mlrec.sources.files import Source
    from mlrec.sources.rating_rows import Reading
    from mlrec.sources.reader import read_blocks
    from mlrec.sources.releases import RELEASES

    reading = Reading(
        Columns.parse(columns), scale, None if unrated is None else str(unrated), dates
    )
    origin = str(source)
    scheme = found[1].lower() if (found := ADDRESS.match(origin)) else None
    name = public(origin) if scheme else "stdin" if origin == "-" else Path(origin).resolve().name
    if origin == items == "-":
        raise UsageError("Only one of the ratings and --items can come from stdin.")
    listed = {} if items is None else {"items": Source.of(items)}

    if scheme not in (None, "http", "https"):
        from mlrec.sources.database import query_blocks

        _make_room(workspace, force)
        blocks = query_blocks(origin, query)
        return _store(workspace, name, blocks, listed, reading, monitor, force, movielens_ids)
    if query:
        raise UsageError("--query is for a database, as in mlrec import sqlite:///ratings.db.")
    if origin == sample.NAME and not Path(origin).exists():
        return download(workspace, origin, monitor=monitor, force=force)
    if origin in RELEASES and not Path(origin).exists():
        raise MlrecError(f"There is no file {origin}. To fetch it, run: mlrec download {origin}")

    def take(bundle: "Bundle") -> pl.DataFrame:
        if "ratings" not in bundle:
            if reading != Reading() or listed or movielens_ids:
                raise UsageError(f"{name} is side data, which takes no options on ratings.")
            return _add_side(workspace, bundle, monitor)
        _make_room(workspace, force)
        blocks = read_blocks(bundle["ratings"], reading.layout)
        parts = bundle | listed
        return _store(workspace, stem(name), blocks, parts, reading, monitor, force, movielens_ids)

    if scheme is None:
        return take(open_bundle(origin))
    from mlrec.sources.download import fetch

    with workspace.scratch() as folder:
        return take(open_bundle(fetch(origin, folder / "download", None, monitor), name))


def download(
    workspace: Workspace,
    name: str,
    *,
    monitor: Monitor,
    mirror: str | None = None,
    checksum: str | None = None,
    force: bool = False,
) -> pl.DataFrame:
    """Fetch a release or side data by name, and import it. `checksum` replaces the known one."""
    from mlrec.sources.releases import RELEASES

    if name == sample.NAME:
        _make_room(workspace, force)
        return _summary(install_sample(workspace))
    if (release := RELEASES.get(name.lower())) is None:
        raise UsageError(f"There is no data set '{name}'. Choose from {', '.join(RELEASES)}.")
    if not release.side:
        _make_room(workspace, force)
    elif not _data(workspace).facts["movielens_ids"] and release.name == "tag-genome":
        from mlrec.sources.side.tags import not_movielens

        raise not_movielens("The Tag Genome")

    from mlrec.sources.bundle import open_bundle
    from mlrec.sources.download import fetch_release

    with fetch_release(release, mirror, checksum, monitor) as paths:
        if not release.side:
            return import_data(workspace, paths[0], monitor=monitor, force=force)
        bundle = {part: file for path in paths for part, file in open_bundle(path).items()}
        return _add_side(workspace, bundle, monitor)


def releases() -> pl.DataFrame:
    """What `download` can fetch."""
    from mlrec.sources.releases import RELEASES

    rows = [(sample.NAME, 0, sample.ABOUT)]
    rows += [(release.name, release.megabytes, release.about) for release in RELEASES.values()]
    return pl.DataFrame(rows, ["name", "megabytes", "about"], orient="row")


def install_sample(workspace: Workspace) -> Artifact:
    return workspace.write(DATA, sample.tables(), facts=sample.FACTS)


def catalogue_of(workspace: Workspace) -> Catalogue:
    """The data set's items, with whatever side data was added to it."""
    data = _data(workspace)
    sides = _sides(workspace, data)
    items = data.scan("items").collect()
    if IMDB in sides:
        items = with_imdb(items, sides[IMDB].scan("films"))
    tags = [part.scan("tags") for part in (data, *sides.values()) if "tags" in part.files]
    return Catalogue(
        name=data.facts["name"],
        items=items,
        scale=Scale(*data.facts["scale"]),
        tags=strongest(tags) if tags else None,
        movielens_ids=data.facts["movielens_ids"],
    )


def content_fingerprint(workspace: Workspace) -> str:
    """Changes whenever the side data in use does."""
    data = workspace.manifest(DATA)
    sides = filter(None, map(workspace.manifest, SIDES))
    current = {"data": data.fingerprint if data else None}
    return digest_of([side.fingerprint for side in sides if side.sources == current])


def _data(workspace: Workspace) -> Artifact:
    try:
        data = workspace.open(DATA)
    except DamagedError as error:
        raise MlrecError(f"{error}. Import the data set again, with --force.") from error
    if data is None:
        raise MlrecError(
            f"{workspace.root} holds no data set to add to. Bring in ratings first, with "
            "mlrec download ml-latest-small or mlrec import sample."
        )
    return data


def _sides(workspace: Workspace, data: Artifact) -> dict[str, Artifact]:
    """The side data that was made for this very data set."""
    found = {}
    for name in SIDES:
        manifest = workspace.manifest(name)
        if manifest and manifest.sources != {"data": data.fingerprint}:
            continue
        try:
            if side := workspace.open(name):
                found[name] = side
        except DamagedError as error:
            raise MlrecError(f"{error}. Import it again, or delete that folder.") from error
    return found


def _make_room(workspace: Workspace, force: bool) -> None:
    if workspace.exists() and not force:
        raise MlrecError(
            f"{workspace.root} already holds a data set. Give --force to replace it, "
            "or name another workspace with -w."
        )


def _store(
    workspace: Workspace,
    name: str,
    blocks: Iterable["Table"],
    beside: "Bundle",
    reading: "Reading",
    monitor: Monitor,
    force: bool,
    movielens_ids: bool,
) -> pl.DataFrame:
    from mlrec.sources.dataset import assemble

    with workspace.scratch() as folder:
        data = assemble(name, blocks, beside, reading, folder, monitor, movielens_ids)
        _make_room(workspace, force)  # Another process may have been quicker.
        with monitor.task("Writing"):
            written = workspace.write(DATA, data.tables, facts=data.facts)
    for note in data.notes:
        monitor.say(note)
    for side in SIDES:
        manifest = workspace.manifest(side)
        if manifest and manifest.sources != {"data": written.fingerprint}:
            monitor.say(f"{side} was made for other ratings. Import it again to use it.")
    return _summary(written)


def _summary(data: Artifact) -> pl.DataFrame:
    facts = data.facts
    counts = data.scan("items").select("count").collect().to_series()
    row = {
        "name": facts["name"],
        "ratings": facts["rows"],
        "users": facts["users"],
        "items": len(counts),
        "rated_items": (counts > 0).sum(),
        "scale": "{:g}..{:g}".format(*facts["scale"]),
        "times": facts["timed"],
        "tags": "tags" in data.files,
    }
    return pl.DataFrame([row])


def _add_side(workspace: Workspace, bundle: "Bundle", monitor: Monitor) -> pl.DataFrame:
    """Read every kind of side data in a bundle, and only then write any."""
    from mlrec.sources.side.bundle import read_sides

    with workspace.steady():
        data = _data(workspace)
        items, sources = data.scan("items").collect(), {"data": data.fingerprint}
        before = None
        with suppress(DamagedError):
            if (earlier := workspace.open(IMDB)) and earlier.sources == sources:
                before = earlier.scan("films").collect()
        with monitor.task("Reading side data"):
            sides = read_sides(bundle, items, data.facts["movielens_ids"], before)
        rows: list[dict[str, Any]] = []
        for name, side in sides.items():
            if side.items:
                workspace.write(f"side/{name}", {side.table: side.rows}, sources=sources)
            else:
                monitor.insist(f"Added nothing: the {name} files know none of these items.")
            rows.append({"added": name, "items": side.items, "of": len(items), "with": side.about})
    return pl.DataFrame(rows)
