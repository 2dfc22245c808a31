"""Read a distribution between its quantiles, as if it were normal from each one to the next."""

from statistics import NormalDist

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

_NORMAL = NormalDist()


def normal_scores(levels: ArrayLike) -> np.ndarray:
    return np.array([_NORMAL.inv_cdf(level) for level in np.asarray(levels).round(9).tolist()])


def normal_levels(scores: ArrayLike) -> np.ndarray:
    return np.array([_NORMAL.cdf(score) for score in np.asarray(scores).tolist()])


def at_levels(quantiles: Float[np.ndarray, " level"], levels: np.ndarray, wanted: ArrayLike) -> np.ndarray:
    """NaN for a level beyond the outermost.

    >>> at_levels(np.array([10.0, 20.0]), np.array([0.25, 0.75]), [0.05, 0.5])
    array([nan, 15.])
    """
    return np.interp(normal_scores(wanted), normal_scores(levels), quantiles, np.nan, np.nan)


def chances_below(
    quantiles: Float[np.ndarray, " level"], levels: np.ndarray, values: ArrayLike
) -> np.ndarray:
    """No further than the outermost level, since quantiles say nothing of what lies beyond."""
    return normal_levels(np.interp(np.asarray(values), quantiles, normal_scores(levels)))
