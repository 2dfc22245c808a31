"""Scoring rules on arrays. Lower is better, and a score has the units of the data."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

type Quantiles = Float[np.ndarray, "*task level"]
type ByTask = Float[np.ndarray, "*task"]


class Parts(NamedTuple):
    """What a WIS is made of: the forecast's width, and how far it lay above or below the outcome."""

    dispersion: ByTask
    overprediction: ByTask
    underprediction: ByTask


def wis(quantiles: Quantiles, levels: ArrayLike, observed: ArrayLike) -> ByTask:
    """The weighted interval score (Bracher et al. 2021), as twice the mean pinball loss. NaN gives NaN.

    >>> float(wis(np.array([8.0, 10.0, 12.0]), [0.25, 0.5, 0.75], 13))
    2.3333333333333335
    """
    above = np.asarray(quantiles, float) - np.asarray(observed, float)[..., None]
    return 2 * (((above > 0) - np.asarray(levels, float)) * above).mean(axis=-1)


def wis_parts(quantiles: Quantiles, levels: ArrayLike, observed: ArrayLike) -> Parts:
    """Three parts that sum to `wis`, for levels and quantiles in increasing order.

    Dispersion is the score at the most favourable outcome. For levels in pairs about 0.5 that outcome is
    the median, and the parts are those of Bracher et al.
    """
    levels = np.asarray(levels, float)
    best = quantiles[..., min(int((1 - levels).sum()), len(levels) - 1)]
    dispersion = wis(quantiles, levels, best)
    penalty = np.maximum(wis(quantiles, levels, observed) - dispersion, 0)
    return Parts(dispersion, penalty * (best > observed), penalty * (best < observed))


def median(quantiles: Quantiles, levels: ArrayLike) -> ByTask:
    """The 0.5 quantile, interpolated between its neighbours if it is not among the increasing `levels`."""
    place = np.interp(0.5, np.asarray(levels, float), np.arange(quantiles.shape[-1]))
    below, above = quantiles[..., int(np.floor(place))], quantiles[..., int(np.ceil(place))]
    return below + place % 1 * (above - below)


def bias(quantiles: Quantiles, levels: ArrayLike, observed: ArrayLike) -> ByTask:
    """From 1, if the outcome is under every quantile, to -1; `bias_quantile` of scoringutils.

    >>> bias(np.array([8.0, 10.0, 12.0]), [0.25, 0.5, 0.75], [7, 9, 10, 12, 13]).tolist()
    [1.0, 0.5, 0.0, -0.5, -1.0]
    """
    observed, levels = np.asarray(observed, float), np.asarray(levels, float)
    last_below = np.r_[0, levels][(quantiles <= observed[..., None]).sum(axis=-1)]
    first_above = np.r_[levels, 1][(quantiles < observed[..., None]).sum(axis=-1)]
    miss = median(quantiles, levels) - observed
    return np.select([miss > 0, miss < 0, miss == 0], [1 - 2 * last_below, 1 - 2 * first_above, 0], np.nan)


def covered(low: ByTask, high: ByTask, observed: ByTask) -> ByTask:
    """1 where the interval holds the outcome, its ends included; otherwise 0, or NaN if any is unknown."""
    return np.where(np.isnan(low + high + observed), np.nan, (low <= observed) & (observed <= high))


def crps(samples: Float[np.ndarray, "*task draw"], observed: ArrayLike) -> ByTask:
    """The continuous ranked probability score of the draws' own distribution: E|X - y| - E|X - X'| / 2.

    >>> float(crps(np.array([3.0, 1.0]), 2))
    0.5
    """
    # Sorted, n draws are the quantiles at (i - 1/2) / n, which spares comparing every pair.
    draws = np.shape(samples)[-1]
    return wis(np.sort(samples, axis=-1), (np.arange(draws) + 0.5) / draws, observed)
