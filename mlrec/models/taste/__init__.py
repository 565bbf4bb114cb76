"""The flagship recommender. Start reading at `network`, then `learn` and `model`."""

from mlrec.models.taste.model import Taste
from mlrec.models.taste.params import TasteParams

__all__ = ["Taste", "TasteParams"]
