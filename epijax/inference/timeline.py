"""When a fit's reports fall on the model's clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from epijax.data.steps import MONTH, shift


@dataclass(frozen=True)
class Timeline:
    """The shapes of a fit: `count` reports a step apart, the first `first_day` days after time 0."""

    first_day: int
    step_days: int
    count: int
    terms: int = 0
    """How many counts a suppressed cell is summed over; 0 if there is none."""
    doubted: bool = False
    """Whether some reports are a nowcast."""

    @property
    def days(self) -> int:
        return self.first_day + (self.count - 1) * longest_step(self.step_days)

    def edges(self, day_zero: Any) -> Int[np.ndarray, " report+1"]:
        """The day before the first report's step begins, and then each report's day."""
        first = np.datetime64(int(day_zero) + self.first_day, "D")
        dates = shift(first, range(-1, self.count), self.step_days).to_numpy("datetime64[D]")
        return dates.astype(np.int64) - int(day_zero)

    def by_report(self, daily: Any, accumulates: bool, edges: Any) -> Any:
        """From values on days 0, 1, ... along the last axis to one value a report. A constant stays one."""
        if np.shape(daily)[-1:] in ((), (1,)):
            return daily
        if self.step_days == MONTH:
            days = edges[1:, None] - np.arange(longest_step(self.step_days) if accumulates else 1)
            return (daily[..., abs(days)] * (days > edges[:-1, None])).sum(axis=-1)
        # Even steps need no gather, whose gradient is slow.
        if not accumulates:
            return daily[..., self.first_day : self.days + 1 : self.step_days]
        covered = daily[..., self.first_day - self.step_days + 1 : self.days + 1]
        return covered.reshape(*daily.shape[:-1], self.count, self.step_days).sum(axis=-1)


def longest_step(step_days: int) -> int:
    return 31 if step_days == MONTH else step_days
