"""`mlrec tune`."""

from typing import TYPE_CHECKING, Any

import click

from mlrec.cli.options import assignments, given, in_workspace, model_option, set_option

if TYPE_CHECKING:
    import polars as pl

    from mlrec.cli.run import Run

SHOWN = 5  # rows, on a terminal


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
    trials = run.pipeline.tune(model, ranges, **options)
    if not run.output.on_terminal:
        run.output.show(trials)
        return
    from mlrec.cli.charts import draw_tuning

    draw_tuning(trials)
    run.output.show(_best_rows(trials))
    if trials.height > SHOWN:
        run.monitor.say(f"These are the best of {trials.height:,} rows. Use -o FILE for all.")


def _best_rows(trials: "pl.DataFrame") -> "pl.DataFrame":
    from mlrec.report.surface import metric_of
    from mlrec.tune import LOSSES

    metric = metric_of(trials)
    order = trials[metric].fill_nan(None).round(10)
    return trials.sort(
        "best", order, descending=[True, metric not in LOSSES], nulls_last=True, maintain_order=True
    ).head(SHOWN)
