"""Turn a long or wide table into a Panel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from epijax.data import columns, strata, vocabulary
from epijax.data.counts import Kind
from epijax.data.dates import is_week_or_month, parse_dates
from epijax.data.errors import InputError
from epijax.data.grid import Records, to_grid, to_vintages
from epijax.data.kinds import infer_kind, is_survey, named_kind
from epijax.data.numbers import is_number, parse_numbers
from epijax.data.panel import Panel, split_stratum
from epijax.data.population import parse_population
from epijax.data.series import Series
from epijax.data.table import Table, as_text

ONLY_REGION = "all"
ONLY_SERIES = "value"


@dataclass(frozen=True)
class Hints:
    """What the user has said about a table. See `read`."""

    counts: Kind | None = None
    column: Sequence[str] = ()
    date_column: str | None = None
    region_column: str | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    covariates: Sequence[str] = ()
    by: str | None = None
    streams: Mapping[str, Kind] = field(default_factory=dict)
    secondary: bool = False
    """Whether the table is joined to an earlier one, and so holds no default series."""


def to_panel(table: Table, hints: Hints) -> Panel:
    dated = columns.header_dates(table) if hints.date_column is None else []
    return _dates_across(table, dated, hints) if dated else _dates_down(table, hints)


def records_across(table: Table, regions: pd.Categorical, name: str, hints: Hints) -> Records:
    """The reports of a table that has a row for each of `regions` and a column for each date."""
    dated, count = columns.header_dates(table), len(table.rows)
    headings = [table.names[column] for column in dated]

    def place(at: int) -> str:
        return f"{table.source}, heading of column {dated[at] + 1}"

    days = parse_dates(headings, hints.dayfirst, place)
    if np.isnat(days).any():
        at = int(np.isnat(days).argmax())
        raise InputError(
            f"{place(at)}: {headings[at]!r} lies among dates but is not one. Correct or remove it."
        )
    return Records(
        tuple(regions.categories),
        np.tile(regions.codes, len(dated)),
        np.repeat(days, count),
        {name: parse_numbers(table, dated, hints.decimal).ravel()},
        table.source,
        lambda entry: f"{table.row(entry % count)} under {headings[entry // count]!r}",
    )


def _dates_across(table: Table, dated: list[int], hints: Hints) -> Panel:
    """A row for each region."""
    refuse_extras(table.source, hints)
    free = [column for column in range(len(table.names)) if not dated[0] <= column <= dated[-1]]
    wanted = np.array([not _is_note(table, dated, row) for row in range(len(table.rows))])
    table = table.keep(wanted) if wanted.any() else table
    region = _region(table, free, np.zeros(len(table.rows), np.int64), hints)
    if region is None:
        region = next((column for column in free if table.sample(column)), None)
    regions = _region_names(table, region)
    panel = _assemble(records_across(table, regions, next(iter(hints.column), ONLY_SERIES), hints), hints)
    return _labelled(_with_population(panel, table, free, regions), table, free, region, regions)


def refuse_extras(source: str, hints: Hints) -> None:
    """Strata and covariates need a table whose dates run down a column."""
    if wanted := [*([] if hints.by is None else [hints.by]), *hints.covariates]:
        raise InputError(
            f"{source}: has a column for each date, so {wanted[0]!r} cannot be read from it. "
            "Give a table with a column of dates and a row for each report."
        )


def _is_note(table: Table, dated: list[int], row: int) -> bool:
    """A row with no counts is a note, unless it starts with what could be the name of a silent region."""
    if any(is_number(as_text(table.cells[column][row])) for column in dated):
        return False
    text = as_text(table.cells[0][row])
    return not text[:1].isalnum() or len(text.split()) > 3 or ":" in text


def _dates_down(table: Table, hints: Hints) -> Panel:
    """A row for each date, or for each region and date."""
    date = columns.date_column(table) if hints.date_column is None else table.column(hints.date_column)
    table, day = _dated_rows(table, date, hints.dayfirst)
    by = strata.column_of(table, hints.streams) if hints.by is None else table.column(hints.by)
    if by is not None:
        kept = strata.without_totals(table, by)
        table, day = table.keep(kept), day[kept]
    chosen = list(dict.fromkeys(map(table.column, hints.column))) or _observed(table, hints)
    covariates = {name: table.column(name) for name in hints.covariates}
    release = table.column("as_of") if table.has("as_of") else None
    published = None if release is None else _dated_rows(table, release, hints.dayfirst)[1]
    taken = (date, by, release, *chosen, *covariates.values())
    free = [column for column in range(len(table.names)) if column not in taken]
    _refuse_overflow(table)
    may_be_wide = by is None and not covariates
    if may_be_wide and not (chosen or hints.region_column) and (coded := columns.coded_regions(table, free)):
        return _regions_across(table, coded, day, hints)
    groups = None if by is None else table.places(by)
    slot = day.astype(np.int64)
    if groups is not None:
        slot = slot * len(groups.categories) + groups.codes
    region = _region(table, free, slot, hints)
    regions = _region_names(table, region)
    units = regions if groups is None else strata.crossed(regions, groups)
    if by is None:
        strata.refuse_unnamed(table, free, slot, region, hints.region_column is not None)
    _refuse_vintages(table, free, units, day)

    spoken_for = (region, columns.population_column(table))
    free_of_roles = [column for column in free if column not in spoken_for]
    holds_counts = any(vocabulary.COUNT.within(table.names[column]) for column in free_of_roles)
    if hints.secondary and covariates and not (chosen or holds_counts):
        # A Panel needs a series; `join` drops one that is also a covariate.
        chosen, hints = list(covariates.values()), replace(hints, counts="new")
    counts = chosen or columns.count_columns(table, free_of_roles)
    familiar = chosen or [column for column in counts if vocabulary.COUNT.within(table.names[column])]
    if may_be_wide and region is None and not familiar and len(counts) > 1:
        return _regions_across(table, counts, day, hints)
    if not chosen:
        familiar.sort(key=lambda column: not vocabulary.CASES.within(table.names[column]))

    def records(wanted: dict[str, int]) -> Records:
        values = {name: parse_numbers(table, [column], hints.decimal)[0] for name, column in wanted.items()}
        names = tuple(units.categories)
        return Records(names, units.codes, day, values, table.source, table.row, hints.secondary, published)

    def assemble(wanted: list[int], hints: Hints) -> Panel:
        asked = {column: name for name, column in covariates.items()}
        names = map(asked.get, wanted, _headings(table, wanted))
        return _assemble(records(dict(zip(names, wanted, strict=True))), hints)

    panel = assemble(familiar or counts, hints)
    for column in counts:
        if familiar and column not in familiar:
            # Beside known counts, an unclear column such as a temperature is no reason to stop.
            with suppress(InputError):
                extra = assemble([column], replace(hints, secondary=True))
                panel = replace(panel, series={**panel.series, **extra.series})
    if covariates:
        panel = replace(panel, covariates=to_grid(records(covariates))[2])
    panel = _with_population(panel, table, free, units)
    if groups is not None:
        panel = strata.folded(panel, list(regions.categories), list(groups.categories))
    return _labelled(panel, table, free, region, regions)


def _observed(table: Table, hints: Hints) -> list[int]:
    """The columns of the `streams`. If one is absent, all counts are read, for the model to suggest from."""
    names = list(dict.fromkeys(name if table.has(name) else split_stratum(name)[0] for name in hints.streams))
    return list(map(table.column, names)) if all(map(table.has, names)) else []


def _regions_across(table: Table, counts: list[int], day: np.ndarray, hints: Hints) -> Panel:
    """A column for each region."""
    records = Records(
        tuple(_headings(table, counts)),
        np.repeat(np.arange(len(counts)), len(day)),
        np.tile(day, len(counts)),
        {ONLY_SERIES: parse_numbers(table, counts, hints.decimal).ravel()},
        table.source,
        lambda entry: table.row(entry % len(day)),
    )
    return _without_total(_assemble(records, hints))


def _headings(table: Table, counts: list[int]) -> list[str]:
    names = [table.names[column] or ONLY_SERIES for column in counts]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(
            f"{table.source}: several columns are headed {name!r}. Rename or remove all but one."
        )
    return names


def _dated_rows(table: Table, date: int, dayfirst: bool | None) -> tuple[Table, np.ndarray]:
    """The rows that have a date, and their dates. Any other row must be a note or a total."""
    text = table.text(date)
    distinct = parse_dates(
        list(text.categories), dayfirst, lambda at: table.place(int((text.codes == at).argmax()), date)
    )
    day = distinct[text.codes]
    undated = np.isnat(day)
    for row in np.flatnonzero(undated).tolist():
        cells = [as_text(cells[row]) for cells in table.cells]
        has_counts = any(is_number(cell) for column, cell in enumerate(cells) if column != date)
        if undated.all() or (has_counts and not any(map(vocabulary.TOTAL.within, cells))):
            found = f"{cells[date][:60]!r} is not a date" if cells[date] else "the date is empty"
            advice = " Months and numbered weeks cannot be read." if is_week_or_month(cells[date]) else ""
            raise InputError(
                f"{table.place(row, date)}: {found}.{advice} Write it as 2024-01-31, or remove the row."
            )
    return table.keep(~undated), day[~undated]


def _region(table: Table, free: list[int], day: np.ndarray, hints: Hints) -> int | None:
    if hints.region_column is not None:
        return table.column(hints.region_column)
    return columns.region_column(table, free, day)


def _region_names(table: Table, region: int | None) -> pd.Categorical:
    if region is None:
        return pd.Categorical.from_codes(np.zeros(len(table.rows), int), [ONLY_REGION])
    names = table.places(region)
    if "" in names.categories:
        raise InputError(
            f"{table.place(int((names == '').argmax()), region)}: the region is empty. "
            "Fill it in, or choose another --region-column."
        )
    return names


def _refuse_vintages(table: Table, free: list[int], regions: pd.Categorical, day: np.ndarray) -> None:
    for column in free:
        name = table.names[column]
        if vocabulary.VINTAGE.within(name):
            rows = pd.DataFrame({"region": regions.codes, "day": day, "vintage": table.text(column).codes})
            if rows.drop_duplicates().duplicated(["region", "day"]).any():
                raise InputError(
                    f"{table.source}: the column {name!r} gives several versions of the same dates, "
                    "and vintages cannot be read. Keep one version of each date, such as the newest."
                )


def _refuse_overflow(table: Table) -> None:
    """An unquoted 1,234 in a CSV file spills past the header, and would otherwise be read as 1."""
    last = max((column for column, name in enumerate(table.names) if name), default=len(table.names))
    for column in range(last + 1, len(table.names) if table.separator else 0):
        text = table.text(column)
        if spilled := [cell for cell in text.categories if is_number(cell)]:
            row = table.row(int((text == spilled[0]).argmax()))
            raise InputError(
                f"{table.source}, {row}: {spilled[0]!r} is under no heading. "
                f'Add one, or put "quotes" round cells that hold {table.separator!r}.'
            )


def _assemble(records: Records, hints: Hints) -> Panel:
    dates, step_days, reports = to_grid(records)
    series: dict[str, Series] = {}
    for name, values in reports.items():
        settled = replace(hints, secondary=hints.secondary or bool(series))
        kind = _kind(name, values, step_days, settled, records.source)
        log = None if records.published is None else to_vintages(records, dates, name)
        series[name] = Series(values, kind, vintages=log)
    if all(np.isnan(values).all() for values in reports.values()):
        raise InputError(f"{records.source}: every count is missing. Choose a --column that holds numbers.")
    return Panel(records.regions, dates, series, step_days, source=records.source)


def _kind(name: str, reports: np.ndarray, step_days: int, hints: Hints, source: str) -> Kind:
    """--counts speaks for the first series, and for any other that neither its name nor a model settles."""
    levels = {split_stratum(key)[0].casefold() for key, kind in hints.streams.items() if kind == "current"}
    known = named_kind(name) or ("current" if split_stratum(name)[0].casefold() in levels else None)
    if kind := (known or hints.counts) if hints.secondary else (hints.counts or known):
        return kind
    if hints.secondary and is_survey(name, reports, step_days):
        return "current"
    return infer_kind(name, reports, source)


def _with_population(panel: Panel, table: Table, free: list[int], regions: pd.Categorical) -> Panel:
    if (column := columns.population_column(table)) not in free:
        return panel
    latest = pd.Series(parse_population(table, column)).groupby(regions.codes).last()
    return replace(panel, population=latest.reindex(range(len(panel.regions))).to_numpy())


def _labelled(
    panel: Panel, table: Table, free: list[int], region: int | None, regions: pd.Categorical
) -> Panel:
    """Add the regions' names that the table holds."""
    if region is not None:
        label = columns.label_column(table, [column for column in free if column != region], region)
        if label is not None:
            names = table.text(label)[np.unique(regions.codes, return_index=True)[1]]
            panel = replace(
                panel, labels={code: name for code, name in zip(panel.regions, names, strict=True) if name}
            )
    return _without_total(panel)


def _without_total(panel: Panel) -> Panel:
    regions = [region for region in panel.regions if not vocabulary.TOTAL.name(region)]
    return panel.select(regions) if 0 < len(regions) < len(panel.regions) else panel
