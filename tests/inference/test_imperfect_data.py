"""Suppressed cells, months, nowcasts and padding, in the likelihood."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import approx_fprime, minimize

import epijax as ej
from epijax.data.intervals import Terms
from epijax.data.series import Series
from epijax.data.shapes import shared_shapes
from epijax.data.steps import MONTH


def suppressed(panel, low, high):
    counts = panel.counts().values
    hidden = (low <= counts) & (counts <= high)
    intervals = np.where(hidden[..., None], [low, high], np.nan)
    return replace(panel, series={"cases": Series(np.where(hidden, np.nan, counts), intervals=intervals)})


@pytest.mark.parametrize(("low", "high"), [(3, 3), (0, 4), (1, 9), (12, np.inf), (0, 999)])
def test_an_interval_has_the_chance_that_scipy_gives(low, high):
    noise = stats.nbinom(3, 3 / (3 + (300 if high == 999 else 8)))
    terms = Terms.of(np.array([low], float), np.array([high], float), 128)
    # SciPy has no chance for the fractional middle of a block.
    found = terms.log_chance(np.log(np.interp(terms.counts, np.arange(2000), noise.pmf(np.arange(2000)))))
    assert np.exp(found) == pytest.approx(noise.cdf(high) - noise.cdf(low - 1), rel=1e-3)


def test_growth_from_suppressed_counts_is_the_censored_maximum_likelihood(panel_of):
    days = np.arange(-59, 1)
    counts = np.random.default_rng(0).poisson(25 * np.exp(0.07 * days))
    found = ej.fit("exponential", suppressed(panel_of({"A": counts}), 0, 9)).summary().set_index("parameter")
    rate, shape = found.loc["growth_rate"], 1 / found.loc["dispersion", "mean"]

    def loss(line):
        noise = stats.nbinom(shape, shape / (shape + np.exp(line[0] + line[1] * days)))
        return -np.where(counts < 10, noise.logcdf(9), noise.logpmf(counts)).sum()

    best = minimize(loss, [3, 0.05])
    assert rate["mean"] == pytest.approx(best.x[1], abs=0.001)
    curvature = approx_fprime(best.x, lambda line: approx_fprime(line, loss, 1e-6), 1e-4)
    assert rate["sd"] == pytest.approx(np.linalg.inv(curvature)[1, 1] ** 0.5, rel=0.15)


def test_suppressed_counts_inform_a_compartmental_fit(sir, panel_of):
    model = sir()
    expected = ej.simulate(model, {"beta": 0.25}, days=60, population=1e7, seed=0).iloc[:, 1].to_numpy()
    panel = panel_of({"A": expected})
    whole, hidden = (ej.fit(model, each).summary().iloc[0] for each in (panel, suppressed(panel, 0, 15)))
    assert hidden["mean"] == pytest.approx(0.25, abs=3 * hidden["sd"])
    assert whole["sd"] < hidden["sd"] < 1.5 * whole["sd"]

    # Were they missing, there would be nothing to fit; as intervals they bound the growth.
    few = ej.fit(model, suppressed(panel_of({"A": expected % 5}), 0, 15))
    assert few.summary().iloc[0]["q95"] < 0.25
    assert "beta" in few.identifiability().to_dict()["A"]["verdicts"]


def test_months_are_as_long_as_the_calendar_says(sir, panel_of):
    model = sir(parameters=sir().parameters | {"gamma": 0.1}, initial={"I": 2000}, start="2022-12-31")
    daily = ej.simulate(model, {"beta": 0.11}, days=456, population=1e9, seed=0)
    months = daily.set_index("date").iloc[:, 0].resample("ME").sum()
    series = {"cases": Series([months[:12]])}
    fit = ej.fit(model, ej.Panel(("A",), months.index[:12], series, MONTH, 1e9), method="laplace")
    forecast = fit.forecast(3)
    assert fit.status["status"].tolist() == ["ok"]
    assert forecast.dates.equals(pd.to_datetime(["2024-01-31", "2024-02-29", "2024-03-31"]))
    np.testing.assert_allclose(forecast.quantiles[0, 0, :, 11], months[12:], rtol=0.01)
    growth = ej.fit("exponential", fit.panel).forecast(3)
    np.testing.assert_allclose(growth.quantiles[0, 0, :, 11], months[12:], rtol=0.04)


def test_padding_changes_no_estimate(school_model, school_fit, tmp_path):
    with shared_shapes():
        fit = ej.fit(school_model, school_fit.panel, seed=0)
    assert fit.observed.timeline.count == 112
    np.testing.assert_allclose(fit.summary()["mean"], school_fit.summary()["mean"], rtol=0.04)
    fit.save(tmp_path / "fit.epijax")
    again = ej.load(tmp_path / "fit.epijax")
    np.testing.assert_array_equal(again.forecast(3).quantiles, fit.forecast(3).quantiles)
