"""Every catalogue item whose name agrees with an asked title, and the way in which it agrees.

Both sides become tables of keys, and each way of agreeing is one join.
"""

from enum import IntEnum

import polars as pl

from mlrec.schema import Catalogue
from mlrec.sources.matching.keys import joined, loose_key, plain, with_keys, words


class Agreement(IntEnum):
    """From the surest to the least sure."""

    EXACT = 0  # Amelie: Amélie
    LOOSE = 1  # Ocean's Eight: Ocean's 8
    UNBRACKETED = 2  # Va Savoir (Who Knows?): Va savoir
    UNNUMBERED = 3  # Ice Age: The Meltdown: Ice Age 2: The Meltdown
    HEAD = 4  # Star Wars: Star Wars: Episode IV - A New Hope
    TAIL = 5  # Life of Brian: Monty Python's Life of Brian
    LONGER = 6  # The Desert Fox: The Story of Rommel: The Desert Fox


_BREAK = r"(?:: | [-–—] |,? [Oo]r[:,] |, or )"
_OWNER = r"^(?:\S+ ){1,2}?\S+(?:['’]s|s['’]) "
# A short made to go with a film is named after it, and comes out in the same year.
_COMPANION = (
    r" (?:making|behind|inside|documentary|conversation|featurette|special|prologue|prequel) "
)

NAME, PLAIN = pl.col("name"), pl.col("plain")


def catalogue_names(catalogue: Catalogue) -> pl.LazyFrame:
    """A row per item (`index`) and `name`, with its keys. `main` marks the item's own title."""
    items = catalogue.items.lazy().with_row_index("index")
    others = items.filter(pl.col("other_titles").list.len() > 0)
    names = [
        items.select("index", name="title", main=True),
        others.select("index", name=_with_bracket(), main=True),
        others.select("index", name="other_titles", main=False).explode("name"),
    ]
    return pl.concat(names).drop_nulls("name").pipe(with_keys)


def candidates(asked: pl.DataFrame, catalogue: Catalogue) -> pl.LazyFrame:
    """`row, index, agreement, main, original, telling, long` for each row and item that agree.

    `original` is whether the asked name was the original title, `telling` whether it has at least
    two words besides articles, and `long` whether it is too long to be shared by chance.
    """
    known = catalogue_names(catalogue).collect().lazy()
    wanted = _asked_names(asked.lazy()).collect().lazy()
    whole, unbracketed = wanted.filter("whole"), wanted.filter(~pl.col("whole"))
    known_parts, wanted_parts = _parts(known).collect().lazy(), _parts(whole).collect().lazy()
    # `The Lorax` is one word, and yet says enough to be `Dr. Seuss' The Lorax`.
    definite = pl.col("words").str.starts_with(" the ")
    owned = known_parts.filter(pl.col("head") == "", NAME.str.contains(f"{_OWNER}The "))
    pairs = [
        (Agreement.EXACT, whole, "exact", known, "exact"),
        (Agreement.LOOSE, whole, "loose", known, "loose"),
        (Agreement.UNBRACKETED, unbracketed, "loose", known, "loose"),
        (Agreement.HEAD, whole, "loose", known_parts.filter(_not_a_sequel()), "head_key"),
        (Agreement.TAIL, whole.filter("telling"), "loose", known_parts, "tail_key"),
        (Agreement.TAIL, whole.filter(definite), "loose", owned, "tail_key"),
        (Agreement.LONGER, wanted_parts.filter(_mere_subtitle()), "head_key", known, "loose"),
        (Agreement.LONGER, wanted_parts.filter(_telling("tail")), "tail_key", known, "loose"),
    ]
    # One side may leave out a sequel's number, as long as the subtitle after it is the same.
    known_sequels, wanted_sequels = _unnumbered(known_parts), _unnumbered(wanted_parts)
    pairs += [
        (Agreement.UNNUMBERED, whole, "loose", known_sequels, "unnumbered"),
        (Agreement.UNNUMBERED, wanted_sequels, "unnumbered", known, "loose"),
    ]
    return pl.concat(
        left.select("row", "original", "telling", "long", key=left_key)
        .join(right.select("index", "main", key=right_key), on="key")
        .with_columns(agreement=pl.lit(agreement.value))
        .drop("key")
        for agreement, left, left_key, right, right_key in pairs
    )


def _with_bracket() -> pl.Expr:
    """The title and what follows it in parentheses, which is sometimes the rest of the title."""
    return pl.concat_str("title", pl.col("other_titles").list.first(), separator=" ")


def _asked_names(asked: pl.LazyFrame) -> pl.LazyFrame:
    bracket = loose_key(pl.col("other_titles").list.first())
    names = [
        asked.select(
            "row", name=_with_bracket().fill_null(pl.col("title")), original=False, whole=True
        ),
        asked.select("row", name="original_title", original=True, whole=True),
        asked.filter(bracket.str.contains(r"\D")).select(
            "row", name="title", original=False, whole=False
        ),
    ]
    return (
        pl.concat(names)
        .drop_nulls("name")
        .pipe(with_keys)
        .with_columns(telling=_telling("plain"), long=pl.col("exact").str.len_chars() >= 20)
    )


def _parts(names: pl.LazyFrame) -> pl.LazyFrame:
    """Names cut in two at their first and last break, and after an owner: `head` and `tail`."""
    broken = names.filter(NAME.str.contains(_BREAK))
    cuts = [
        broken.with_columns(cut=NAME.str.extract_groups(rf"^(?<head>.+?){_BREAK}(?<tail>.+)$")),
        broken.filter(NAME.str.count_matches(_BREAK) > 1).with_columns(
            cut=NAME.str.extract_groups(rf"^(?<head>.+){_BREAK}(?<tail>.+)$")
        ),
        names.filter(NAME.str.contains(_OWNER)).with_columns(
            cut=NAME.str.extract_groups(rf"{_OWNER}(?<head>)(?<tail>.+)$")
        ),
    ]
    return (
        pl.concat(cuts)
        .unnest("cut")
        .with_columns(head=plain(words(pl.col("head"))), tail=plain(words(pl.col("tail"))))
        .with_columns(head_key=joined(pl.col("head")), tail_key=joined(pl.col("tail")))
    )


def _unnumbered(parts: pl.LazyFrame) -> pl.LazyFrame:
    """Subtitled names with a sequel's number, and their key without it."""
    number = r" \d{1,2}[a-d]? "
    return parts.filter(
        pl.col("head_key").is_not_null(),
        pl.col("tail").str.contains(r"\p{L}{2}"),
        PLAIN.str.contains(number),
    ).with_columns(unnumbered=joined(PLAIN.str.replace(number, "")))


def _telling(column: str) -> pl.Expr:
    return pl.col(column).str.contains(" ", literal=True)


def _not_a_sequel() -> pl.Expr:
    """`Kill Bill` may be `Kill Bill: Vol. 1`, but is not `Kill Bill: Vol. 2`."""
    return (pl.col("tail") == "1") | pl.col("tail").str.contains(r"\p{L}")


def _mere_subtitle() -> pl.Expr:
    """Whether a name without its tail can be trusted to be the same film."""
    descriptive = ~pl.col("tail").str.contains(r"\d") & ~pl.col("words").str.contains(_COMPANION)
    return (pl.col("tail") == "1") | (_telling("head") & descriptive)
