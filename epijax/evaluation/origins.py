"""The days on which a backtest pretends to forecast, and what was known on each."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epijax.data.errors import InputError, require_count
from epijax.data.late import nowcast, without_last
from epijax.data.panel import Date, Panel, parse_day
from epijax.data.revisions import unsettled
from epijax.data.steps import per_week, unit

MOST_ORIGINS = 10_000
_FEWEST_STEPS = 3


@dataclass(frozen=True)
class Past:
    """The only way from the whole data to what a model is handed."""

    panel: Panel
    history: Sequence[Panel] = ()
    window: int | None = None
    drop_last: int = 0
    nowcast: bool = True

    @staticmethod
    def within(panel: Panel, history: Sequence[Panel]) -> "Past":
        """For a model that backtests inside its own data. A lone release has no earlier one to go back to."""
        return Past(panel if len(panel.releases) > 1 else nowcast(panel), tuple(history))

    def on(self, day: pd.Timestamp) -> tuple[Panel, tuple[Panel, ...]]:
        """The panel and its history as published by `day`. No history runs past the panel's last date."""
        known = without_last(self.panel.as_of(day), self.drop_last)
        if self.window is not None:
            known = known.select(since=known.dates[-self.window :][0])
        related = []
        for each in self.history:
            with suppress(InputError):  # It had not begun.
                related.append(each.as_of(day).select(until=known.dates[-1]))
        if self.nowcast:
            return known, tuple(related)
        return known.without_vintages(), tuple(each.without_vintages() for each in related)


def choose_days(
    panel: Panel, origins: int | Date | Iterable[Date], horizon: int, every: int | None
) -> list[pd.Timestamp]:
    """The dates given, or so many, `every` so many steps, the last of which has all its outcomes known."""
    if isinstance(origins, int | np.integer):
        require_count("The number of origins", origins, 1, MOST_ORIGINS)
        every = per_week(panel.step_days) if every is None else every
        require_count("--every", every, 1, 10_000)
        return _latest(panel, horizon, every)[-origins:]
    if every is not None:
        raise InputError("--every spaces the origins that epijax chooses. Drop it, or drop --origin.")
    many = isinstance(origins, Iterable) and not isinstance(origins, str)
    days = sorted({parse_day(day, "--origin") for day in (origins if many else [origins])})  # type: ignore
    require_count("The number of origins", len(days), 1, MOST_ORIGINS)
    newest = max([panel.dates[-1], *panel.releases[-1:]])
    for day in (days[0], days[-1]):
        if not panel.dates[0] <= day <= newest:
            raise InputError(
                f"--origin is {day.date()}; expected a date from {panel.dates[0].date()} to {newest.date()}."
            )
    return days


def _latest(panel: Panel, horizon: int, every: int) -> list[pd.Timestamp]:
    """With vintages, each is the release that first brought its last date."""
    days, reached = panel.dates, np.arange(len(panel.dates))
    if len(panel.releases):
        days, reached = panel.releases, np.full(len(panel.releases), -1)
        for log in (each.vintages for each in panel.series.values() if each.vintages):
            np.maximum.at(reached, days.searchsorted(log.releases)[log.release], log.step)
        reached = np.minimum(np.maximum.accumulate(reached), panel.dates.searchsorted(days, "right") - 1)
    coming = len(unsettled(panel.series[panel.series_name()], panel.step_days))
    chosen, latest = [], len(panel.dates) - 1 - coming - horizon
    for step, first in zip(*(each[::-1] for each in np.unique(reached, return_index=True)), strict=True):
        if _FEWEST_STEPS - 1 <= step <= latest:
            chosen.append(days[first])
            latest = step - every
    if not chosen:
        what = "releases" if len(panel.releases) else f"{unit(panel.step_days)}s"
        raise InputError(
            f"The data hold {len(days):,} {what}, too few to check a forecast {horizon} ahead. "
            "Give a shorter --horizon, or name the dates with --origin."
        )
    return chosen[::-1]
