"""The table of models. Each is imported only when it is asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from mlrec.errors import UsageError

if TYPE_CHECKING:
    from mlrec.models.protocol import Model

MODELS = {
    "bias": "mlrec.models.bias:Bias",
    "boosted": "mlrec.models.boosted:Boosted",
    "like-minded": "mlrec.models.like_minded:LikeMinded",
    "popular": "mlrec.models.popular:Popular",
    "knn": "mlrec.models.knn:Knn",
    "factors": "mlrec.models.factors:Factors",
    "taste": "mlrec.models.taste:Taste",
}


def model_class(name: str) -> "type[Model[Any]]":
    if name not in MODELS:
        raise UsageError(f"There is no model '{name}'. Choose from {', '.join(MODELS)}.")
    found: type[Model[Any]] = resolve_name(MODELS[name])
    return found
