"""A Panel's three kinds of covariate: what each must satisfy, and how columns come to be known ahead."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from epijax.data.cells import Cells
from epijax.data.errors import InputError
from epijax.data.series import Series

if TYPE_CHECKING:
    from epijax.data.panel import Panel


def covariate_fault(panel: "Panel") -> str | None:
    regions, dates = shape = len(panel.regions), len(panel.dates)
    for name, times in Counter(panel.covariate_names).items():
        if times > 1:
            return f"the covariate {name!r} is of several kinds; expected one of observed, known and static"
    for name, values in panel.covariates.items():
        if values.shape != shape or np.isinf(values).any():
            return f"expected the covariate {name!r} to be regions x dates, {shape}, finite or NaN"
    for name, values in panel.known.items():
        if values.ndim != 2 or len(values) != regions or values.shape[1] < dates or np.isinf(values).any():
            return (
                f"expected the known-ahead covariate {name!r} to be regions x dates from the first, "
                f"({regions}, {dates} or more), finite or NaN"
            )
    for name, values in panel.static.items():
        if values.shape != (regions,) or np.isinf(values).any():
            return f"expected the static covariate {name!r} to be one number for each region, finite or NaN"
    return _category_fault(panel)


def _category_fault(panel: "Panel") -> str | None:
    every = {**panel.covariates, **panel.known, **panel.static}
    for name, labels in panel.categories.items():
        if name not in every:
            return f"{name!r} has categories, but is no covariate"
        if len(set(labels)) < len(labels):
            return f"the categories of {name!r} hold a label twice"
        codes = every[name]
        if (wrong := (codes < 0) | (codes >= len(labels)) | (codes > np.floor(codes))).any():
            return (
                f"the covariate {name!r} holds {codes[wrong][0]:g}; "
                f"expected positions among its {len(labels)} categories, counted from 0, or NaN"
            )
    return None


def as_known(panel: "Panel", names: Iterable[str]) -> "Panel":
    """With some observed covariates, and their parts by stratum, known ahead instead."""
    parts = [part for name in names for part in panel.with_parts(name) if part in panel.covariates]
    if not parts:
        return panel
    return replace(
        panel,
        covariates={name: values for name, values in panel.covariates.items() if name not in parts},
        known={**panel.known, **{name: panel.covariates[name] for name in parts}},
    )


def until_last_count(panel: "Panel", counted: Sequence[str]) -> "Panel":
    """Without the dates after the last report of the `counted` series, which only look ahead."""
    for name in counted:
        if name.casefold() in map(str.casefold, panel.known):
            raise InputError(
                f"{panel.source or 'Panel'}: {name!r} holds the counts, which cannot be known ahead. "
                "Drop it from --known, or choose the counts with --column."
            )
    last = max(_last_report(panel.series[name]) for name in counted)
    return panel.select(until=panel.dates[last]) if 0 <= last < len(panel.dates) - 1 else panel


def _last_report(series: Series) -> int:
    """A report that was later withdrawn still belongs to the releases that had it."""
    if series.vintages:
        return int(series.vintages.step.max(initial=-1))
    return int(np.flatnonzero(Cells(series.reports, series.intervals).known.any(axis=0)).max(initial=-1))
