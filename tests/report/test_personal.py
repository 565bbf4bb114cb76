"""`recommend -o picks.html`."""

import re
from pathlib import Path

import polars as pl


def test_the_funnel_and_the_unmatched(workspace_of, picks):
    """Users 1 and 2 share both of the profile's ratings, and user 3 shares one."""
    rated = {1: {1: 5, 2: 1, 3: 5, 4: 2, 5: 5}, 2: {1: 5, 2: 1, 3: 4, 4: 3}, 3: {1: 5, 2: 4, 5: 5}}
    rows = [(user, item, stars) for user in rated for item, stars in rated[user].items()]
    titles = ["Alpha", "Beta", "Gamma", "Delta", "Epsilon"]
    workspace_of(
        pl.DataFrame(rows, ["user_id", "item_id", "rating"], orient="row"),
        pl.DataFrame({"item_id": range(1, 6), "title": titles, "imdb_id": "tt0000123"}),
    )
    Path("me.csv").write_text("title,rating\nAlpha,5\nBeta,1\n<b>Unheard of (1950),3\n")
    page = picks(Path("me.csv").resolve(), "--min-agree", 2, "--min-support", 2, "--min-rating", 4)
    sizes = re.findall(r"a(\d) ?(\d+) (rating|user|item)", page.text)
    assert [int(size) for _, size, _ in sizes] == [5, 3, 2, 9, 5, 4, 1]
    assert "Gamma Rated by 2 of the 2 users who agree with you" in page.text
    assert "4.5 their mean" in page.text
    assert 'href="https://www.imdb.com/title/tt0000123/"' in page
    assert page.table("unmatched") == {"<b>Unheard of (1950)": ["not found", ""]}
    assert "2 of 3 items in me.csv;" in page.text
    assert "nothing to list" in picks("me.csv", "--min-agree", 3).text


def test_the_page_has_the_same_list_as_the_table(small, mlrec, picks):
    call = "--user", 3, "--model", "knn", "-n", 4
    table, page = mlrec("recommend", *call).table, picks(*call)
    assert re.findall("<h3><bdi>(.*?)</bdi>", page) == table["title"].to_list()
    assert f"{table['because'][0]} {table['prediction'][0]:.1f} predicted" in page.text
    assert "How the list was found" not in page.text
    mlrec("recommend", *call, "-o", "picks.html")
    assert Path("picks.html").read_text(encoding="utf-8") == page
    mlrec("recommend", "--all-users", "-o", "picks.html", status=2)
