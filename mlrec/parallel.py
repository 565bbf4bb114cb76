"""One ordered map, on this machine or over a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")


class Spread(Protocol):
    """Yields `work(shared, task)` for each task, in order. `work` is a module-level function."""

    def __call__(self, work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]: ...


def in_turn(work: Callable[[S, T], R], shared: S, tasks: Iterable[T]) -> Iterator[R]:
    """Run the tasks here, one after another."""
    return (work(shared, task) for task in tasks)
