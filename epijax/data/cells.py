"""Cells that may be values, intervals or missing, and sums of them that hold in every vintage."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

from epijax.data.series import Series
from epijax.data.vintages import Vintages

type Bounds = Float[np.ndarray, "... 2"]
"""The least and the most that each cell can be: the same for a value, and NaN where it is missing."""


@dataclass(frozen=True, eq=False)
class Cells:
    """`value` is NaN where a cell is missing or has an `interval`. A bare "*" runs from 0 to infinity."""

    value: Float[np.ndarray, "..."]
    interval: Float[np.ndarray, "... 2"] | None = None

    @classmethod
    def within(cls, bounds: Bounds) -> Self:
        exact = bounds[..., 0] == bounds[..., 1]
        intervals = np.where(exact[..., None], np.nan, np.maximum(bounds, 0))
        return cls(np.where(exact, bounds[..., 0], np.nan), None if np.isnan(intervals).all() else intervals)

    def __getitem__(self, at: Any) -> "Cells":
        return Cells(self.value[at], None if self.interval is None else self.interval[at])

    @property
    def known(self) -> Bool[np.ndarray, "..."]:
        return ~np.isnan(self.value if self.interval is None else np.fmin(self.value, self.interval[..., 0]))

    @property
    def bounds(self) -> Bounds:
        values = np.stack([self.value, self.value], axis=-1)
        return values if self.interval is None else np.where(np.isnan(values), self.interval, values)

    def show(self, at: int) -> str:
        low, high = self[at].bounds
        return f"{low:.12g}" if low == high else f"{low:.12g} to {high:.12g}"


def is_hidden(intervals: Float[np.ndarray, "... 2"]) -> Bool[np.ndarray, "..."]:
    """Where a count is suppressed with no word of how large it can be."""
    return (intervals[..., 0] == 0) & np.isinf(intervals[..., 1])


def without_hidden(series: Series) -> Series:
    """With the intervals that say nothing read as missing."""

    def cleared(intervals: np.ndarray | None) -> np.ndarray | None:
        return None if intervals is None else np.where(is_hidden(intervals)[..., None], np.nan, intervals)

    log = series.vintages
    if log is not None and log.interval is not None:
        return replace(
            series, intervals=cleared(series.intervals), vintages=replace(log, interval=cleared(log.interval))
        )
    return series if series.intervals is None else replace(series, intervals=cleared(series.intervals))


def changes_of(log: Vintages, kept: Bool[np.ndarray, " change"]) -> Vintages:
    return replace(log, **{name: each[kept] for name, each in log.to_arrays().items() if name != "releases"})


def published_series(
    releases: np.ndarray,
    release: Int[np.ndarray, " report"],
    cell: Int[np.ndarray, " report"],
    cells: Cells,
    shape: tuple[int, int],
) -> Series:
    """The series of reports in any order. `cell` is a position in the flattened regions x dates."""
    row, step = np.divmod(cell.astype(np.int32), np.int32(shape[1]))
    log = Vintages.of(releases[release], row, step, cells.value, cells.interval)
    log = replace(
        log, releases=releases, release=releases.searchsorted(log.releases).astype(np.int32)[log.release]
    )
    # An empty cell withdraws a value. Before there is one, it must not make its date look published.
    first = (np.diff(log.row, prepend=-1) != 0) | (np.diff(log.step, prepend=0) != 0)
    return Series.published(changes_of(log, ~first | Cells(log.value, log.interval).known), "new", shape)


def combined(parts: Sequence[Series], combine: Callable[[Iterator[Bounds]], Bounds]) -> Series:
    """Combine series cell by cell and, if they have vintages, as they stood at each of their releases."""
    kind, shape = parts[0].kind, parts[0].reports.shape
    logs = [part.vintages for part in parts if part.vintages and len(part.vintages.value)]
    if not logs:
        cells = Cells.within(combine(Cells(part.reports, part.intervals).bounds for part in parts))
        return Series(cells.value, kind, intervals=cells.interval, vintages=parts[0].vintages)
    releases = logs[0].releases

    def keys(log: Vintages) -> np.ndarray:
        return (log.row.astype(np.int64) * shape[1] + log.step) * len(releases) + log.release

    events = np.sort(np.concatenate([keys(log) for log in logs]))
    events = events[np.diff(events, prepend=-1) != 0]
    cell, release = np.divmod(events, len(releases))

    def standing(part: Series) -> Bounds:
        assert part.vintages is not None
        changes = np.r_[-1, keys(part.vintages)]
        at = changes.searchsorted(events, side="right") - 1
        bounds = np.vstack([[np.nan, np.nan], Cells(part.vintages.value, part.vintages.interval).bounds])
        return bounds[np.where(changes[at] // len(releases) == cell, at, 0)]

    cells = Cells.within(combine(map(standing, parts)))
    return replace(published_series(releases, release, cell, cells, shape), kind=kind)
