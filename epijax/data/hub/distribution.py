"""What a forecast says of one origin, in the forms that hubs ask for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from epijax.data.forecast import quantiles_of

_POINTS = 2000
_TAIL = 0.05


@dataclass(frozen=True, eq=False)
class Distribution:
    levels: Float[np.ndarray, " level"]
    quantiles: Float[np.ndarray, "region step level"]
    paths: Float[np.ndarray, "region step draw"] | None = None

    def part(self, regions: Sequence[int], steps: Sequence[int]) -> "Distribution":
        """`steps` count from 1."""
        cells = np.ix_(np.asarray(regions, int), np.asarray(steps, int) - 1)
        return Distribution(
            self.levels, self.quantiles[cells], None if self.paths is None else self.paths[cells]
        )

    def reaches(self, level: float) -> bool:
        return self.paths is not None or self.levels[0] - 1e-12 <= level <= self.levels[-1] + 1e-12

    def at(self, levels: Sequence[float] | np.ndarray) -> Float[np.ndarray, "region step wanted"]:
        """The model's own quantiles; between them those of its paths, or else a straight line."""
        own, wanted = self.levels.round(12), np.round(levels, 12)
        below, above = own.searchsorted(wanted, "right") - 1, own.searchsorted(wanted)
        low, high = (self.quantiles[..., each.clip(0, len(own) - 1)] for each in (below, above))
        if self.paths is None:
            return np.minimum(low + np.interp(wanted, own, np.arange(len(own))) % 1 * (high - low), high)
        # Held between the neighbouring levels, which need not have come from these paths.
        bounds = np.where(below < 0, -np.inf, low), np.where(above == len(own), np.inf, high)
        return np.clip(quantiles_of(self.paths, wanted), *bounds)

    def outcomes(self) -> Float[np.ndarray, "region step outcome"] | None:
        """Equally likely values, each step on its own: the paths, or else evenly spaced quantiles."""
        if self.paths is not None:
            return self.paths
        if not (self.reaches(_TAIL) and self.reaches(1 - _TAIL)):
            return None
        return self.at((np.arange(_POINTS) + 0.5) / _POINTS)

    def some_paths(self, least: int, most: int) -> Float[np.ndarray, "region step draw"] | None:
        """Whole paths, taken evenly from those there are; None if they are too few."""
        if self.paths is None or self.paths.shape[-1] < least:
            return None
        count = min(most, self.paths.shape[-1])
        return self.paths[..., np.arange(count) * self.paths.shape[-1] // count]
