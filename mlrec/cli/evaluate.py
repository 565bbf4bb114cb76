"""`mlrec evaluate`."""

from typing import TYPE_CHECKING

import click

from mlrec.cli.options import in_workspace, list_length
from mlrec.models import MODELS

if TYPE_CHECKING:
    import polars as pl

    from mlrec.cli.run import Run

MOST_SIDE_BY_SIDE = 3  # models, as columns of a terminal


@click.command("evaluate")
@click.option(
    "-m",
    "--model",
    "models",
    type=click.Choice(list(MODELS), case_sensitive=False),
    multiple=True,
    help="Repeat it to compare models. Default: bias, or like-minded with --ranking.",
)
@click.option("--on", type=click.Choice(["holdout", "dev"]), help="Default: holdout.")
@click.option("--ladder", is_flag=True, help="The bias model built up term by term, on dev.")
@click.option("--ranking", is_flag=True, help="Judge top-N lists, beside those of popular.")
@click.option("--given", metavar="10|80%|liked:10", help="What --ranking shows of each user.")
@click.option(
    "-n", default="100", metavar="N|all", callback=list_length, help="List length. Default: 100."
)
@in_workspace(scheduler=True)
def command(
    run: "Run",
    models: tuple[str, ...],
    on: str | None,
    ladder: bool,
    ranking: bool,
    given: str | None,
    n: int | None,
) -> None:
    """Score models on ratings that they have not seen.

    \b
    Examples:
      mlrec evaluate --model bias --model factors
      mlrec evaluate --ranking --model taste --given 10
    """
    if given and not ranking:
        raise click.UsageError("--given goes with --ranking.")
    if ladder:
        if ranking or on == "holdout" or set(models) - {"bias"}:
            raise click.UsageError("--ladder is the bias model's RMSE on dev. Give it alone.")
        _show_ladder(run, run.pipeline.ladder())
    elif ranking:
        models = models or ("like-minded",)
        table = run.pipeline.evaluate_ranking(models, on=on or "holdout", given=given, n=n)
        run.monitor.say(f"{table['users'][0]:,} {table['protocol'][0]}.")
        run.output.show(table, _ranking_view)
    else:
        run.output.show(run.pipeline.evaluate(models or ("bias",), on=on or "holdout"), _stars_view)


def _show_ladder(run: "Run", ladder: "pl.DataFrame") -> None:
    if run.output.on_terminal:
        from mlrec.cli.charts import draw_ladder

        draw_ladder(ladder)
    else:
        run.output.show(ladder)


def _with_margin(table: "pl.DataFrame", name: str, decimals: int) -> list[str | None]:
    """A measure and half the width of its 95% interval, as `0.912 ±0.004`."""
    return [
        None if value is None else f"{value:z.{decimals}f} ±{(high - low) / 2:.{decimals}f}"
        for value, low, high in table.select(name, f"{name}_low", f"{name}_high").rows()
    ]


def _stars_view(table: "pl.DataFrame") -> "pl.DataFrame":
    import polars as pl

    return table.select(
        "model",
        pl.col("rows").alias(f"{table['part'][0]} rows"),
        pl.Series("rmse", _with_margin(table, "rmse", 4)),
        pl.col("mae").round(4),
        "unseen",
        pl.col("inside_interval").round(3).alias("in 80%"),
        pl.Series("difference", _with_margin(table, "difference", 4), pl.String),
    )


def _ranking_view(table: "pl.DataFrame") -> "pl.DataFrame":
    """Within 80 characters: every measure for a few models, or the main ones for more."""
    import polars as pl

    from mlrec.evaluate.lists import HEADLINES
    from mlrec.metrics import LIST_MEASURES

    if table.height > MOST_SIDE_BY_SIDE:
        main = (name for name in HEADLINES if name in LIST_MEASURES)
        columns = (pl.Series(name, _with_margin(table, name, 3), pl.String) for name in main)
        return table.select("model", *columns, pl.col("coverage").round(3))
    rows = [[name, *_with_margin(table, name, 3)] for name in LIST_MEASURES]
    rows.append(["coverage", *(f"{share:.3f}" for share in table["coverage"])])
    rows.append(["ndcg@10 over popular", *_with_margin(table, "difference", 3)])
    return pl.DataFrame(rows, dict.fromkeys(["measure", *table["model"]], pl.String), orient="row")
