"""The settings of `taste`, and how the effort of a fit follows from the data's size."""

from dataclasses import dataclass

from mlrec.models.factors import FactorsParams
from mlrec.models.settings import Params, setting

# Up to so many ratings: the users in each step of training, and the rank and sweeps of `factors`.
SIZES = ((10_000, 64, 7, 40), (300_000, 128, 15, 60), (3_000_000, 256, 31, 80))
LARGEST = (384, 31, 30)


@dataclass(frozen=True)
class TasteParams(Params):
    discover: float = setting(
        0.0, "From 0 for safe choices to 1 for little-known ones.", low=0, high=1, live=True
    )
    enjoyment: float = setting(
        0.58, "How much one more predicted star lifts an item.", low=0, high=10, live=True
    )
    units: int = setting(128, "Hidden units in each network.", low=1, high=2048)
    networks: int = setting(2, "Networks to train and average.", low=1, high=32)
    steps: int | None = setting(None, "Training steps of each network.", low=1, high=1_000_000)
    penalty: float = setting(3.0, "The pull of item vectors towards zero.", low=0, high=10_000)
    items: int = setting(22_000, "How many of the most rated items can be listed.", low=1)
    content: bool = setting(True, "Learn from genres, years and tags.")

    def plan(self, ratings: int) -> tuple[int, int, FactorsParams]:
        """For so many ratings: the steps, the users in each, and the settings of the star model."""
        batch, rank, sweeps = next((size[1:] for size in SIZES if ratings <= size[0]), LARGEST)
        steps = self.steps or min(max(ratings // 350, 80), 2000)
        stars = FactorsParams(rank, sweeps, time=False, content=self.content, caution=0)
        return steps, batch, stars
