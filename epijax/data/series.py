"""One named series of a Panel, as it was reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from epijax.data.counts import KINDS, Counts, Kind, to_counts
from epijax.data.errors import InputError
from epijax.data.names import listed
from epijax.data.vintages import Vintages


def read_only(values: Any) -> np.ndarray:
    array = np.array(values, dtype=float, order="C")
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Series:
    """`reports[region, date]`, NaN where missing or suppressed. With `vintages`, they are the newest.

    >>> Series([[7, np.nan]], intervals=[[[np.nan, np.nan], [0, 4]]]).filled
    array([[7., 2.]])
    """

    reports: Float[np.ndarray, "region date"]
    kind: Kind = "new"
    earlier: np.ndarray = field(default_factory=lambda: np.empty((0, 0)), repr=False)
    """The reports that a `since` cut left out. Differences and corrections need them."""
    intervals: Float[np.ndarray, "region date 2"] | None = field(default=None, repr=False)
    """The least and the most that a suppressed cell can be: 0 and 4 for "<5". NaN for other cells."""
    vintages: Vintages | None = field(default=None, repr=False)
    doubt: Float[np.ndarray, "region date"] | None = field(default=None, repr=False)
    """Where late reports were allowed for, the standard deviation of the log count; elsewhere 0."""

    def __post_init__(self) -> None:
        reports = read_only(self.reports)
        if self.kind not in KINDS:
            raise InputError(f"Counts cannot be {self.kind!r}. Give --counts as one of {listed(KINDS)}.")
        if reports.ndim != 2:
            raise InputError(f"Reports have shape {reports.shape}; expected regions x dates.")
        if np.isinf(reports).any():
            raise InputError("Reports hold an infinite value. Use NaN for what is missing.")
        intervals = None if self.intervals is None or np.isnan(self.intervals).all() else self.intervals
        settled = {
            "reports": reports,
            "earlier": read_only(self.earlier if self.earlier.size else reports[:, :0]),
            "intervals": None if intervals is None else _checked(read_only(intervals), reports),
            "doubt": None if self.doubt is None or not np.any(self.doubt) else read_only(self.doubt),
        }
        for name, value in settled.items():
            object.__setattr__(self, name, value)

    @classmethod
    def published(cls, vintages: Vintages, kind: Kind, shape: tuple[int, int], earlier: int = 0) -> Self:
        """The series as the last of `vintages` has it."""
        reports, intervals = vintages.newest(shape[0], -earlier, shape[1])
        intervals = None if intervals is None else intervals[:, earlier:]
        return cls(reports[:, earlier:], kind, reports[:, :earlier], intervals, vintages)

    @cached_property
    def counts(self) -> Counts:
        """The reports after repair. A suppressed cell is NaN here."""
        counts = to_counts(np.hstack([self.earlier, self.reports]), self.kind).after(self.earlier.shape[1])
        for array in (counts.values, counts.span, counts.correction):
            array.flags.writeable = False
        return counts

    @property
    def count_intervals(self) -> Float[np.ndarray, "region date 2"] | None:
        """`intervals`, unless they are of running totals: the next known total then covers the gap."""
        return None if self.kind == "cumulative" else self.intervals

    @cached_property
    def filled(self) -> Float[np.ndarray, "region date"]:
        """Where a number is needed: the counts, with each interval's middle, or its start if it is open."""
        if self.count_intervals is None:
            return self.counts.values
        low, high = np.moveaxis(self.count_intervals, -1, 0)
        middle = np.where(np.isinf(high), low, (low + high) / 2)
        return read_only(np.where(np.isnan(low), self.counts.values, middle))

    def cut(self, rows: Sequence[int], start: int, stop: int) -> "Series":
        def part(cells: Any) -> Any:
            return None if cells is None else cells[rows, start:stop]

        return Series(
            part(self.reports),
            self.kind,
            np.hstack([self.earlier[rows], self.reports[rows, :start]]),
            part(self.intervals),
            self.vintages and self.vintages.cut(rows, start, stop),
            part(self.doubt),
        )

    def as_of(self, day: Any) -> "Series":
        """Without what was published after `day`, if the series has vintages."""
        if self.vintages is None:
            return self
        regions, dates = self.reports.shape
        return Series.published(self.vintages.until(day), self.kind, (regions, dates), self.earlier.shape[1])

    def to_arrays(self, at: int) -> dict[str, np.ndarray]:
        arrays = {
            f"{name}_{at}": getattr(self, name) for name in ("reports", "earlier", "intervals", "doubt")
        }
        arrays |= self.vintages.to_arrays(f"vintages_{at}_") if self.vintages else {}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], at: int, kind: Kind) -> Self:
        return cls(
            arrays[f"reports_{at}"],
            kind,
            arrays[f"earlier_{at}"],
            arrays.get(f"intervals_{at}"),
            Vintages.from_arrays(arrays, f"vintages_{at}_"),
            arrays.get(f"doubt_{at}"),
        )


def _checked(intervals: np.ndarray, reports: np.ndarray) -> np.ndarray:
    if intervals.shape != (*reports.shape, 2):
        raise InputError(f"Intervals have shape {intervals.shape}; expected regions x dates x 2.")
    given = ~np.isnan(intervals).all(axis=-1)
    low, high = intervals[given].T
    if not ((low >= 0) & (low <= high) & np.isfinite(low) & np.isnan(reports[given])).all():
        raise InputError("An interval must run upward from 0 or more, and its report must be NaN.")
    return intervals
