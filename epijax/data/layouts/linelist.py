"""Count a line list's cases by region and date and, where it says when they were reported, by release."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from epijax.data import columns, limits, strata
from epijax.data import vocabulary as words
from epijax.data.errors import InputError
from epijax.data.grid import distinct_days
from epijax.data.layouts import assemble, cases, regions
from epijax.data.layouts.hints import Hints
from epijax.data.names import listed
from epijax.data.notes import log, several
from epijax.data.numbers import parse_numbers
from epijax.data.panel import Panel, in_stratum
from epijax.data.periods import period_ends
from epijax.data.series import Series
from epijax.data.steps import DAY, MONTH, WEEK, shift, steps_between, unit
from epijax.data.table import Table, as_categories
from epijax.data.vintages import Vintages

UNKNOWN = "unknown"
_EVENTS = {"deaths": words.Words("death died"), "admissions": words.Words(r"admi\w* hospitali\w*")}


@dataclass(frozen=True, eq=False)
class _Tally:
    """`cell` places each case in the flattened regions x dates, and `release` among the `releases`."""

    shape: tuple[int, int]
    cell: np.ndarray
    releases: np.ndarray | None = None
    release: np.ndarray | None = None
    opened: np.ndarray | None = None
    """For each date, the first release in which it could have had a case."""

    def series(self, weight: np.ndarray) -> Series:
        size = self.shape[0] * self.shape[1]
        if self.releases is None or self.release is None or self.opened is None:
            return Series(np.bincount(self.cell, weight, size).reshape(self.shape))
        # Each cell starts as an explicit 0, so that what comes later shows as a late report.
        count, counted = len(self.releases), np.flatnonzero(weight)
        zeros = np.arange(size) * count + np.tile(self.opened, self.shape[0])
        keys = np.r_[zeros, self.cell[counted].astype(np.int64) * count + self.release[counted]]
        order = np.argsort(keys)
        keys, total = keys[order], np.r_[np.zeros(size), weight[counted]][order].cumsum()
        last = np.diff(keys, append=-1) != 0
        (cell, release), total = np.divmod(keys[last], count), total[last]
        total -= np.r_[0, total[np.diff(cell, append=-1) != 0]][cell]
        row, step = np.divmod(cell.astype(np.int32), np.int32(self.shape[1]))
        return Series.published(
            Vintages(self.releases, release.astype(np.int32), row, step, total), "new", self.shape
        )


def to_panel(table: Table, wanted: np.ndarray, hints: Hints) -> Panel:
    """The dates are those of all the rows, so that a `where` does not cut off the days with no case."""
    if hints.counts not in (None, "new") and not hints.secondary:
        raise InputError(f"{table.source}: a line list gives new counts. Drop --counts {hints.counts}.")
    dated = cases.dates_of(table, hints)
    rows = cases.counted(table, dated, wanted)
    if not rows.any():
        raise InputError(f"{table.source}: no case with a date is left. Drop or change a --where.")
    by = strata.column_of(table, hints.streams) if hints.by is None else table.column(hints.by)
    free = [at for at in range(len(table.names)) if at not in (dated.column, dated.report_column, by)]
    region = _region_column(table, free, hints)
    names = regions.names_of(table, None) if region is None else _known(table, region, rows)
    groups = None if by is None else _known(table, by, rows)
    weights = {name: _weights(table, name, hints) for name in hints.column if table.has(name)}
    if not weights:
        rows[cases.repeats(table, dated, rows, [names] if groups is None else [names, groups])] = False
        weights = {_name(table, dated, hints): np.broadcast_to(1.0, len(rows))}

    timed = ~np.isnat(dated.days.day)
    reported = None if dated.reported is None else cases.report_days(table, dated, timed)
    dates, step_days, step = _steps(dated, timed, reported, hints, table.source)
    inside = (step >= 0) & (step < len(dates))
    if partial := (rows[timed] & ~inside).sum():
        log.warning(
            f"{table.source}: left out {several(partial, 'case')} of a part {unit(step_days)} at either end."
        )
    kept = rows[timed] & inside
    rows[timed] = kept
    log.info(f"A line list of {several(kept.sum(), 'row')}, counted by {table.names[dated.column]!r}.")

    shape = len(names.categories), len(dates)
    size = shape[0] * shape[1] * (len(weights) + len(hints.covariates))
    size *= 1 if groups is None else len(groups.categories) + 1
    limits.check(
        size, limits.CELLS if reported is None else limits.ROWS, "regions x dates x series", table.source
    )
    cell = names.codes[rows].astype(np.int32) * shape[1] + step[kept]
    tally = _Tally(shape, cell, *(() if reported is None else _releases(reported, dates, step, kept)))

    def with_parts(totals: dict[str, np.ndarray]) -> dict[str, Series]:
        series = {name: tally.series(weight[rows]) for name, weight in totals.items()}
        for at, stratum in enumerate(() if groups is None else groups.categories):
            own = groups is not None and groups.codes[rows] == at
            series |= {in_stratum(name, stratum): tally.series(w[rows] * own) for name, w in totals.items()}
        return series

    panel = Panel(
        tuple(names.categories),
        dates,
        with_parts(weights),
        step_days,
        regions.population_of(table, free if groups is None else [], names),
        labels=regions.labels_of(
            table, [at for at in free if columns.names_regions(table.names[at])], region
        ),
        source=table.source,
        strata=() if groups is None else tuple(groups.categories),
    )
    return assemble.with_covariates(
        panel, with_parts({n: _weights(table, n, hints) for n in hints.covariates})
    )


def _name(table: Table, dated: cases.Dated, hints: Hints) -> str:
    name = next((name for name, event in _EVENTS.items() if event.within(table.names[dated.column])), "cases")
    for asked in hints.column:
        if asked.casefold() != name:
            table.column(asked)
    return name


def _weights(table: Table, name: str, hints: Hints) -> np.ndarray:
    return np.nan_to_num(parse_numbers(table, [table.column(name)], hints.decimal)[0])


def _region_column(table: Table, free: list[int], hints: Hints) -> int | None:
    """Only its name can tell it from an outcome or a hospital. A code and its label count as one."""
    if hints.region_column is not None:
        return table.column_or_none(hints.region_column)
    named = [at for at in free if columns.names_regions(table.names[at]) and table.sample(at)]
    named = [at for at in named if not words.BIRTH.within(table.names[at])]
    named = [at for at in named if len(set(table.places(at).categories) - {""}) > 1] or named[:1]
    coded = [at for at in named if words.CODE.within(table.names[at])]
    if len(named) == 2 and len(coded) == 1 and columns.label_column(table, named, coded[0]) is not None:
        return coded[0]
    if len(named) > 1:
        raise InputError(
            f"{table.source}: any of {listed(table.names[at] for at in named)} could hold the regions. "
            "Choose one with --region-column, or count all cases together with --region-column none."
        )
    return next(iter(named), None)


def _known(table: Table, column: int, rows: np.ndarray) -> pd.Categorical:
    """The regions or strata of the `rows`, in order of name. A case without one is still a case."""
    text = table.places(column)
    if blank := (np.asarray(text == "") & rows).sum():
        log.warning(
            f"{table.source}: {several(blank, 'case')} with no {table.names[column]!r} put in {UNKNOWN!r}."
        )
    unknown = next((name for name in text.categories if name.casefold() == UNKNOWN), UNKNOWN)
    names = as_categories(np.array([name or unknown for name in text.categories], object))[text.codes]
    used = names.categories[np.unique(names.codes[rows])]
    return names.set_categories(sorted(used, key=_natural))


def _natural(name: str) -> list[str | int]:
    """So that 5-17 comes before 18-64."""
    return [
        int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"([0-9]{1,9})", name))
    ]


def _steps(
    dated: cases.Dated, timed: np.ndarray, reported: np.ndarray | None, hints: Hints, source: str
) -> tuple[pd.DatetimeIndex, int, np.ndarray]:
    """The whole steps from the first case to the last case or report, their length, and each case's."""
    codes, days = distinct_days(dated.days.day[timed])
    written = dated.days.step_days or DAY
    step_days = {None: written, "week": WEEK, "month": MONTH}[hints.sum_by]
    if written not in (DAY, step_days):
        raise InputError(f"{source}: the cases are dated by {unit(written)}. Drop --sum-by {hints.sum_by}.")
    ends = days if written == step_days != MONTH else period_ends(days, step_days, hints.weeks or "iso")
    start = ends[0]
    if written != step_days:
        start = period_ends(days[:1] - np.timedelta64(1, "D"), step_days, hints.weeks or "iso")[0]
        start = shift(start, 1, step_days)[0].to_numpy()
    last = ends[-1] if written == step_days else days[-1]
    if reported is not None:
        last = max(days[-1], reported.max()) if written == DAY else np.nanmax(dated.reported)
    count = int(steps_between(start, last, step_days)) + 1
    if count < 2:
        raise InputError(f"{source}: the cases span under two whole {unit(step_days)}s. Drop --sum-by.")
    steps = steps_between(start, ends, step_days).astype(np.int32)
    return shift(start, np.arange(count), step_days), step_days, steps[codes]


def _releases(
    reported: np.ndarray, dates: pd.DatetimeIndex, step: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The releases, that of each case `kept`, and that which first holds each date."""
    codes, days = distinct_days(reported)
    # A day without a report is news too, unless reports come once a week or a month.
    releases = np.arange(days[0], days[-1] + np.timedelta64(1, "D")) if cases.spacing(days) is None else days
    release = releases.searchsorted(days).astype(np.int32)[codes]
    # The dates before the first case known at the time must not show until an earlier case is reported.
    known = np.full(len(dates), len(releases) - 1, np.int32)
    np.minimum.at(known, step.clip(0, len(dates) - 1), release)
    opened = np.maximum(np.minimum.accumulate(known), releases.searchsorted(dates.to_numpy("datetime64[D]")))
    return releases, np.maximum(release[kept], opened[step[kept]]).astype(np.int32), opened
