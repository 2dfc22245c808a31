"""Lay rows of reports on a regular grid of days or weeks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epijax.data import limits
from epijax.data.errors import InputError
from epijax.data.vintages import Vintages

LINE_LIST = "A line list, with a row for each case, cannot be read: count the cases by date first."


@dataclass(frozen=True, eq=False)
class Records:
    """For each report: its region (a position in `regions`), its day and its value in each series."""

    regions: tuple[str, ...]
    region: np.ndarray
    day: np.ndarray
    values: dict[str, np.ndarray]
    source: str
    place: Callable[[int], str]
    sporadic: bool = False
    """Whether the reports may fall on any dates, as those of a survey do."""
    published: np.ndarray | None = None


def to_vintages(records: Records, dates: pd.DatetimeIndex, name: str) -> Vintages:
    step = dates.searchsorted(records.day)
    return Vintages.of(records.published, records.region, step, records.values[name])


def to_grid(records: Records) -> tuple[pd.DatetimeIndex, int, dict[str, np.ndarray]]:
    """The dates, the days between them, and each series as `reports[region, date]`."""
    if not (records.sporadic and np.ptp(records.day).astype(int) <= limits.YEARS * 366):
        _check_span(records)
    first = records.day.min()
    offset = (records.day - first).astype(np.int64)
    step = _step_days(records, offset)
    shape = (len(records.regions), int(offset.max()) // step + 1)
    limits.check(
        shape[0] * shape[1] * len(records.values), limits.CELLS, "regions x dates x series", records.source
    )

    cell = records.region.astype(np.int64) * shape[1] + offset // step
    reports = {}
    for name, values in records.values.items():
        if records.published is not None:
            dates = pd.date_range(first, periods=shape[1], freq=f"{step}D", unit="us")
            reports[name] = to_vintages(records, dates, name).newest(shape[0], 0, shape[1])[0]
            continue
        known = np.flatnonzero(~np.isnan(values))
        grid = np.full(shape[0] * shape[1], np.nan)
        grid[cell[known]] = values[known]
        if (lost := known[grid[cell[known]] != values[known]]).size:
            raise _disagreement(records, name, lost[0], known[cell[known] == cell[lost[0]]][-1])
        if (values[known] == 1).all() and np.isfinite(grid).sum() < len(known):
            raise InputError(f"{records.source}: dates repeat and every {name!r} is 1. {LINE_LIST}")
        reports[name] = grid.reshape(shape)
    return pd.date_range(first, periods=shape[1], freq=f"{step}D", unit="us"), step, reports


def _disagreement(records: Records, name: str, one: int, other: int) -> InputError:
    region = f" in {records.regions[records.region[one]]!r}" if len(records.regions) > 1 else ""
    values = records.values[name]
    return InputError(
        f"{records.source}, {records.place(one)} and {records.place(other)}: duplicate rows for "
        f"{records.day[one]}{region} disagree on {name!r} ({values[one]:.12g} and {values[other]:.12g}). "
        "Remove one, or name the column that tells them apart with --region-column. "
        "If they are strata, such as age groups, name their column with --by; if single cases, add them up."
    )


def _at(records: Records, entry: int) -> str:
    return f"{records.source}, {records.place(entry)}"


def _check_span(records: Records) -> None:
    days = np.sort(pd.unique(records.day.astype(np.int64)))
    if len(days) < 2:
        raise InputError(
            f"{records.source}: the only date is {records.day[0]}. Expected counts on several dates."
        )
    gaps = np.diff(days)
    before = int(gaps.argmax()) + 1
    fewer = min(before, len(days) - before)
    stranded = gaps.max() > 300 and gaps.max() > 20 * np.median(gaps) and fewer <= 2
    if stranded or days[-1] - days[0] > limits.YEARS * 366:
        entry = int(records.day.argmin() if before == fewer else records.day.argmax())
        reason = (
            f"lies {gaps.max():,} days from the rest"
            if stranded
            else f"makes a span of over {limits.YEARS} years"
        )
        raise InputError(
            f"{_at(records, entry)}: {records.day[entry]} {reason}. Correct the year, or remove it."
        )


def _step_days(records: Records, offset: np.ndarray) -> int:
    """Judged within regions, so that weekly series dated on different weekdays do not pass for daily."""
    if records.sporadic:
        return 7 if offset.any() and not (offset % 7).any() else 1
    stride = 2 * int(offset.max()) + 1
    gaps = np.diff(np.sort(records.region.astype(np.int64) * stride + offset))
    gaps = gaps[(gaps > 0) & (gaps <= stride // 2)]
    if not len(gaps):
        raise InputError(f"{records.source}: no region has more than one date. {LINE_LIST}")
    if (gaps.min() >= 28 and np.median(gaps) > 28) or (len(gaps) > 2 and np.gcd.reduce(gaps) not in (1, 7)):
        spacing = "a month" if 28 <= np.median(gaps) <= 31 else f"{np.median(gaps):.0f} days"
        raise InputError(f"{records.source}: the dates are {spacing} apart. Give daily or weekly counts.")
    if (gaps % 7 == 0).mean() <= 0.5 and not 6 <= gaps.min() <= np.median(gaps) <= 8:
        return 1
    weekday = offset % 7
    usual = weekday == np.bincount(weekday).argmax()
    if not usual.all():
        entry, name = int(usual.argmin()), pd.Timestamp(records.day[usual.argmax()]).day_name()
        raise InputError(
            f"{_at(records, entry)}: the data are weekly and dated on {name}s, "
            f"but {records.day[entry]} is not a {name}. Date every week by the same weekday."
        )
    return 7
