import polars as pl
import pytest

from mlrec.errors import MlrecError
from mlrec.schema import Catalogue, Scale
from mlrec.sources.pairs import read_pairs


def pairs(text, ids=(7, 9)):
    catalogue = Catalogue("test", pl.DataFrame({"item_id": ids}), Scale(1, 5))
    return read_pairs(text.encode(), catalogue, pl.Int64()).to_dict(as_series=False)


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id\n2,9\n1,7\n",
        "Movie ID;Rating;User\n9.0;;2\n7;x;1",
        "2 9\n1 7",
        "2,9,4\n1,7,3",
    ],
)
def test_pairs_keep_their_order(text):
    assert pairs(text) == {"user_id": [2, 1], "item_id": [9, 7]}


def test_users_and_times_are_optional():
    assert pairs("item_id\n9\n") == pairs("9\n") == {"item_id": [9]}
    assert pairs("item,date\n9,1970-01-02\n7,\n")["timestamp"] == [86_400, None]
    assert pairs("1::9::4::978300760\n")["timestamp"] == [978300760]


def test_an_id_of_another_type_is_unchanged():
    strange = ["007", "new", "99999999999999999999", "7"]
    assert pairs("item\n" + "\n".join(strange))["item_id"] == strange
    assert pairs("item\n7\n", ids=["007", "7"])["item_id"] == ["7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item\n", "no pairs"),
        ("user,item\n1,9\n2,\n", "line 3: a blank in item"),
        ("who,what\n1,9\n", "'what' in column 2 is no known heading"),
        ("user,rating\n1,4\n", "no item column"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(MlrecError, match=message):
        pairs(text)
