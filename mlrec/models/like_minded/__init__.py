"""Like-minded users. `model` is the method, in Polars; `crowd` does its sums for a batch."""

from mlrec.models.like_minded.model import PROFILE, LikeMinded, LikeMindedParams

__all__ = ["PROFILE", "LikeMinded", "LikeMindedParams"]
