"""Lay several sources' series and covariates on one grid."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from epijax.data import limits
from epijax.data.errors import InputError
from epijax.data.layouts import ONLY_REGION
from epijax.data.names import listed
from epijax.data.panel import Panel
from epijax.data.series import Series


def join(panels: Sequence[Panel]) -> Panel:
    """The first panel's regions, on the finest grid, from the first count to the last. NaN fills the rest.

    A series that is also a covariate only stands in for the counts that its source lacks, and is dropped.
    """
    source = ", ".join(panel.source for panel in panels)
    counted = [panel for panel in panels if panel.series.keys() - panel.covariates.keys()] or panels
    first, last = min(p.dates[0] for p in counted), max(p.dates[-1] for p in counted)
    reported = [panel.dates[_reported(panel)] for panel in panels]
    weekly = any(p.step_days == 7 for p in counted) and not any(
        ((d - first).days % 7).any() for d in reported
    )
    dates = pd.date_range(first, last, freq="7D" if weekly else "D")
    regions = panels[0].regions
    cells = len(regions) * len(dates) * sum(len(panel.series) for panel in panels)
    limits.check(cells, limits.CELLS, "regions x dates x series", source)

    strata = next((panel.strata for panel in panels if panel.strata), ())
    series: dict[str, Series] = {}
    covariates: dict[str, np.ndarray] = {}
    population, by_stratum = np.full(len(regions), np.nan), np.full((len(regions), len(strata)), np.nan)
    for panel in panels:
        rows, columns = _rows(panels[0], panel), panel.dates.get_indexer(dates)
        own = {name: each for name, each in panel.series.items() if name not in panel.covariates}
        _refuse_repeats(panel, [*own, *panel.covariates], {*series, *covariates})
        series |= {name: Series(_placed(s.reports, rows, columns), s.kind) for name, s in own.items()}
        covariates |= {name: _placed(values, rows, columns) for name, values in panel.covariates.items()}
        people = _placed(panel.population[:, None], rows, [0])[:, 0]
        population = np.where(np.isnan(population), people, population)
        if panel.strata:
            people = _placed(panel.strata_population, rows, _strata_order(panel, strata))
            by_stratum = np.where(np.isnan(by_stratum), people, by_stratum)
    labels = {code: label for panel in panels[::-1] for code, label in panel.labels.items()}
    step = 7 if weekly else 1
    return Panel(regions, dates, series, step, population, labels, source, covariates, strata, by_stratum)


def _reported(panel: Panel) -> np.ndarray:
    arrays = [*(each.reports for each in panel.series.values()), *panel.covariates.values()]
    return np.isfinite(np.array(arrays)).any(axis=(0, 1))


def _placed(values: np.ndarray, rows: Sequence[int], columns: Sequence[int]) -> np.ndarray:
    """The position -1 gives NaN."""
    return np.pad(values, (0, 1), constant_values=np.nan)[np.ix_(rows, columns)]


def _rows(first: Panel, other: Panel) -> list[int]:
    """Where `other` has each region of `first`, by code or label, or else -1."""
    if len(first.regions) == len(other.regions) == 1 and ONLY_REGION in (*first.regions, *other.regions):
        return [0]
    known = {other.label(region).casefold(): row for row, region in enumerate(other.regions)}
    known |= {region.casefold(): row for row, region in enumerate(other.regions)}
    rows = [known.get(code.casefold(), known.get(first.label(code).casefold(), -1)) for code in first.regions]
    if max(rows) < 0:
        raise InputError(
            f"{other.source}: has the regions {listed(other.regions, 4)}, but {first.source} has "
            f"{listed(first.regions, 4)}. Give both a column of regions, with the same codes or names."
        )
    return rows


def _refuse_repeats(panel: Panel, names: Sequence[str], taken: Collection[str]) -> None:
    if repeated := [name for name in names if name in taken]:
        raise InputError(
            f"{panel.source}: an earlier source also has {repeated[0]!r}. Sources are joined side by side, "
            "so rename one of the columns; to add dates or regions, put the rows in one file."
        )


def _strata_order(panel: Panel, strata: tuple[str, ...]) -> list[int]:
    if set(panel.strata) != set(strata):
        raise InputError(
            f"{panel.source}: has the strata {listed(panel.strata)}, but an earlier source has "
            f"{listed(strata)}. Use the same groups in both."
        )
    return [panel.strata.index(name) for name in strata]
