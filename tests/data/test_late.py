from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import epijax as ej
from epijax.data.revisions import learn


def waves(regions, steps, level, step_days=7):
    rng = np.random.default_rng(1)
    phase = np.arange(steps) * step_days / 180 + rng.random((regions, 1))
    return rng.negative_binomial(50, 50 / (50 + level * np.exp(1.5 * np.sin(2 * np.pi * phase))))


def test_each_region_and_age_gets_its_own_share(reported_late):
    shares = np.linspace(0.3, 1, 8)[:, None] ** [1, 0.4, 0.1, 0]
    panel = reported_late(waves(8, 40, 3000), shares)
    assert_allclose(learn(panel.series["cases"], 7).share[:, :4], shares, atol=0.015)


@pytest.mark.parametrize(("step_days", "shares"), [(7, [0.6, 0.85, 0.95]), (1, 1 - 0.75 ** np.arange(1, 20))])
def test_the_nowcast_is_unbiased_and_knows_its_error(reported_late, step_days, shares):
    final = waves(200, 60, 300, step_days)
    series = ej.nowcast(reported_late(final, shares, step_days, wobble=0.1)).series["cases"]
    error = np.log(series.reports[:, -1] / final[:, -1])
    assert abs(np.median(error)) < 0.04
    assert 0.84 < np.mean(abs(error) < 1.645 * series.doubt[:, -1]) < 0.97


def test_an_early_zero_is_raised_where_cases_are_expected(reported_late):
    final = np.full((300, 30), 3)
    panel = reported_late(final, [0.3])
    zero = panel.counts().values[:, -1] == 0
    assert ej.nowcast(panel).counts().values[zero, -1].mean() > 0.5


def test_complete_reports_are_left_alone(reported_late):
    panel = reported_late(waves(5, 20, 50), [1.0])
    series = ej.nowcast(panel).series["cases"]
    assert_array_equal(series.reports, panel.series["cases"].reports)
    assert series.doubt is None


def test_one_release_teaches_nothing(reported_late):
    panel = reported_late(waves(2, 20, 50), [0.5])
    first = panel.as_of(panel.releases[0])
    assert_array_equal(ej.nowcast(first).counts().values, first.counts().values)


def test_a_report_that_has_hardly_begun_is_missing(reported_late):
    counts = ej.nowcast(reported_late(waves(3, 30, 3000), [0.02, 0.9])).counts().values
    assert np.isnan(counts[:, -1]).all()
    assert np.isfinite(counts[:, :-1]).all()


def test_running_totals_are_corrected_as_counts(panel_of):
    arrived = np.round(1000 * (1 - 0.75 ** np.arange(40, 0, -1)))
    panel = panel_of({"A": arrived})
    totals = replace(panel.series["cases"], reports=[arrived.cumsum()], kind="cumulative")
    for each in (panel, replace(panel, series={"cases": totals})):
        assert_allclose(ej.nowcast(each, delay=3).counts().values, 1000, atol=3)


@pytest.mark.parametrize("delay", [-1, "3", [0.5, 1.2], [[0.5]], float("nan")])
def test_a_wrong_delay_is_refused(panel_of, delay):
    with pytest.raises(ej.InputError, match="--reporting-delay"):
        ej.nowcast(panel_of({"A": [1, 2, 1]}), delay)
