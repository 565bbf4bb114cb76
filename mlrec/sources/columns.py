"""Which column is which, from the usual names or from `--columns`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from mlrec.errors import MlrecError, UsageError
from mlrec.schema import ITEM, RATING, TIME, USER
from mlrec.sources.table import Table, key

_PEOPLE = "user customer reviewer member person profile account client visitor reader rater"
_THINGS = "item movie film product book anime game song track artist business recipe joke show"

# The usual names, as keys. Where a file has several for one role, the earliest wins.
NAMES: dict[str, list[str]] = {
    USER: [
        *(f"{word}id" for word in _PEOPLE.split()),
        *_PEOPLE.split(),
        *("uid", "custid", "username"),
    ],
    ITEM: [
        *(f"{word}id" for word in _THINGS.split()),
        *("isbn", "asin", "parentasin", "iid", "sku", "imdbid", "tconst"),
        *_THINGS.split(),
    ],
    RATING: [
        *("rating", "ratings", "userrating", "yourrating", "myrating", "bookrating", "movierating"),
        *("stars", "starrating", "overall", "score", "reviewscore", "rate", "grade", "value"),
    ],
    TIME: [
        *("timestamp", "unixreviewtime", "unixtime", "ratingtimestamp", "ratedat", "datetime"),
        *("date", "time", "ts", "tstamp", "daterated", "ratingdate", "reviewdate", "reviewtime"),
        *("createdat", "created", "timestampms", "updatedat"),
    ],
}
WORDS = {USER: "user", ITEM: "item", RATING: "rating", TIME: "time"}
SKIPS = ("", "skip", "none")


@dataclass(frozen=True)
class Columns:
    """What `--columns` says: a role for each position, or the name that goes with a role."""

    order: Sequence[str | None] = ()
    named: Mapping[str, str] = field(default_factory=dict)  # a blank name leaves the role out

    @classmethod
    def parse(cls, text: str | None) -> Self:
        """Read `item,user,rating,-,time` or `user=uid,item=isbn`."""
        if not text:
            return cls()
        entries = [entry.partition("=") for entry in text.split(",")]
        roles = [_role(word) for word, _, _ in entries]
        if len({mark for _, mark, _ in entries}) > 1:
            raise UsageError(f"--columns {text} mixes positions and names. Give one or the other.")
        if twice := [role for role in WORDS if roles.count(role) > 1]:
            raise UsageError(f"--columns {text} gives the {WORDS[twice[0]]} twice.")
        if not entries[0][1]:
            return cls(order=roles)
        names = ("" if key(name) in SKIPS else name.strip() for _, _, name in entries)
        return cls(named={role: name for role, name in zip(roles, names, strict=True) if role})

    def is_header(self, keys: Sequence[str], needed: Sequence[str]) -> bool:
        """Whether a row names all the needed roles, or at least two roles."""
        found = {role for role in NAMES if set(self._keys(role)) & set(keys)}
        return found >= set(needed) or len(found) > 1

    def roles(self, table: Table, needed: Sequence[str]) -> dict[str, str]:
        """The column for each role that has one."""
        if len(self.order) > len(table.columns):
            raise MlrecError(
                f"--columns names {len(self.order)} columns, and {table.name} has "
                f"{len(table.columns)}."
            )
        found = {role: name for role, name in zip(self.order, table.columns, strict=False) if role}
        if not self.order:
            given = {key(name) for name in self.named.values()}
            for role in NAMES:
                keys = [k for k in self._keys(role) if role in self.named or k not in given]
                if column := table.find(*keys):
                    found[role] = column
        for role in WORDS:
            if role not in found and (role in needed or self.named.get(role)):
                raise self._missing(table, role)
        if len(set(found.values())) < len(found):
            raise UsageError("--columns gives one column two roles.")
        return found

    def _keys(self, role: str) -> list[str]:
        return [*filter(None, [key(self.named[role])])] if role in self.named else NAMES[role]

    def _missing(self, table: Table, role: str) -> MlrecError:
        if self.order:
            return UsageError(f"--columns does not say which column is the {WORDS[role]}.")
        wanted = f"column '{self.named[role]}'" if role in self.named else f"{WORDS[role]} column"
        labels = ", ".join(map(table.label, table.columns[:12]))
        return MlrecError(
            f"{table.name} has no {wanted}{f' among {labels}' if table.header else ''}. "
            f"Name it with --columns {WORDS[role]}=NAME, or call it {role} in the header."
        )


def _role(word: str) -> str | None:
    if key(word) in SKIPS:
        return None
    for role, names in NAMES.items():
        if key(word) in names:
            return role
    raise UsageError(
        f"--columns has '{word.strip()}', which is not user, item, rating or time. "
        "Write - for a column to skip, or map names as in user=uid,item=isbn."
    )
