"""Refusing a job that cannot fit in memory, before it starts."""

from contextlib import suppress
from pathlib import Path

from mlrec.errors import MlrecError

SURELY_THERE = 200e6


def available() -> float:
    """The bytes that are free, within any limit of `ulimit -v`, a container or a job queue."""
    import psutil

    process = psutil.Process()
    room = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (most := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(most - process.memory_info().vms)
    with suppress(OSError, IndexError):
        group = Path(Path("/proc/self/cgroup").read_text().split("0::/")[1].strip())
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # The file is absent, or says "max".
                most = int((Path("/sys/fs/cgroup") / folder / "memory.max").read_text())
                room.append(most - process.memory_info().rss)
    return float(max(0, min(room)))


def require(needed: float, job: str, remedy: str) -> None:
    if needed > SURELY_THERE and needed > (free := available()):
        raise MlrecError(
            f"{job} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. "
            f"{remedy}"
        )
