"""How many steps each of a region's counts covers."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from epijax.data.reporting import spacing
from epijax.data.series import Series


class Cells(NamedTuple):
    """Each count lies from `low` to `high`, which are equal unless it was suppressed."""

    values: Float[np.ndarray, " step"]
    """For a suppressed count, a whole number near the middle."""
    span: Int[np.ndarray, " step"]
    low: Float[np.ndarray, " step"]
    high: Float[np.ndarray, " step"]


def spans(series: Series, row: int, step_days: int) -> Int[np.ndarray, " step"]:
    """`Counts.span`, but new counts on a daily grid that all lie whole weeks apart are weekly sums."""
    span = series.counts.span[row]
    return span * _spacing(series, row, step_days)


def cells(series: Series, row: int, step_days: int) -> Cells:
    """A region's counts with the suppressed ones among them."""
    values, span = series.counts.values[row], spans(series, row, step_days)
    if series.count_intervals is None:
        return Cells(values, span, values, values)
    low, high = series.count_intervals[row].T
    hidden = np.isfinite(low)
    return Cells(
        np.where(hidden, np.ceil(series.filled[row]), values),
        np.where(hidden, _spacing(series, row, step_days), span),
        np.where(hidden, low, values),
        np.where(hidden, high, values),
    )


def _spacing(series: Series, row: int, step_days: int) -> int:
    reports = series.reports if series.count_intervals is None else series.filled
    return spacing(reports[row]) if step_days == 1 and series.kind == "new" else 1
