"""The one way in for data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from epijax.data import jhu, late
from epijax.data.counts import Kind
from epijax.data.errors import InputError
from epijax.data.examples import load_example
from epijax.data.files import open_table
from epijax.data.join import join
from epijax.data.layouts import Hints, rows, to_panel
from epijax.data.layouts.assemble import with_covariates
from epijax.data.layouts.hints import SumBy
from epijax.data.layouts.measures import offers
from epijax.data.layouts.wide import refuse_extras
from epijax.data.panel import Date, Panel, parse_day, split_stratum
from epijax.data.periods import Weeks
from epijax.data.population import Population, load_population, with_population
from epijax.data.steps import MONTH
from epijax.data.table import Table, as_text, from_frame

type Source = str | PathLike[str] | pd.DataFrame | pd.Series | Panel

_FRAME = "DataFrame"


def read(
    source: Source | Sequence[Source],
    *,
    region: str | Iterable[str] | None = None,
    since: Date | None = None,
    until: Date | None = None,
    where: Mapping[str, object] | None = None,
    as_of: Date | None = None,
    drop_last: int = 0,
    reporting_delay: late.ReportingDelay | None = None,
    nowcast: bool = True,
    counts: Kind | None = None,
    population: Population | None = None,
    column: str | Iterable[str] | None = None,
    covariates: str | Iterable[str] | None = None,
    by: str | None = None,
    streams: Mapping[str, Kind] | None = None,
    date_column: str | None = None,
    region_column: str | None = None,
    report_column: str | None = None,
    line_list: bool = False,
    sum_by: SumBy | None = None,
    weeks: Weeks | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Panel:
    """Read counts or a line list from a path, a DataFrame, a Panel, "example:NAME" or "jhu:NAME".

    `region`, `since`, `until` and `column` choose what to keep, and `where` the rows, by a value or several
    for each column. `as_of` keeps what had been published by a date. Late reports are learnt from vintages,
    unless `nowcast` is false; without vintages, give a `reporting_delay` or `drop_last` so many dates.

    `population` is a number, a mapping or a table. `covariates` name columns to keep as raw numbers, and `by`
    the column of strata, such as age groups. `streams` are the series that a model observes and their kinds;
    they stand in for `column` and `by` if the table has them all. The rest settle what a file leaves open,
    and an `InputError` asks for them when they are needed. A list of sources is joined side by side.

    >>> read("example:boarding-school", until="1978-01-24").counts().values
    array([[ 3.,  8., 26.]])
    """
    if not isinstance(where or {}, Mapping):
        raise InputError(f"where is {where!r}; expected a mapping such as {{'indicator': 'cases'}}.")
    hints = Hints(
        counts=counts,
        column=_names(column),
        covariates=_names(covariates),
        where={name: _values(values) for name, values in (where or {}).items()},
        by=by,
        streams=streams or {},
        date_column=date_column,
        region_column=region_column,
        report_column=report_column,
        line_list=line_list,
        sum_by=sum_by,
        weeks=weeks,
        dayfirst=dayfirst,
        decimal=decimal,
    )
    people = None if population is None else load_population(population)

    sources = list(source) if isinstance(source, list | tuple) else [source]
    opened = [_open(each, _names(hints.column), sheet, encoding) for each in sources]
    look_up = None
    if isinstance(people, Table) and jhu.is_look_up(people) and any(_is_jhu(each, hints) for each in opened):
        look_up, people = people, None
    panel = _to_panel(opened[0], look_up, hints) if len(opened) == 1 else _joined(opened, look_up, hints)
    panel = panel if as_of is None else panel.as_of(parse_day(as_of, "--as-of"))
    panel = _delayed(panel if nowcast else panel.without_vintages(), reporting_delay)
    panel = late.without_last(panel.select(region, since, until), drop_last)
    return panel if people is None else with_population(panel, people)


def _delayed(panel: Panel, delay: late.ReportingDelay | None) -> Panel:
    if delay is not None and len(panel.releases):
        raise InputError(
            f"{panel.source or 'Panel'}: has vintages, from which the reporting delay is learnt. "
            "Drop --reporting-delay, or add --no-nowcast to use it in their place."
        )
    return panel if delay is None else late.nowcast(panel, delay)


def _names(names: str | Iterable[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)


def _values(given: object) -> tuple[str, ...]:
    return tuple(
        map(as_text, given if isinstance(given, Iterable) and not isinstance(given, str) else [given])
    )


def _open(source: object, columns: tuple[str, ...], sheet: str | None, encoding: str | None) -> Table | Panel:
    if isinstance(source, Panel):
        return source
    if isinstance(source, str) and source.startswith("example:"):
        return load_example(source.removeprefix("example:"))
    if isinstance(source, str) and source.startswith("jhu:"):
        return jhu.download(source.removeprefix("jhu:"), columns)
    if isinstance(source, pd.Series):
        source = source.to_frame("value" if source.name is None else source.name)
    if isinstance(source, pd.DataFrame):
        return from_frame(source, _FRAME)
    if isinstance(source, str | PathLike):
        return open_table(Path(source).expanduser(), sheet, encoding)
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a DataFrame, example:NAME or jhu:NAME."
    )


def _is_jhu(opened: Table | Panel, hints: Hints) -> bool:
    return isinstance(opened, Table) and jhu.is_time_series(opened) and hints.region_column is None


def _to_panel(opened: Table | Panel, look_up: Table | None, hints: Hints) -> Panel:
    if isinstance(opened, Panel):
        options = {"--where": hints.where, "--line-list": hints.line_list, "--sum-by": hints.sum_by}
        if not hints.secondary and (given := [option for option, value in options.items() if value]):
            raise InputError(f"{opened.source or 'Panel'}: is no table of rows. Drop {given[0]}.")
        return _narrowed(opened, hints)
    if _is_jhu(opened, hints):
        refuse_extras(opened.source, hints)
        if look_up is None and opened.source != _FRAME:
            look_up = jhu.look_up_beside(Path(opened.source))
        return _narrowed(jhu.to_panel(opened.keep(rows.wanted(opened, hints)), look_up, hints), hints)
    kind = hints.counts or ("cumulative" if jhu.is_time_series(opened) else None)
    return to_panel(opened, replace(hints, counts=kind))


def _joined(opened: list[Table | Panel], look_up: Table | None, hints: Hints) -> Panel:
    if not opened:
        raise InputError("The list of sources is empty. Give at least one.")
    own = [_own_hints(each, hints) for each in opened]
    for name in hints.where.keys() - {name for each in own for name in each.where}:
        raise InputError(f"--where names {name!r}, but none of the sources has that column.")
    panels = [_to_panel(opened[0], look_up, own[0])]
    for each, its in zip(opened[1:], own[1:], strict=True):
        beside = replace(its, secondary=True, line_list=False, beside_months=panels[0].step_days == MONTH)
        panels.append(_to_panel(each, look_up, beside))
    # Narrowing puts the series in the order asked for, and names any that no source has.
    return _narrowed(join(panels), replace(hints, counts=None))


def _own_hints(opened: Table | Panel, hints: Hints) -> Hints:
    """The hints without the columns that another source must have."""

    def has(name: str | None) -> bool:
        if isinstance(opened, Table):
            return name is not None and offers(opened, name, hints)
        return name in opened.series or name in opened.covariates

    def own(name: str | None) -> str | None:
        return name if has(name) or name == "none" else None

    return replace(
        hints,
        column=tuple(filter(has, hints.column)),
        covariates=tuple(filter(has, hints.covariates)),
        streams={key: kind for key, kind in hints.streams.items() if has(key) or has(split_stratum(key)[0])},
        where={
            name: values
            for name, values in hints.where.items()
            if isinstance(opened, Table) and opened.has(name)
        },
        by=own(hints.by),
        date_column=own(hints.date_column),
        region_column=own(hints.region_column),
        report_column=own(hints.report_column),
    )


def _narrowed(panel: Panel, hints: Hints) -> Panel:
    """Apply to a ready panel the options that can still change it."""
    if hints.by is not None and not panel.strata:
        raise InputError(f"{panel.source or 'Panel'}: has no strata to read by {hints.by!r}. Drop --by.")
    moved = [panel.series_name(name) for name in hints.covariates if name not in panel.covariates]
    covariates = {part: panel.series[part] for name in moved for part in panel.with_parts(name)}
    totals = [*map(panel.series_name, hints.column)] or [name for name in panel.totals if name not in moved]
    names = [*totals, *(part for name in totals for part in panel.with_parts(name))]
    series = {name: panel.series[name] for name in names}
    if hints.counts is not None:
        series = {name: replace(each, kind=hints.counts) for name, each in series.items()}
    return with_covariates(replace(panel, series=series), covariates)
