"""Nearest neighbours. Start reading at `model`, then `similarity`."""

from mlrec.models.knn.model import Knn, KnnParams

__all__ = ["Knn", "KnnParams"]
