import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from mlrec.ratings import Histories, position

KINDS = [(st.integers(0, 9), pl.Int64), (st.integers(-(2**63), 2**63 - 1), pl.Int64)]
KINDS.append((st.text("07x ", max_size=2), pl.String))


@given(st.sampled_from(KINDS), st.data())
def test_position_is_the_index_or_minus_one(kind, data):
    values, dtype = kind
    ids = data.draw(st.lists(values | st.none(), unique=True))
    asked = [*data.draw(st.lists(values)), *ids, None]
    rows = pl.DataFrame({"id": pl.Series(asked, dtype=dtype)})
    found = rows.select(position("id", pl.Series(ids, dtype=dtype)))["id"].to_list()
    assert found == [ids.index(each) if each in ids and each is not None else -1 for each in asked]


def test_histories_follow_the_users_given_and_leave_out_the_unknown():
    rows = [("b", 30, 1.0), ("a", 20, 2.0), ("b", 10, 3.0), ("b", 99, 4.0), ("a", 10, None)]
    ratings = pl.LazyFrame(rows, ["user_id", "item_id", "rating"], orient="row")
    histories = Histories.of(ratings, pl.Series([10, 20, 30]), pl.Series(["b", "nobody", "a"]))
    assert histories.starts.tolist() == [0, 2, 2, 3]
    assert (histories.items.tolist(), histories.stars.tolist()) == ([0, 2, 1], [3, 1, 2])
    assert histories.block(1, 3).rows.tolist() == [1]
