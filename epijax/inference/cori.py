"""Rt from the renewal equation in a sliding window (Cori et al. 2013, American Journal of Epidemiology)."""

from numbers import Integral, Real

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.special import gammaincinv

from epijax.data.errors import InputError
from epijax.data.late import nowcast
from epijax.data.panel import Panel, require_panel
from epijax.data.series import Series
from epijax.data.spans import cells
from epijax.data.steps import MONTH
from epijax.inference.interval import Given, interval_of

_LEVELS = {"q05": 0.05, "q50": 0.5, "q95": 0.95}
_COVERED = 0.95


def cori(
    panel: Panel,
    serial_interval: Given,
    window: int = 7,
    prior_mean: float = 5,
    prior_sd: float = 5,
    imported: str | None = None,
    *,
    series: str | None = None,
) -> pd.DataFrame:
    """Rt over the `window` days up to each report: `region, date, cases, mean, sd, q05, q50, q95, early`.

    `serial_interval` is `(mean, sd)` in days, or the shares of days 0, 1, 2, ... The prior is a gamma.
    `imported` names a covariate or series of cases that infect others but were infected elsewhere; `series`
    then holds local cases only. `early` marks windows whose infectors may precede the data.

    >>> import epijax as ej
    >>> rt = ej.cori(ej.read("example:baltimore-1918"), (2.6, 1.5)).set_index("date")
    >>> bool(rt.loc["1918-10-01", "q05"] > 1 > rt.loc["1918-11-01", "q95"])
    True
    """
    shares = interval_of(serial_interval, "serial interval").by_day()
    _check(panel, window, prior_mean, prior_sd)
    panel = nowcast(panel)
    if imported in panel.categories:
        raise InputError(f"{imported!r} holds categories; expected counts of imported cases.")
    if imported is not None and imported not in panel.covariates:
        imported = panel.series_name(imported)
    name = panel.series_name(series or next((each for each in panel.series if each != imported), None))
    if panel.series[name].kind == "current" or name == imported:
        raise InputError(f"Rt by Cori needs new local cases, which {name!r} is not. Choose another series.")
    arrivals = None
    if imported is not None:
        arrivals = (
            Series(panel.covariates[imported]) if imported in panel.covariates else panel.series[imported]
        )

    step, tables = panel.step_days, []
    for row, region in enumerate(panel.regions):
        local, reported = _by_day(panel.series[name], row, step)
        infectors = _filled(local)
        if arrivals is not None:
            infectors += _filled(_by_day(arrivals, row, step)[0])
        infectivity = np.convolve(infectors, shares)[: len(local)]
        # The first day's cases have no infectors in the data, so the first window starts a day later.
        age = np.arange(len(local)) - np.isfinite(local).argmax() - window + 1
        cases, exposure = (
            np.convolve(np.where(np.isfinite(local), daily, 0), np.ones(window))[: len(local)]
            for daily in (local, infectivity)
        )
        ends = np.flatnonzero(reported & (age >= 1) & (exposure > 0))
        shape = (prior_mean / prior_sd) ** 2 + cases[ends]
        scale = 1 / (prior_mean / prior_sd**2 + exposure[ends])
        table = {
            "region": region,
            "date": panel.dates[ends // step],
            "cases": cases[ends].round(6),
            "mean": shape * scale,
            "sd": np.sqrt(shape) * scale,
            **{column: gammaincinv(shape, level) * scale for column, level in _LEVELS.items()},
            "early": shares.cumsum()[np.minimum(age[ends], len(shares) - 1)] < _COVERED,
        }
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def _check(panel: Panel, window: int, prior_mean: float, prior_sd: float) -> None:
    require_panel(panel)
    if panel.step_days == MONTH:
        raise InputError("Rt by Cori needs daily or weekly counts; a month holds too many generations.")
    if not isinstance(window, Integral) or not 1 <= window <= 366 or window % panel.step_days:
        expected = "days from 1 to 366" if panel.step_days == 1 else "weeks, in days: 7, 14, ..."
        raise InputError(f"The window is {window!r}; give a whole number of {expected}.")
    if not all(isinstance(x, Real) and 0 < float(x) < np.inf for x in (prior_mean, prior_sd)):
        raise InputError(f"The prior has mean {prior_mean!r} and sd {prior_sd!r}; give two numbers above 0.")


def _by_day(
    series: Series, row: int, step: int
) -> tuple[Float[np.ndarray, " day"], Bool[np.ndarray, " day"]]:
    """Counts by day, NaN where no report covers one, and the days on which a report ends.

    A report that covers several days is shared out at the growth rate since the report before it.
    """
    values, span, *_ = cells(series, row, step)
    at = np.flatnonzero(span)
    counts, lengths, ends = values[at], step * span[at], step * (at + 1) - 1
    growth = np.zeros(len(at))
    if len(at) > 1:
        growth[1:] = np.diff(np.log((counts + 0.5) / lengths)) / np.diff(ends - lengths / 2)
        growth[0] = growth[1]
    report = np.repeat(np.arange(len(at)), lengths)
    back = lengths.cumsum()[report] - 1 - np.arange(len(report))
    weight = np.exp(-growth[report] * back)
    shared, day = counts[report] * weight / np.bincount(report, weight)[report], ends[report] - back
    daily = np.full(step * len(span), np.nan)
    daily[day[day >= 0]] = shared[day >= 0]
    return daily, np.isin(np.arange(len(daily)), ends)


def _filled(daily: Float[np.ndarray, " day"]) -> Float[np.ndarray, " day"]:
    """Unreported cases still infect others: a gap is bridged by steady growth. None precede the data."""
    known = np.flatnonzero(np.isfinite(daily))
    if not known.size:
        return np.zeros(len(daily))
    bridged = np.expm1(np.interp(np.arange(len(daily)), known, np.log1p(daily[known]), left=0))
    return np.where(np.isfinite(daily), daily, bridged)
