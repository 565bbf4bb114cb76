"""Charts that compare models. A model has one colour and one shape throughout."""

import altair as alt
import polars as pl

from mlrec.report.charts.style import GREY, ROW, Chart, chart_of, guide, lines, series, tip
from mlrec.report.contest import BANDS, Contest

MODEL = tip("model", "Model")
ROWS = tip("rows", "Ratings", ",")


def intervals(contest: Contest) -> Chart:
    """Each model's RMSE, and its 95% interval."""
    rows = contest.table.select("model", "rmse", "rmse_low", "rmse_high").sort("rmse", "model")
    looks = {k: v.legend(None) for k, v in series("model", _names(contest)).items()}
    base = chart_of(rows, ROW * rows.height).encode(
        alt.Y("model:N", title=None, sort=None),
        color=looks["color"],
        tooltip=[
            MODEL,
            tip("rmse", "RMSE", ".4f"),
            tip("rmse_low", "From", ".4f"),
            tip("rmse_high", "To", ".4f"),
        ],
    )
    across = alt.X("rmse_low:Q", title=f"RMSE on {contest.part}").scale(zero=False, padding=10)
    points = base.mark_point(filled=True, opacity=1, size=95).encode(
        x="rmse:Q", shape=looks["shape"]
    )
    return base.mark_rule(strokeWidth=2).encode(across, alt.X2("rmse_high:Q")) + points


def by_count(contest: Contest, table: pl.DataFrame, title: str) -> Chart:
    base = chart_of(table).encode(
        alt.X("band:O", title=title, sort=BANDS).axis(
            labelOverlap=False, labelAngle=-35, minExtent=56
        ),
        alt.Y("rmse:Q", title="RMSE").scale(zero=False, padding=8),
        tooltip=[MODEL, tip("band", title), tip("rmse", "RMSE", ".4f"), ROWS],
    )
    return _by_model(contest, base)


def by_level(contest: Contest) -> Chart:
    """Actual against predicted ratings. A model on the diagonal means what it says."""
    table = contest.by_level
    values = pl.concat([table["predicted"], table["actual"]])
    base = chart_of(table).encode(
        alt.X("predicted:Q", title="Predicted rating").scale(zero=False),
        alt.Y("actual:Q", title="Mean actual rating").scale(zero=False),
        tooltip=[MODEL, tip("predicted", "Predicted", ".2f"), tip("actual", "Actual", ".2f"), ROWS],
    )
    diagonal = chart_of(pl.DataFrame({"at": [values.min(), values.max()]})).mark_line(
        color=GREY, strokeDash=[4, 4], strokeWidth=1
    )
    return diagonal.encode(x="at:Q", y="at:Q") + _by_model(contest, base, 30)


def by_width(contest: Contest, points: str) -> Chart:
    table = contest.by_width
    ends = [min(0.6, *table["inside"].round(2)), 1]
    base = chart_of(table).encode(
        alt.X("width:Q", title=f"Width of the interval, in {points}").scale(zero=False, padding=8),
        alt.Y("inside:Q", title="Ratings inside").scale(domain=ends, zero=False).axis(format="%"),
        tooltip=[MODEL, tip("width", "Width", ".2f"), tip("inside", "Inside", ".1%"), ROWS],
    )
    shown = [name for name in _names(contest) if name in table["model"]]
    return guide(y=0.8) + _by_model(contest, base, values=shown)


def _names(contest: Contest) -> list[str]:
    return contest.table["model"].to_list()


def _by_model(contest: Contest, base: alt.Chart, size: int = 55, **legend: list[str]) -> Chart:
    return lines(base, "model", _names(contest), size, columns=3, **legend)
