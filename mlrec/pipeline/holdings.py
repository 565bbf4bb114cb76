"""Opening a workspace's data set, and the side data that belongs to it."""

from mlrec.errors import MlrecError
from mlrec.workspace import DATA, Artifact, DamagedError, Workspace

IMDB, GENOME, TAGS = SIDES = ("side/imdb", "side/genome", "side/tags")


def open_data(workspace: Workspace) -> Artifact:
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


def open_sides(workspace: Workspace, data: Artifact) -> dict[str, Artifact]:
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
