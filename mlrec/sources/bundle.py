"""What a folder, a zip or a lone file holds, going by the names that publishers use."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from mlrec.errors import MlrecError
from mlrec.sources.files import Source
from mlrec.sources.releases import IMDB_PARTS

# A file's name, less its suffixes, and the part that it plays.
PARTS = {
    **{name: name for name in ("ratings", "items", "links", "tags", *IMDB_PARTS)},
    "u.data": "ratings",
    "u.item": "items",
    "movies": "items",
    "books": "items",
    "genome-scores": "genome",
    "tag_relevance": "genome",
    "genome-tags": "genome-tags",
}
SIDE_PARTS = {"tags", "genome", "genome-tags", *IMDB_PARTS}
SUFFIXES = re.compile(r"(\.(csv|tsv|dat|txt|parquet|xlsx))?(\.(gz|bz2|xz|zst|zip))?$")

Bundle = dict[str, Source]  # by part


def stem(name: str) -> str:
    return SUFFIXES.sub("", PurePosixPath(name.replace("\\", "/")).name.lower(), count=1)


def open_bundle(origin: str | Path, name: str | None = None) -> Bundle:
    """The parts found there. A file that is nothing else is taken for ratings."""
    path = Path(origin)
    if origin != "-" and path.is_dir():
        return _in_folder(path, "*") or _in_folder(path, "*/*") or _refuse(str(path))
    source = Source.of(origin, name)
    if bundle := _nearest(source.members() or {}, source.name):
        return bundle
    part = PARTS.get(stem(source.name))
    if part in ("genome", "genome-tags"):  # The scores and their tags' names need each other.
        beside = _in_folder(path.parent, "*")
        return {p: beside[p] for p in ("genome", "genome-tags") if p in beside} | {part: source}
    return {part if part in SIDE_PARTS else "ratings": source}


def _in_folder(folder: Path, pattern: str) -> Bundle:
    paths = (path for path in folder.glob(pattern) if stem(path.name) in PARTS and path.is_file())
    return _nearest({path.as_posix(): Source.of(path) for path in paths}, str(folder))


def _nearest(files: Mapping[str, Source], name: str) -> Bundle:
    """The parts in the one topmost folder that has any to import."""
    folders: dict[PurePosixPath, Bundle] = defaultdict(dict)
    for path in sorted(files, key=lambda path: (len(path), path)):
        if part := PARTS.get(stem(path)):
            bundle = folders[PurePosixPath(path).parent]
            if part == "ratings" and part in bundle:
                raise MlrecError(
                    f"{name} holds both {bundle[part].name} and {files[path].name}. "
                    "Name one, with --items for its titles."
                )
            bundle.setdefault(part, files[path])
    useful = [f for f, bundle in folders.items() if bundle.keys() & {"ratings", *SIDE_PARTS}]
    top = [f for f in useful if len(f.parts) == min(len(other.parts) for other in useful)]
    if len(top) > 1:
        names = ", ".join(sorted(folder.name for folder in top)[:5])
        raise MlrecError(f"{name} holds several data sets: {names}. Name one.")
    bundle = folders[top[0]] if top else {}
    if "genome" in bundle and "genome-tags" not in bundle and "tags" in bundle:
        bundle["genome-tags"] = bundle.pop("tags")  # The 2014 genome's tags.dat names its tags.
    return bundle


def _refuse(name: str) -> Bundle:
    raise MlrecError(
        f"{name} holds no ratings.csv, ratings.dat or u.data, and no side data. "
        "Name the file of ratings itself."
    )
