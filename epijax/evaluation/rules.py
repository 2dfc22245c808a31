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

    >>> float(wis(np.array([8.0, 10.0, 12.0]), [0.25, 0.5, 0.75], 14))
    3.3333333333333335
    """
    above = np.asarray(quantiles, float) - np.asarray(observed, float)[..., None]
    return 2 * (((above > 0) - np.asarray(levels, float)) * above).mean(axis=-1)
