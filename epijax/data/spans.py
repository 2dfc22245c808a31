"""How many steps each of a region's counts covers."""

import numpy as np
from jaxtyping import Int

from epijax.data.reporting import spacing
from epijax.data.series import Series


def spans(series: Series, row: int, step_days: int) -> Int[np.ndarray, " step"]:
    """`Counts.span`, but new counts on a daily grid that all lie whole weeks apart are weekly sums."""
    span = series.counts.span[row]
    return span * spacing(series.reports[row]) if step_days == 1 and series.kind == "new" else span
