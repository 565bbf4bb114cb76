import numpy as np
import pytest

from mlrec.models.boosted.closeness import Films, close_to

CONTENT = np.zeros((2, 1))
RATED = Films(np.eye(2), CONTENT, expected=np.array([4.0, 3.0]), times=np.array([0.0, 60.0]))
STARS = np.array([5.0, 1.0])  # surprises of 1 and -2


def features(time):
    asked = Films(np.array([[0.8, 0.6]]), CONTENT[:1], np.array([3.5]), np.array([time]))
    return {name: values.item() for name, values in close_to(asked, RATED, STARS)}


def test_features_are_weighted_means_of_the_history():
    found, near, far = features(60.0), 0.8**3, 0.6**3
    expected = {
        "nearest_similarity": 0.8,
        "nearest_stars": 5 - 3.5,
        "similar_surprise": (near - 2 * far) / (near + far + 0.3),
        "similar_stars": (5 * near + far) / (near + far) - 3.5,
        "seconds_apart": 0,
        "same_minute_weight": (60 / 120) ** 2 + 1,
        "same_minute_spread": 0.2 * 0.8 * (5 - 1) ** 2,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_with_no_time_only_the_features_of_time_are_missing():
    missing = {name.split("_")[1] for name, value in features(np.nan).items() if np.isnan(value)}
    assert missing == {"apart", "since", "second", "minute", "hour", "then"}
