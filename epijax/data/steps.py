"""The three grids: days, weeks and calendar months. A step is dated by its last day."""

from typing import Any

import numpy as np
import pandas as pd

from epijax.data.errors import require_count

DAY, WEEK, MONTH = 1, 7, 30
"""The values of `step_days`. `MONTH` stands for calendar months, whatever their length."""

UNITS = {DAY: "day", WEEK: "week", MONTH: "month"}
USUAL_HORIZON = {DAY: 14, WEEK: 4, MONTH: 3}
MOST_DAYS_AHEAD = 3_660
_ONE_DAY = np.timedelta64(1, "D")


def require_horizon(horizon: object, step_days: int) -> None:
    require_count("The horizon", horizon, 1, MOST_DAYS_AHEAD // step_days)


def unit(step_days: int) -> str:
    return UNITS.get(step_days, "step")


def per_week(step_days: int) -> int:
    """The steps in a week, and at least 1."""
    return max(7 // step_days, 1)


def shift(dates: Any, steps: Any, step_days: int) -> pd.DatetimeIndex:
    """The dates `steps` after `dates`; either may be one or many.

    >>> shift("2024-01-31", [1, 2], MONTH).day.tolist()
    [29, 31]
    """
    days, steps = np.asarray(dates, "datetime64[D]"), np.asarray(steps, np.int64)
    if step_days == MONTH:
        moved = (days.astype("datetime64[M]") + (steps + 1).astype("timedelta64[M]")) - _ONE_DAY
    else:
        moved = days + steps * step_days * _ONE_DAY
    return pd.DatetimeIndex(np.atleast_1d(moved).astype("datetime64[us]"))


def steps_between(earlier: Any, later: Any, step_days: int) -> np.ndarray:
    """How many steps have ended after `earlier`, a date of the grid, and by `later`."""
    first, last = np.asarray(earlier, "datetime64[D]"), np.asarray(later, "datetime64[D]")
    if step_days == MONTH:
        first, last = ((day + _ONE_DAY).astype("datetime64[M]") for day in (first, last))
        return (last - first).astype(np.int64)
    return (last - first).astype(np.int64) // step_days


def lengths(dates: Any, step_days: int) -> np.ndarray:
    """The days in the step that ends on each of `dates`."""
    return np.asarray((pd.DatetimeIndex(dates) - shift(dates, -1, step_days)).days)
