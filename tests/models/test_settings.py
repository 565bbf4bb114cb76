import pytest

from mlrec.errors import UsageError
from mlrec.models.bias import BiasParams
from mlrec.models.like_minded import LikeMindedParams


def test_text_becomes_typed_values():
    assert BiasParams().updated({"bins": "5.0", "lambda": " 7.5"}) == BiasParams(5, 7.5)
    assert LikeMindedParams(min_agree=3).updated({"min-agree": "auto"}).min_agree is None


@pytest.mark.parametrize(
    "wrong", [{"bins": "0"}, {"bins": "1.5"}, {"lambda": "nan"}, {"lambda": "x"}, {"rank": "3"}]
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(UsageError, match=next(iter(wrong))):
        BiasParams.parse(wrong)


def test_only_live_settings_change_without_a_fit():
    with pytest.raises(UsageError, match="needs a new fit"):
        BiasParams.parse({"bins": 2}, live=True)
