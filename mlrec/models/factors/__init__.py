"""Bayesian matrix factorisation. Start reading at `model`, then `sampler`."""

from mlrec.models.factors.model import Factors
from mlrec.models.factors.params import FactorsParams

__all__ = ["Factors", "FactorsParams"]
