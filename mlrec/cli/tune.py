"""`mlrec tune`."""

from typing import TYPE_CHECKING, Any

import click

from mlrec.cli.options import assignments, given, in_workspace, model_option, set_option

if TYPE_CHECKING:
    from mlrec.cli.run import Run


@click.command("tune")
@model_option("bias")
@click.option("--bins", metavar="RANGE", help="For bias, such as 1..25 or 1..4,5:25:5.")
@click.option("--lambdas", metavar="RANGE", help="For bias, such as 6:8:0.25 or 5,10,20.")
@click.option(
    "--grid", metavar="KEY=VALUES", multiple=True, callback=assignments, help="A setting to vary."
)
@set_option("A setting to hold at one value.")
@click.option("--stepwise", is_flag=True, help="The report's search: bins first, then lambda.")
@click.option("--folds", type=int, metavar="K", help="Cross-validate on train and dev together.")
@click.option(
    "--metric",
    metavar="NAME",
    help="rmse, mae, ndcg@10, ndcg@100, recall@20, precision@10 or favourable@10.",
)
@click.option("--given", metavar="10|80%|liked:10", help="What a ranking metric shows of a user.")
@in_workspace(scheduler=True)
def command(
    run: "Run",
    model: str,
    bins: str | None,
    lambdas: str | None,
    grid: dict[str, str],
    settings: dict[str, str],
    **options: Any,
) -> None:
    """Score a grid of settings on dev, and keep the best for fit.

    \b
    Example:
      mlrec tune --bins 1..25 --lambdas 6:8:0.25
    """
    ranges = given(bins=bins, lambda_=lambdas) | grid | {k: [v] for k, v in settings.items()}
    run.output.show(run.pipeline.tune(model, ranges, **options))
