"""Allow for reports that are still to come."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real

import numpy as np
from jaxtyping import Float

from epijax.data.errors import InputError, require_count
from epijax.data.panel import Panel, require_panel
from epijax.data.rates import is_whole
from epijax.data.revisions import Completeness, learn, new_counts
from epijax.data.series import Series
from epijax.data.steps import per_week

type ReportingDelay = float | Sequence[float]

LEAST_SHARE = 0.1
"""A report that is less complete than this says too little, and is read as missing."""

_LEAST_DOUBT = 0.01
_GIVEN_ERROR = 0.25  # the part of a correction that is in doubt, where the delay was given and not learnt
_TREND_WEEKS = 26


def nowcast(panel: Panel, delay: ReportingDelay | None = None) -> Panel:
    """The panel with its newest reports raised to what they will likely become, and their `doubt`.

    How complete they are is learnt from the vintages, by region and age. Without vintages, `delay` is the
    mean number of days until a case is in the data, or the shares that are in by now, newest date first.
    `ej.fit` does this for every model.

    >>> import pandas as pd
    >>> weeks = pd.date_range("2024-01-06", periods=4, freq="7D")
    >>> panel = Panel(("A",), weeks, {"cases": Series([[200, 200, 180, 100]])}, 7)
    >>> nowcast(panel, delay=[0.5, 0.9]).counts().values
    array([[200., 200., 200., 200.]])
    """
    require_panel(panel)
    if delay is None and not len(panel.releases):
        return panel
    given = None if delay is None else _given(delay, panel)
    series = {}
    for name, each in panel.series.items():
        known = given or (learn(each, panel.step_days) if each.vintages else None)
        series[name] = _completed(each, known, per_week(panel.step_days)) if known else each
    return replace(panel, series=series, covariate_vintages={})


def without_last(panel: Panel, steps: int) -> Panel:
    """Without the newest `steps` dates, so that the origin moves back."""
    require_count("--drop-last", steps, 0, len(panel.dates) - 1)
    return panel.select(until=panel.dates[-1 - steps]) if steps else panel


def _given(delay: ReportingDelay, panel: Panel) -> Completeness:
    if isinstance(delay, Real) and 0 <= float(delay) <= 365:
        waiting = (float(delay) / (1 + float(delay))) ** np.arange(1, len(panel.dates) * panel.step_days + 1)
        share = 1 - waiting.reshape(-1, panel.step_days).mean(axis=1)
        share = share[: max((share < 0.999).sum(), 1)]
    else:
        share = np.asarray(delay)
        if share.ndim != 1 or share.dtype.kind not in "fi" or not ((share >= 0) & (share <= 1)).all():
            raise InputError(
                f"--reporting-delay is {delay!r}; give a mean of 0 to 365 days, or the shares from 0 to 1 "
                "that are reported by now, newest date first."
            )
    shares = np.tile(share[: len(panel.dates)], (len(panel.regions), 1))
    return Completeness(shares, (_GIVEN_ERROR * (1 - shares)) ** 2)


def _completed(series: Series, known: Completeness, period: int) -> Series:
    """Oldest first, add what is missing. How much depends on the report, and on the trend that led to it.

    Scaling up alone would leave a 0 at 0, and multiply the noise of a small, early report.
    """
    reported = new_counts(series.reports, series)
    counts, doubt = reported.copy(), np.zeros(reported.shape)
    whole = is_whole(reported)
    ages, end = known.share.shape[1], counts.shape[1]
    surprise = _trend_error(counts[:, : end - min(ages, 2 * period)], period)
    for age in range(ages - 1, -1, -1):
        at, share = end - 1 - age, np.maximum(known.share[:, age], 1e-3)
        scaled, trend = reported[:, at] / share, _trend(counts, at, period)
        level = np.maximum(np.fmax(trend, scaled), 1)
        variance = known.variance[:, age] + whole * abs(1 - share) / (share * level)
        of_trend = surprise + whole / level
        # The trend has a say only in the part that is missing, so a count is never lowered on its word.
        pull = np.isfinite(trend) * np.maximum(1 - share, 0) * variance / (variance + of_trend)
        counts[:, at] = scaled + pull * (np.nan_to_num(trend) - scaled)
        counts[share < LEAST_SHARE, at] = np.nan
        doubt[:, at] = np.sqrt((1 - pull) ** 2 * variance + pull**2 * of_trend)
    added = np.round(counts - reported) if whole else counts - reported
    dropped = np.isnan(counts) & np.isfinite(reported)
    added = np.nan_to_num(added).cumsum(axis=1) if series.kind == "cumulative" else np.nan_to_num(added)
    return replace(
        series,
        reports=np.where(dropped, np.nan, series.reports + added),
        vintages=None,
        doubt=np.where((doubt >= _LEAST_DOUBT) & np.isfinite(counts), doubt, 0.0),
    )


def _trend(counts: np.ndarray, at: int, period: int) -> Float[np.ndarray, " region"]:
    """The count of a week (or a month) before, moved on as the steps since have moved."""
    if at < 2 * period:
        return np.full(len(counts), np.nan)
    recent, before = counts[:, at - period : at], counts[:, at - 2 * period : at - period]
    both = np.isfinite(recent + before)
    recent, before = (np.where(both, each, 0).sum(axis=1) for each in (recent, before))
    # The offset damps growth where counts are few, and is nothing beside large ones or shares.
    offset = np.minimum(np.maximum(recent, before), 5) + 1e-300
    return counts[:, at - period] * np.clip((recent + offset) / (before + offset), 0.5, 2)


def _trend_error(counts: np.ndarray, period: int) -> Float[np.ndarray, " region"]:
    """The mean square of `_trend`'s relative error of late, drawn toward a half squared."""
    total, cases = np.full(len(counts), 2 * 0.5**2), np.full(len(counts), 2.0)
    for at in range(max(counts.shape[1] - _TREND_WEEKS * period, 0), counts.shape[1]):
        trend = _trend(counts, at, period)
        usable = counts[:, at] + trend > 0
        total[usable] += (2 * (counts[:, at] - trend)[usable] / (counts[:, at] + trend)[usable]) ** 2
        cases += usable
    return total / cases
