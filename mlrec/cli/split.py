"""`mlrec split`."""

from typing import TYPE_CHECKING, Any

import click

from mlrec.cli.options import in_workspace

if TYPE_CHECKING:
    from mlrec.cli.run import Run


@click.command("split")
@click.option(
    "--method",
    type=click.Choice(["stratified", "time", "users"]),
    default="stratified",
    show_default=True,
    help="At random within rating groups as R's caret does, by global cut-offs, or whole users.",
)
@click.option("--holdout", default=0.1, show_default=True, help="The share kept for the last test.")
@click.option(
    "--dev", default=0.2, show_default=True, help="The share of the rest kept for tuning."
)
@click.option("--seed", default=1, show_default=True)
@in_workspace()
def command(run: "Run", **settings: Any) -> None:
    """Divide the ratings into train, dev and holdout.

    \b
    Example:
      mlrec split --method time --holdout 0.05
    """
    run.output.show(run.pipeline.split(**settings))
