"""Learn from vintages how complete a report is at each age: a chain ladder, partly pooled over regions."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from epijax.data.series import Series
from epijax.data.steps import DAY, MONTH, WEEK

OLDEST = {DAY: 56, WEEK: 12, MONTH: 6}
"""The age in steps from which a report is taken as final."""

_RELEASES = 26
_HALF_LIFE = 8  # in releases: reporting habits drift
_FULL_WEIGHT = 20  # the count from which one release says about as much as any other
_POOLED_RELEASES = 4  # what the other regions' scatter is worth beside a region's own


class Completeness(NamedTuple):
    """By region, and by age in steps from the last date."""

    share: Float[np.ndarray, "region age"]
    """What is reported, over what will be."""
    variance: Float[np.ndarray, "region age"]
    """Of the share's logarithm, beyond the luck of small counts."""


def learn(series: Series, step_days: int) -> Completeness:
    """Compare each release with the next, a `gap` later, and chain those steps up to the `OLDEST` age."""
    assert series.vintages is not None
    ages = min(OLDEST[step_days], series.reports.shape[1])
    gap = _gap(series.vintages.releases, step_days)
    seen = _snapshots(series, gap, step_days, ages + gap)
    share, variance = _one_step(seen[1:, :, :ages], seen[:-1, :, gap:])
    for age in range(ages - gap - 1, -1, -1):
        share[:, age] *= share[:, age + gap]
        # A step that is slow to be reported at one age tends to be slow at the next: a correlation of a half.
        own, later = variance[:, age], variance[:, age + gap]
        variance[:, age] = own + later + np.sqrt(own * later)
    return Completeness(share, variance)


def unsettled(series: Series, step_days: int) -> Float[np.ndarray, " age"]:
    """How complete each of the newest dates usually is, for as long as that is under 95%."""
    share = np.median(learn(series, step_days).share, axis=0)[:-1] if series.vintages else np.ones(0)
    return share[: int(np.cumprod(share < 0.95).sum())]


def new_counts(reports: np.ndarray, series: Series) -> np.ndarray:
    """Plain differences for totals: a repair would move counts between the ages."""
    values = np.diff(reports, prepend=np.nan) if series.kind == "cumulative" else reports
    return np.where(values >= 0, values, np.nan)


def _gap(releases: np.ndarray, step_days: int) -> int:
    days = np.diff(releases[-_RELEASES:]).astype(int)
    usual = max(round(float(np.median(days)) / step_days), 1) if len(days) else 1
    # Monday's reports are incomplete in another way than Friday's, so like is compared with like.
    weekly = step_days == DAY and usual < 7 and np.ptp(releases).astype(int) >= 28
    return 7 if weekly else usual


def _snapshots(series: Series, gap: int, step_days: int, ages: int) -> Float[np.ndarray, "back region age"]:
    """The newest counts as they stood 0, 1, 2, ... gaps ago; NaN where no release came near that day."""
    assert series.vintages is not None
    (regions, end), releases = series.reports.shape, series.vintages.releases
    days = gap * (30.44 if step_days == MONTH else step_days)
    ago = (releases[-1] - releases).astype(int)
    seen = np.full((_RELEASES + 1, regions, ages), np.nan)
    for back in range(len(seen)):
        nearest = np.abs(ago - back * days).argmin()
        if abs(ago[nearest] - back * days) <= (gap // 7 if step_days == DAY else days / 2):
            stop = end - back * gap
            reports = series.vintages.until(releases[nearest]).newest(regions, stop - ages - 1, stop)[0]
            seen[back] = new_counts(reports, series)[:, :0:-1]
    return seen


def _one_step(
    before: Float[np.ndarray, "back region age"], after: Float[np.ndarray, "back region age"]
) -> tuple[np.ndarray, np.ndarray]:
    """The share of the next release's count that is known, and the variance of its log."""
    known = np.isfinite(before + after)
    before, after = np.where(known, before, 0.0), np.where(known, after, 0.0)
    whole = (after == np.round(after)).all()
    size = np.maximum(np.maximum(before, after), 1e-300)
    recent = 0.5 ** (np.arange(len(before)) / _HALF_LIFE)[:, None, None]
    weight = recent * (size > 1e-300) * (size / (size + _FULL_WEIGHT) if whole else 1)
    # As parts of the larger count, one wild revision can move the mean only so far.
    before, after = before / size, after / size

    def mean(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
        return (weight * values).sum(axis) / np.maximum(weight.sum(axis), 1e-300)

    def ratio(axis: int | tuple[int, ...]) -> np.ndarray:
        return (mean(before, axis) + 1e-3) / (mean(after, axis) + 1e-3)

    own, pooled = ratio(0), ratio((0, 1))
    releases = weight.sum(0) ** 2 / np.maximum((weight**2).sum(0), 1e-300)
    freedom = np.maximum(releases - 1, 0)
    squares = releases * mean((before - own * after) ** 2, 0)
    usual = squares.sum(0) / np.maximum(freedom.sum(0), 1e-9)
    # One release shows no scatter; until there are more, half of its correction is in doubt.
    usual = np.where(freedom.sum(0) > 0.5, usual, (0.5 * pooled * (1 - pooled)) ** 2)
    scatter = (squares + _POOLED_RELEASES * usual) / (freedom + _POOLED_RELEASES) + 1e-12

    error = scatter / np.maximum(releases, 1e-9)
    excess = releases * (own - pooled) ** 2 - scatter * (releases > 0)
    between = np.maximum(excess.sum(0) / np.maximum(releases.sum(0), 1e-9), 0)
    common_error = usual / np.maximum(releases.sum(0), 1e-9)
    # A common shift that chance could explain is left out, or dozens of ages would add up their noise.
    common = 1 + (pooled - 1) * np.maximum(1 - common_error / ((pooled - 1) ** 2 + 1e-300), 0)
    trust = between / (between + error)
    share = common + trust * (own - common)

    luck = whole * mean(share * abs(1 - share) / np.maximum(size, 1), 0)
    variance = np.maximum(scatter - luck, 0) + trust * error + (1 - trust) * common_error
    return share, variance / share**2
