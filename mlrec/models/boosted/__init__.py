"""Boosted trees on top of `factors`. Start reading at `model`, then `examples`."""

from mlrec.models.boosted.model import Boosted, BoostedParams

__all__ = ["Boosted", "BoostedParams"]
