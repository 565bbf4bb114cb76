import polars as pl
import pytest

from mlrec.errors import UsageError
from mlrec.evaluate.lists import Given, Quiz
from mlrec.schema import Scale

ROWS = pl.DataFrame({"user_id": 1, "item_id": range(15), "rating": [5.0] * 6 + [2.0] * 9})


@pytest.mark.parametrize(("text", "count"), [("10", 10), ("80%", 12), ("liked:4", 4), ("99", 15)])
def test_how_much_is_shown(text, count):
    given = Given.parse(text)
    assert (str(given), given.shown(ROWS).sum()) == (text, count)


def test_favourites_are_the_highest_rated_and_are_not_hidden():
    quiz = Quiz.of(ROWS.lazy(), None, Given.parse("liked:4"), Scale(1, 5))
    assert quiz.shown["rating"].to_list() == [5] * 4
    assert sorted([*quiz.shown["item_id"], *quiz.hidden["item_id"]]) == list(range(15))


@pytest.mark.parametrize("text", ["0", "120%", "liked", "liked:5%"])
def test_nonsense_is_refused(text):
    with pytest.raises(UsageError):
        Given.parse(text)


def test_whole_lists_agree_with_short_ones_at_the_top(small):
    short, whole = (small.evaluate_ranking(given="5", n=n) for n in (10, None))
    assert whole["ndcg@10"].to_list() == pytest.approx(short["ndcg@10"].to_list())
    assert (whole["recall@20"] > short["recall@20"]).all()
