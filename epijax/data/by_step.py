"""One region's reports as a value for each step, for whatever cannot work with spans."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from epijax.data.panel import Panel
from epijax.data.rates import is_rate
from epijax.data.spans import cells


class Steps(NamedTuple):
    """NaN is unknown. A suppressed cell runs from `low` to `high`, and its value is their middle."""

    values: Float[np.ndarray, " step"]
    low: Float[np.ndarray, " step"]
    high: Float[np.ndarray, " step"]

    @property
    def suppressed(self) -> np.ndarray:
        return self.low < self.high


def by_step(panel: Panel, series: str, row: int) -> Steps:
    own = panel.series[series]
    values, (_, span, low, high) = own.filled[row], cells(own, row, panel.step_days)
    # A proportion that is reported once a week is not a sum to share out among the days.
    if span.max() > 1 and is_rate(series, values):
        span = np.minimum(span, 1)
    shared = spread(values, span)
    if own.count_intervals is None:
        return Steps(shared, shared.copy(), shared.copy())
    return Steps(shared, spread(low, span), spread(high, span))


def spread(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    """A value that covers several steps is shared evenly among them."""
    shared = np.where(span > 0, values / np.maximum(span, 1), np.nan)
    for end in np.flatnonzero(span > 1):
        shared[max(end - span[end] + 1, 0) : end] = shared[end]
    return shared
