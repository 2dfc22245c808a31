"""Each region's forecast beside its latest reports, like for like: the table of `summary.csv`."""

import re
from dataclasses import astuple, dataclass, fields

import numpy as np
import pandas as pd

from epijax.data.errors import InputError
from epijax.data.forecast import Forecast, quantiles_of
from epijax.data.panel import Panel
from epijax.data.rates import is_rate
from epijax.data.reporting import silent_steps
from epijax.data.spans import cells, spans
from epijax.data.steps import unit
from epijax.data.vocabulary import CUMULATIVE, TOTAL


@dataclass(frozen=True)
class Outlook:
    """One region's row. `recent` and the forecast are totals over the same number of `steps`."""

    latest_date: pd.Timestamp = pd.NaT
    latest: float = np.nan
    steps: int = 0
    recent: float = np.nan
    recent_per_100k: float = np.nan
    forecast_date: pd.Timestamp = pd.NaT
    median: float = np.nan
    q05: float = np.nan
    q95: float = np.nan
    chance_of_rise: float = np.nan
    chance_of_fall: float = np.nan


def summarise(forecast: Forecast, panel: Panel) -> pd.DataFrame:
    """A row a region: the end of the forecast against the latest reports.

    Daily new counts are compared as totals over the same weekdays, so that a weekday pattern is not
    taken for a trend: the week that ends on the region's last report against the forecast's last week.
    A weekday that is missing from one side, or that the horizon does not reach, is left out of both.
    Weekly and current counts are compared as single values. `backlog` warns that the latest week
    holds a likely backlog, against which any forecast looks like a fall.
    """
    if forecast.samples is None:
        raise InputError(f"A summary adds up sample paths, and the forecast by {forecast.model} has none.")
    panel = panel.select(until=forecast.origins[-1])
    counts = panel.counts(forecast.series)
    new = panel.series[forecast.series].kind != "current"
    window = 7 if sums_weeks(panel, forecast.series) else 1
    row_of = {region: row for row, region in enumerate(panel.regions)}
    past, future = panel.dates, forecast.dates
    backlogged = _backlogged(panel, forecast.series)

    rows = []
    for region, paths in zip(forecast.regions, forecast.samples[-1], strict=True):
        row = row_of[region]
        reports = spread(counts.values[row], spans(panel.series[forecast.series], row, panel.step_days))
        if new and reports[-1] == 0:
            # Zeros at the end that stand for no report would make any forecast look like a rise.
            silent = silent_steps(reports, window)
            reports[np.logical_and.accumulate(silent[::-1])[::-1]] = np.nan
        outlook = _compare(reports, past, paths, future, window, panel.population[row])
        backlog = region in backlogged and _inflates(reports[-window:], outlook.recent)
        rows.append((region, panel.label(region), *astuple(outlook), backlog))
    return pd.DataFrame(rows, columns=["region", "name", *(each.name for each in fields(Outlook)), "backlog"])


def sums_weeks(panel: Panel, series: str) -> bool:
    """Whether the series is new counts by day, which are only comparable a week at a time."""
    return panel.step_days == 1 and panel.series[series].kind != "current"


def measure(panel: Panel, series: str) -> str:
    """What one value of the series is, in words: "cases per day"."""
    if panel.series[series].kind == "current":
        return f"{noun(series) or 'count'} on each date"
    return f"{noun(series) or 'count'} per {unit(panel.step_days)}"


def noun(series: str) -> str:
    """A column's name as it reads in a sentence; empty if it says nothing of what is counted."""
    # Running totals are forecast and shown as new counts.
    words = [word for word in re.split(r"[_\s]+", series) if not (CUMULATIVE.name(word) or TOTAL.name(word))]
    return "" if " ".join(words).lower() in ("value", "count") else " ".join(words)


def by_step(panel: Panel, series: str, row: int) -> np.ndarray:
    """One region's values by step, with each suppressed cell at its middle. NaN is unknown."""
    own = panel.series[series]
    values, span = own.filled[row], cells(own, row, panel.step_days).span
    # A proportion that is reported once a week is not a sum to share out among the days.
    return spread(values, np.minimum(span, 1) if span.max() > 1 and is_rate(series, values) else span)


def spread(values: np.ndarray, span: np.ndarray) -> np.ndarray:
    """One region's counts by step: a value that covers several steps is shared evenly, and NaN is unknown."""
    shared = np.where(span > 0, values / np.maximum(span, 1), np.nan)
    for end in np.flatnonzero(span > 1):
        shared[max(end - span[end] + 1, 0) : end] = shared[end]
    return shared


def _backlogged(panel: Panel, series: str) -> set[str]:
    week = panel.dates[panel.dates > panel.dates[-1] - pd.Timedelta(days=7)]
    # A backlog is judged against the week before it; any older ones would crowd it out of the finding.
    found = panel.select(since=week[0] - pd.Timedelta(days=7)).findings(series)
    pattern = f"backlog.*(?:{'|'.join(week.strftime('%Y-%m-%d'))})"
    return set(found["region"][found["finding"].astype(str).str.contains(pattern)])


def _inflates(week: np.ndarray, recent: float) -> bool:
    """Whether the week's largest report is in `recent`, and does more than make up for empty days."""
    week = np.nan_to_num(week)
    peak = week.argmax()
    empty = np.cumprod(week[:peak][::-1] == 0).sum()
    caught_up = empty and week[peak] / (empty + 1) <= 2 * np.delete(week, peak).max()
    return bool(recent >= week[peak] and not caught_up)


def _compare(
    reports: np.ndarray,
    past: pd.DatetimeIndex,
    paths: np.ndarray,
    future: pd.DatetimeIndex,
    window: int,
    population: float,
) -> Outlook:
    reported = np.flatnonzero(np.isfinite(reports))
    if not reported.size:
        return Outlook()
    last = reported[-1]
    before = reported[reported > last - window]
    after = np.arange(len(paths))[-window:]
    # Steps a whole number of windows apart fall on the same weekday.
    matched = (len(reports) + after[:, None] - before) % window == 0
    before, after = before[matched.any(axis=0)], after[matched.any(axis=1)]
    if not before.size:
        return Outlook(past[last], reports[last])

    # Shared counts add up with rounding error, which would turn a tie into a rise or a fall.
    recent = round(float(reports[before].sum()), 6)
    so_far = (past[last], reports[last], len(before), recent, 1e5 * recent / population)
    totals = paths[after].sum(axis=0)
    if np.isnan(totals).any():
        return Outlook(*so_far)
    median, low, high = quantiles_of(totals, [0.5, 0.05, 0.95])
    return Outlook(*so_far, future[-1], median, low, high, np.mean(totals > recent), np.mean(totals < recent))
