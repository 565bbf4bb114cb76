def test_search_takes_several_words(mlrec, small):
    found = mlrec("search", "film", "12", "-n", "1").table
    assert found.select("item_id", "title", "year").rows() == [(12, "Film 12", 1962)]


def test_search_says_when_nothing_fits(mlrec, small):
    result = mlrec("search", "zebra")
    assert result.table.is_empty()
    assert "Nothing" in result.stderr


def test_search_finds_ids_in_data_without_titles(mlrec, made_up, workspace_of):
    workspace_of(made_up)
    assert mlrec("search", "12").table["item_id"].to_list() == [12]
