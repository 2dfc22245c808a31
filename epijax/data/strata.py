"""Read counts by stratum, such as age group: each region's strata are laid out as regions, then folded."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from epijax.data import vocabulary
from epijax.data.errors import InputError
from epijax.data.names import listed
from epijax.data.panel import Panel, in_stratum, split_stratum
from epijax.data.series import Series
from epijax.data.table import Table


def is_total(name: str) -> bool:
    return vocabulary.TOTAL.name(name) or vocabulary.EVERYONE.name(name)


def column_of(table: Table, streams: Iterable[str]) -> int | None:
    """The column that holds the strata of series such as `cases[0-17]`, if they name any."""
    wanted = {split_stratum(name)[1] for name in streams} - {None}
    holding = (at for at in range(len(table.names)) if wanted <= set(table.text(at).categories))
    return next(holding, None) if wanted else None


def without_totals(table: Table, column: int) -> np.ndarray:
    """Which rows belong to a stratum. A row for all ages would count everyone twice."""
    names = table.places(column)
    if "" in names.categories:
        raise InputError(
            f"{table.place(int((names == '').argmax()), column)}: the stratum is empty. "
            "Fill it in, or remove the row."
        )
    strata = [name for name in names.categories if not is_total(name)]
    if len(strata) < 2:
        raise InputError(
            f"{table.source}: the column {table.names[column]!r} holds only {listed(names.categories)}. "
            "--by needs two strata or more; drop it, or name another column."
        )
    return np.asarray(names.isin(strata))


def refuse_unnamed(
    table: Table, free: Sequence[int], day: np.ndarray, region: int | None, chosen: bool
) -> None:
    """Stop at a column of ages or the like that splits the counts, unless it was `chosen` as the region."""
    for column in free:
        name = table.names[column]
        if not vocabulary.PERSONAL.within(name) or vocabulary.COUNT.within(name):
            continue
        text = table.text(column)
        place = 0 if region is None or (region == column and not chosen) else table.places(region).codes
        rows = pd.DataFrame({"day": day, "place": place, "stratum": text.codes}).drop_duplicates()
        reports = len(rows.drop_duplicates(["day", "place"]))
        # A line list has ages too, but most of them do not come back on most dates.
        if len(rows) > reports > 1 and 2 * len(rows) > reports * len(text.categories):
            raise InputError(
                f"{table.source}: the column {name!r} splits the counts into {listed(text.categories, 4)}. "
                f"Give --by {name} to read them as strata, or add them up first."
            )


def crossed(regions: pd.Categorical, strata: pd.Categorical) -> pd.Categorical:
    """Each row's region and stratum as one name, with a category for every pair."""
    pairs = [in_stratum(region, stratum) for region in regions.categories for stratum in strata.categories]
    codes = regions.codes.astype(np.int64) * len(strata.categories) + strata.codes
    return pd.Categorical.from_codes(codes, pairs)


def folded(panel: Panel, regions: Sequence[str], strata: Sequence[str]) -> Panel:
    """A panel whose regions are `crossed`, as one with a series for each total and each stratum."""

    def split(values: np.ndarray) -> np.ndarray:
        return values.reshape(len(regions), len(strata), -1).swapaxes(0, 1)

    series = {name: Series(split(each.reports).sum(0), each.kind) for name, each in panel.series.items()}
    for name, each in panel.series.items():
        for stratum, reports in zip(strata, split(each.reports), strict=True):
            series[in_stratum(name, stratum)] = Series(reports, each.kind)
    covariates = {}
    for name, values in panel.covariates.items():
        parts = split(values)
        low, high = np.fmin.reduce(parts), np.fmax.reduce(parts)
        # A number that each stratum's row repeats, such as mobility, belongs to the region.
        covariates[name] = low if np.array_equal(low, high, equal_nan=True) else parts.sum(0)
        covariates |= {in_stratum(name, stratum): part for stratum, part in zip(strata, parts, strict=True)}
    return replace(
        panel,
        regions=tuple(regions),
        series=series,
        population=np.array(np.nan),
        covariates=covariates,
        strata=tuple(strata),
        strata_population=panel.population.reshape(len(regions), len(strata)),
    )
