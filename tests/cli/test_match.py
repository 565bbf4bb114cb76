from pathlib import Path

import polars as pl

EXAMPLE = Path(__file__).parents[2] / "data" / "input-ratings.csv"


def test_match_shows_each_row_and_its_edited_output_is_a_profile(mlrec, small):
    Path("mine.csv").write_text("title,rating\nfilm 2,5\nFlim 4,5\n=Film 99 (2030),1\nFilm 6,\n")
    assert "Matched 2 of 4" in mlrec("match", "mine.csv", "-o", "fixed.csv").stderr
    matches = pl.read_csv("fixed.csv")
    assert matches["status"].to_list() == ["matched", "not found", "too new", "matched"]
    assert "Film 4 (1954) = 4" in matches["suggestions"][1]

    matches.with_columns(item_id=pl.Series([2, 4, None, 6])).write_csv("fixed.csv")
    by_ids = mlrec("recommend", "-", "-n", "all", stdin="item_id,rating\n2,5\n4,5\n6,\n")
    assert mlrec("recommend", "fixed.csv", "-n", "all").stdout == by_ids.stdout
    assert not {2, 4, 6} & set(by_ids.table["item_id"])
    assert mlrec("match", "fixed.csv").table["title"][2] == "'=Film 99 (2030)"


def test_match_answers_when_nothing_is_known_or_rated(mlrec, small):
    shown = mlrec("match", "-", "--format", "table", stdin="title\n[red]Flim 4\n").stdout
    assert "[red]Flim 4" in shown
    assert "not found" in shown


def test_match_never_writes_over_its_input(mlrec, small):
    Path("mine.csv").write_text("Film 2,5\n")
    mlrec("match", "mine.csv", "-o", "mine.csv", status=2)
    assert Path("mine.csv").read_text() == "Film 2,5\n"


def test_the_example_gives_one_list_however_it_is_written(mlrec):
    example = pl.read_csv(EXAMPLE).with_columns(
        pl.col("title").str.extract_groups(r"(?<Name>.+) \((?<Year>\d+)\)").struct.unnest()
    )
    forms = [
        example.select("movieId", "rating"),
        example.select("title", "rating"),
        example.select("Name", "Year", pl.lit("u").alias("Letterboxd URI"), "rating"),
        example.select("Year", Const=None, Title="Name", your_rating=pl.col("rating") * 2),
    ]
    expected = mlrec("recommend", EXAMPLE)
    assert "Matched 10 of 10" in expected.stderr
    for form in forms:
        assert mlrec("recommend", "-", stdin=form.write_csv()).stdout == expected.stdout
