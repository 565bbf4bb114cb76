"""`mlrec similar`."""

from typing import TYPE_CHECKING

import click

from mlrec.cli.options import in_workspace, list_length

if TYPE_CHECKING:
    import polars as pl

    from mlrec.cli.run import Run


@click.command("similar")
@click.argument("title", nargs=-1, required=True)
@click.option(
    "-n", default="20", metavar="N|all", callback=list_length, help="List length. Default: 20."
)
@in_workspace()
def command(run: "Run", title: tuple[str, ...], n: int | None) -> None:
    """List the films nearest to one, named by its title or id.

    Films are near if the same people like them. One with few ratings or none goes by its tags,
    genres, directors and year.

    \b
    Example:
      mlrec similar "Alien (1979)" -n 10
    """
    run.output.show(run.pipeline.similar(" ".join(title), n), _view)


def _view(found: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    from mlrec.schema import label

    tagged = found["tags"].count()
    return found.select(
        pl.col("rank").alias("#"),
        label().alias("title"),
        pl.col("similarity").round(2),
        pl.col("genres").str.replace_all("|", ", ", literal=True),
        *[pl.col("tags").alias("tags in common")] * bool(tagged),
        "imdb_url",
    )
