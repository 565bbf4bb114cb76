"""Run the bias report's procedure on MovieLens 10M, and print its figures beside the report's."""

import argparse
import sys

from mlrec.cli.terminal import Terminal
from mlrec.errors import MlrecError
from mlrec.pipeline import Pipeline

# As published in Collazo Mojica, "A Prediction Model for the MovieLens Data Set" (2022).
REPORTED = {
    "Rows in train and dev": 9_000_055,
    "Rows in holdout": 999_999,
    "Average": 1.0599043,
    "+ item": 0.9437429,
    "+ item over time": 0.9377186,
    "+ user": 0.8625558,
    "+ regularisation": 0.8611948,
    "Best bins": 5,
    "Best lambda": 7,
    "Holdout RMSE": 0.8614466,
}
TARGET = 0.86490


def measure(pipeline: Pipeline, mirror: str | None, checksum: str | None) -> list[float]:
    """The figures of `REPORTED`, in its order."""
    ratings = pipeline.download("ml-10m", mirror=mirror, checksum=checksum, force=True)["ratings"]
    held = pipeline.split().filter(part="holdout")["rows"].item()
    pipeline.tune(stepwise=True)
    best = pipeline.fit().select("bins", "lambda").row(0)
    return [
        ratings.item() - held,
        held,
        *pipeline.ladder()["rmse"],
        *best,
        *pipeline.evaluate()["rmse"],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-w", "--workspace", default="build/reproduce", help="its data is replaced")
    parser.add_argument("--mirror", help="default: MLREC_MIRROR, else GroupLens")
    parser.add_argument("--checksum", help="for an archive that is not the official one")
    given = parser.parse_args()
    try:
        pipeline = Pipeline(given.workspace, monitor=Terminal(quiet=False))
        measured = measure(pipeline, given.mirror, given.checksum)
    except MlrecError as error:
        sys.exit(f"Error: {error}")
    print(f"{'':24}{'this run':>12}{'the report':>12}")
    for (name, theirs), ours in zip(REPORTED.items(), measured, strict=True):
        pattern = ">12.7f" if isinstance(theirs, float) else ">12,.10g"
        note = "" if abs(ours - theirs) < 1e-7 else "  differs"
        print(f"{name:24}{ours:{pattern}}{theirs:{pattern}}{note}")
    verdict = "beats" if measured[-1] < TARGET else "misses"
    print(f"The holdout RMSE {verdict} the target, {TARGET:.5f}.")


if __name__ == "__main__":
    main()
