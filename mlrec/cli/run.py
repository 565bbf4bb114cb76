"""What a command is handed: its pipeline, its notes and its output."""

from contextlib import ExitStack
from functools import cached_property

from mlrec.cli.output import Output
from mlrec.cli.terminal import Terminal
from mlrec.pipeline import Pipeline


class Run(ExitStack):
    def __init__(
        self, output: Output, workspace: str | None, quiet: bool, scheduler: str | None
    ) -> None:
        super().__init__()
        self.output = output
        self.monitor = Terminal(quiet)
        self._workspace = workspace
        self._scheduler = scheduler

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.enter_context(
            Pipeline(self._workspace, monitor=self.monitor, scheduler=self._scheduler)
        )
