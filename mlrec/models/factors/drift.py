"""Levels that wander: a user's mood within a sitting, or a film's standing over the years.

Time is cut into ticks, and a spell is one tick of one user or item. Each spell has a level, whose
correlation with an earlier one fades exponentially (an Ornstein-Uhlenbeck process). So a level
is known between ratings too, and carries forward past the last of them.
"""

from dataclasses import dataclass

import numpy as np

from mlrec.ratings import Array

MINUTE, HOUR, DAY = 60, 3_600, 86_400
TICK_BITS = (
    36  # a spell's key is its owner, then its tick: room for 1,000 years either side of 1970
)


@dataclass(frozen=True)
class Drift:
    name: str
    tick: int  # seconds
    memory: float  # ticks over which the correlation falls to 1 / e
    guess: float  # the level's standard deviation before any is drawn, as a share of the ratings'

    def keys(self, owners: Array, times: Array) -> Array:
        half = 1 << (TICK_BITS - 1)
        ticks = np.clip(times // self.tick, -half // 2, half // 2) + half
        return (owners.astype(np.int64) << TICK_BITS) + ticks

    def kept(self, gaps: Array) -> Array:
        """The correlation of spells whose keys are `gaps` apart: none between two owners."""
        return np.exp(-np.minimum(gaps / self.memory, 30)) * (gaps < 30 * self.memory)

    def spells(self, owners: Array, times: Array) -> tuple[Array, Array, Array]:
        """The spells' keys, their correlations with the one before, and each rating's spell.

        The ratings must be sorted by owner, then time.
        """
        keys = self.keys(owners, times)
        opens = np.diff(keys, prepend=-1) > 0
        keys = keys[opens]
        kept = self.kept(np.diff(keys, prepend=-(1 << TICK_BITS)))
        return keys, kept, np.cumsum(opens, dtype=np.uint32) - np.uint32(1)

    def level(self, keys: Array, levels: Array, owners: Array, times: Array) -> Array:
        """The expected level at any time, given the `levels` of the spells on either side."""
        wanted = self.keys(owners, times)
        keys = np.concatenate([[-(1 << 62)], keys, [1 << 62]])
        levels = np.pad(levels, 1)
        after = np.searchsorted(keys, wanted, side="right")
        back, ahead = self.kept(wanted - keys[after - 1]), self.kept(keys[after] - wanted)
        mixed = back * (1 - ahead**2) * levels[after - 1] + ahead * (1 - back**2) * levels[after]
        return np.asarray(mixed / (1 - (back * ahead) ** 2))


USER_DRIFTS = (
    Drift("second", 1, 0.01, 0.1),
    Drift("minute", 20, 4, 0.1),
    Drift("hour", 10 * MINUTE, 6, 0.1),
    Drift("season", DAY, 200, 0.12),
)
ITEM_DRIFTS = (Drift("standing", 60 * DAY, 12, 0.07),)
