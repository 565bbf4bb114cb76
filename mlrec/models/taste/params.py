"""The settings of `taste`."""

from dataclasses import dataclass

from mlrec.models.settings import Params, setting


@dataclass(frozen=True)
class TasteParams(Params):
    discover: float = setting(
        0.0, "0 for safe choices, up to 1 for little-known ones", low=0, high=1, live=True
    )
    enjoyment: float = setting(
        0.7, "how much one more predicted star lifts an item", low=0, high=10, live=True
    )
    units: int = setting(128, "hidden units in each network", low=1, high=2048)
    networks: int = setting(2, "networks to train and average", low=1, high=32)
    steps: int | None = setting(None, "training steps", low=1, high=1_000_000)
    penalty: float = setting(3.0, "the pull of item vectors towards zero", low=0, high=10_000)
    items: int = setting(25_000, "how many of the most rated items can be listed", low=1)

    def effort(self, ratings: int) -> tuple[int, int]:
        """The steps to take on so many ratings, and the users in each step."""
        steps = self.steps or min(max(round(2.2 * ratings**0.5), 100), 2000)
        return steps, 64 if ratings < 10_000 else 256 if ratings < 3_000_000 else 512
