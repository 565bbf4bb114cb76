"""How long-running work tells its caller what is going on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Monitor:
    """Hears notes and progress, and shows neither. The command line has a subclass that does."""

    def say(self, note: str) -> None:
        """Take one line for the user."""

    def insist(self, note: str) -> None:
        """Take a line that the user must see even after asking for silence."""
        self.say(note)

    @contextmanager
    def task(
        self, description: str, total: float | None = None
    ) -> Iterator[Callable[[float], None]]:
        """Open a progress bar, and yield the function that advances it."""
        yield lambda amount: None

    def track(self, steps: Iterable[T], description: str, total: int) -> Iterator[T]:
        """Yield the steps, advancing a progress bar after each."""
        with self.task(description, total) as advance:
            for step in steps:
                yield step
                advance(1)
