"""The Python interface: one method for each command, returning the table that the command prints.

A method runs any earlier stage that is missing or stale, and tells its monitor so.
"""

from mlrec.pipeline import evaluation, explore, fitting, serving, status, tuning
from mlrec.pipeline.data import Data
from mlrec.recommend import Filters
from mlrec.schema import Scale

__all__ = ["Filters", "Pipeline", "Scale"]


class Pipeline(Data):
    """The stages of one workspace. `Data` has the first ones: import, download and split."""

    tune = tuning.tune
    fit = fitting.fit
    model = fitting.model
    evaluate = evaluation.evaluate
    evaluate_ranking = evaluation.evaluate_ranking
    ladder = evaluation.ladder
    predict = serving.predict
    listing = serving.listing
    recommend = serving.recommend
    match = serving.match
    search = serving.search
    similar = explore.similar
    cluster = explore.cluster
    info = status.info
