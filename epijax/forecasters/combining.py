"""Several forecasts of one thing, laid side by side and combined.

In the arrays, a member that has no forecast for a region is NaN there, and has a share of 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np
import pandas as pd
from jaxtyping import Float

from epijax.data.errors import InputError
from epijax.data.forecast import Forecast
from epijax.data.names import listed
from epijax.data.quantiles import normal_levels, normal_scores
from epijax.data.steps import unit

type ByMember = Float[np.ndarray, "member region horizon last"]
type Shares = Float[np.ndarray, "member region"]
type Joint = Float[np.ndarray, "region horizon last"]

_TAILS = np.arange(-4, 4.1, 0.25)  # in standard deviations
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False, repr=False)
class Combined(Forecast):
    """An ensemble's forecast. `weights` has a row for each origin and a column for each member."""

    weights: pd.DataFrame = field(kw_only=True)


@dataclass(frozen=True)
class Members:
    """Every origin and region that any of `forecasts` has, at the horizons and levels that all have."""

    forecasts: Sequence[Forecast]

    def __post_init__(self) -> None:
        if len(units := sorted({unit(each.step_days) for each in self.forecasts})) > 1:
            raise InputError(f"The forecasts are by {' and by '.join(units)}. Give forecasts of one step.")
        if len(self._series) > 1:
            raise InputError(
                f"The members forecast different series: {listed(self._series)}. Choose one with --column "
                "or, if they are the same thing, give them one name with dataclasses.replace."
            )
        if not len(self.levels):
            raise InputError("The forecasts have no quantile level in common. Give them the same levels.")

    @property
    def _series(self) -> list[str]:
        """Without the name that a forecast has when nobody gave it one."""
        return sorted({each.series for each in self.forecasts} - {Forecast.series})

    @property
    def series(self) -> str:
        return [*self._series, Forecast.series][0]

    @property
    def names(self) -> list[str]:
        return [each.model for each in self.forecasts]

    @property
    def step_days(self) -> int:
        return self.forecasts[0].step_days

    @property
    def horizon(self) -> int:
        return min(each.horizon for each in self.forecasts)

    @cached_property
    def origins(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(sorted({origin for each in self.forecasts for origin in each.origins}))

    @cached_property
    def regions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(region for each in self.forecasts for region in each.regions))

    @cached_property
    def levels(self) -> np.ndarray:
        return reduce(np.intersect1d, (each.levels.round(9) for each in self.forecasts))

    def quantiles(self, origin: pd.Timestamp) -> ByMember:
        found = np.full((len(self.forecasts), len(self.regions), self.horizon, len(self.levels)), np.nan)
        for place, each in zip(found, self.forecasts, strict=True):
            if origin in each.origins:
                own = each.quantiles[each.origins.get_loc(origin), :, : self.horizon]
                place[self._rows(each)] = own[..., np.isin(each.levels.round(9), self.levels)]
        return found

    @property
    def path_count(self) -> int:
        """As many as the member with the fewest has."""
        return min(0 if each.samples is None else each.samples.shape[-1] for each in self.forecasts)

    def draw_paths(self, origin: pd.Timestamp, shares: Shares, into: Joint) -> None:
        """Each member gives its share of whole paths. Where shares are alike, a path has one source."""
        count = into.shape[-1]
        # Multiples of the golden ratio spread evenly, also over any run of paths that is kept of them.
        place = ((np.arange(count) * _GOLDEN % 1).argsort().argsort() + 0.5) / count
        source = (shares.cumsum(axis=0)[..., None] < place).sum(axis=0)
        for member, each in enumerate(self.forecasts):
            if each.samples is not None and origin in each.origins:
                own, rows = each.samples[each.origins.get_loc(origin), :, : self.horizon], self._rows(each)
                for paths, row in zip(own, rows, strict=True):
                    taken = np.flatnonzero(source[row] == member)
                    into[row][:, taken] = paths[:, taken * own.shape[-1] // count]

    def _rows(self, forecast: Forecast) -> np.ndarray:
        return pd.Index(self.regions).get_indexer(forecast.regions)


def combine(members: Members, how: str, weights: Float[np.ndarray, "origin member"], name: str) -> Combined:
    rule = {"median": median, "pool": pool}.get(how, mean)
    shape = len(members.origins), len(members.regions), members.horizon
    quantiles = np.full((*shape, len(members.levels)), np.nan)
    samples = np.full((*shape, members.path_count), np.nan) if how == "pool" and members.path_count else None
    for at, origin in enumerate(members.origins):
        own = members.quantiles(origin)
        shares = _shares(weights[at], own)
        some = shares.any(axis=0)
        quantiles[at, some] = rule(own[:, some], shares[:, some], members.levels)
        if samples is not None:
            members.draw_paths(origin, shares, samples[at])
    table = pd.DataFrame(weights, members.origins.rename("origin"), members.names)
    where = members.origins, members.regions, members.step_days
    return Combined(name, *where, members.levels, quantiles, samples, members.series, weights=table)


def _shares(weights: Float[np.ndarray, " member"], quantiles: ByMember) -> Shares:
    """In each region, `weights` among the members that are there. They add up to 1, or to 0 for none."""
    present = weights[:, None] * np.isfinite(quantiles[:, :, 0, 0])
    return present / np.maximum(present.sum(axis=0), 1e-300)


def mean(quantiles: ByMember, shares: Shares, levels: np.ndarray) -> Joint:
    """The weighted mean at each level (Vincent's average)."""
    total = (np.nan_to_num(quantiles) * shares[..., None, None]).sum(axis=0)
    # Rounding would otherwise move a value on which all members agree.
    return np.clip(total, np.fmin.reduce(quantiles), np.fmax.reduce(quantiles))


def median(quantiles: ByMember, shares: Shares, levels: np.ndarray) -> Joint:
    """The weighted median at each level; midway, where the weights split evenly between two members."""
    order = quantiles.argsort(axis=0)
    ranked = np.take_along_axis(quantiles, order, axis=0)
    below = np.take_along_axis(shares[..., None, None], order, axis=0).cumsum(axis=0)
    ends = ((below > half).argmax(axis=0, keepdims=True) for half in (0.5 - 1e-9, 0.5 + 1e-9))
    return np.mean([np.take_along_axis(ranked, end, axis=0)[0] for end in ends], axis=0)


def pool(quantiles: ByMember, shares: Shares, levels: np.ndarray) -> Joint:
    """The quantiles of the mixture of the members' distributions (the linear pool)."""
    if len(levels) < 2:
        raise InputError("A pool needs at least two quantile levels. Combine by mean or median instead.")
    chances, lower, part = _finer(levels)
    pooled = np.full(quantiles.shape[1:], np.nan)
    for row in range(len(pooled)):
        own, share = quantiles[shares[:, row] > 0, row], shares[shares[:, row] > 0, row]
        knots = np.maximum.accumulate(own[..., lower] + part * np.diff(own)[..., lower], axis=-1)
        for step in range(len(pooled[row])):
            # Just below each knot too, since a member may put a lump of its probability on one value.
            points = np.unique([knots[:, step], np.nextafter(knots[:, step], -np.inf)])
            below = share @ [np.interp(points, member, chances, 0, 1) for member in knots[:, step]]
            pooled[row, step] = np.interp(levels, np.maximum.accumulate(below), points)
        pooled[row] = np.clip(pooled[row], own.min(axis=0), own.max(axis=0))
    return np.maximum.accumulate(pooled, axis=-1)


def _finer(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """More levels, each as a given level and a part of the way to the next.

    The way is measured in normal scores, so each tail is that of the normal through the last two quantiles.
    """
    given = normal_scores(levels)
    scores = np.union1d(given, _TAILS)
    lower = np.clip(given.searchsorted(scores, side="right") - 1, 0, len(given) - 2)
    return normal_levels(scores), lower, (scores - given[lower]) / np.diff(given)[lower]
