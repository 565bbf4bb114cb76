"""The settings of `factors`, and how those left open follow from the data's size."""

from dataclasses import dataclass

from mlrec.models.settings import Params, setting

# Up to so many ratings: rank and sweeps. With its bias, a vector fills whole blocks of 16 lanes.
SIZES = ((2_000, 7, 100), (300_000, 31, 300), (3_000_000, 63, 400), (15_000_000, 79, 200))
LARGEST = (63, 100)


@dataclass(frozen=True)
class FactorsParams(Params):
    rank: int | None = setting(None, "factors per user and item", low=1, high=512)
    sweeps: int | None = setting(None, "Gibbs sweeps in each chain", low=1, high=100_000)
    chains: int = setting(1, "independent chains to average", low=1, high=64)
    time: bool = setting(True, "let users and items drift, if ratings have times")
    content: bool = setting(True, "learn from genres, years and tags, if there are any")
    caution: float = setting(
        1.0, "how far down a list doubt about an item moves it", low=0, high=100, live=True
    )

    def effort(self, ratings: int) -> tuple[int, int]:
        """The rank and the sweeps to use on so many ratings."""
        rank, sweeps = next((size[1:] for size in SIZES if ratings <= size[0]), LARGEST)
        return self.rank or rank, self.sweeps or sweeps
