"""Negative binomial regression of one region's counts on time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import minimize_scalar
from scipy.special import betaln

from epijax.data.reporting import schedule, silent_steps
from epijax.data.series import Series
from epijax.data.spans import spans

FEWEST_REPORTS = 4
_ITERATIONS = 300
_DISPERSIONS = (1e-6, 1e3)


@dataclass(frozen=True)
class Reports:
    """Counts, and for each step that one of them covers, its day and which one. The last date is day 0."""

    counts: Float[np.ndarray, " report"]
    days: Float[np.ndarray, " step"]
    report: Int[np.ndarray, " step"]

    @classmethod
    def of(cls, series: Series, row: int, step_days: int) -> Self:
        """Zeros that stand for no report are left out, and their cases are expected in the next."""
        # A week's padding holds the days that a first weekly sum covers.
        span, values = np.pad(spans(series, row, step_days), (7, 0)), series.counts.values[row]
        silent = np.pad(silent_steps(np.where(span[7:] > 0, values, np.nan), 7 // step_days), (7, 0))
        when = schedule(span, silent, catch_up=series.kind != "current")
        covered = np.flatnonzero(when.reported_on < len(span))
        report = (when.used.cumsum() - 1)[when.reported_on[covered]]
        return cls(values[when.used[7:]], step_days * (covered + 1.0 - len(span)), report)

    def summed(self, by_step: Float[np.ndarray, " step"]) -> Float[np.ndarray, " report"]:
        return np.bincount(self.report, by_step)


@dataclass(frozen=True)
class Regression:
    """The log of a step's expected count as a polynomial in days, lowest power first.

    The coefficients follow a t distribution of `freedom` degrees, with `covariance` as its scale.
    """

    coefficients: list[float]
    covariance: list[list[float]]
    dispersion: float
    freedom: int

    def expected(self, reports: Reports) -> Float[np.ndarray, " report"]:
        return reports.summed(np.exp(np.polyval(self.coefficients[::-1], reports.days)))

    def draws(
        self, rng: np.random.Generator, count: int
    ) -> tuple[Float[np.ndarray, "power draw"], np.ndarray]:
        """Coefficients, and the dispersion that goes with each draw."""
        inflation = self.freedom / rng.chisquare(self.freedom, count)
        noise = np.linalg.cholesky(self.covariance) @ rng.standard_normal((len(self.coefficients), count))
        return np.array(self.coefficients)[:, None] + noise * np.sqrt(inflation), self.dispersion * inflation


def regress(reports: Reports, degree: int = 1) -> Regression | None:
    """Newton steps, in turn with the dispersion. None if it does not converge."""
    counts, freedom = reports.counts, len(reports.counts) - degree - 1
    # In units of the whole period, a step of at most 1 cannot overshoot far.
    units = np.abs(reports.days).max() ** np.arange(degree + 1.0)
    design = np.vander(reports.days, degree + 1, increasing=True) / units
    coefficients = np.r_[np.log(counts.sum() / len(design)), np.zeros(degree)]
    for iteration in range(_ITERATIONS):
        by_step = np.exp(np.clip(design @ coefficients, -300, 300))
        mean = reports.summed(by_step)
        slopes = np.array([reports.summed(by_step * column) for column in design.T])
        dispersion = _dispersion(counts, mean, slopes)
        weighted = slopes / (mean + dispersion * mean**2)
        information = weighted @ slopes.T
        # Where the curve fits badly, steps by the expected information crawl; these use the observed.
        curvature = weighted * (1 + dispersion * counts) / (1 + dispersion * mean) @ slopes.T
        if max(np.linalg.cond([information, curvature])) > 1e14:
            return None
        step = np.linalg.solve(curvature, weighted @ (counts - mean))
        if step @ information @ step < 1e-9:
            covariance = np.linalg.inv(information) / np.outer(units, units)
            return Regression((coefficients / units).tolist(), covariance.tolist(), dispersion, freedom)
        # Later steps shrink, lest they and the dispersion circle round the answer.
        coefficients += step / max(1, iteration / 15, np.abs(step).max())
    return None


def _dispersion(counts: np.ndarray, mean: np.ndarray, slopes: np.ndarray) -> float:
    """The likeliest, with Cox and Reid's allowance for the coefficients, without which it is too small."""

    def loss(log_dispersion: float) -> float:
        shape = np.exp(-log_dispersion)
        ways = -betaln(shape, counts + 1) - np.log(shape + counts)
        likelihood = ways - shape * np.log1p(mean / shape) - counts * np.log1p(shape / mean)
        return np.linalg.slogdet(slopes / (mean + mean**2 / shape) @ slopes.T)[1] / 2 - likelihood.sum()

    return float(np.exp(minimize_scalar(loss, bounds=np.log(_DISPERSIONS), method="bounded").x))
