import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.data.forecast import LEVELS, quantiles_of
from epijax.data.series import Series
from epijax.data.steps import shift
from epijax.forecasters.named import resolve, settings_for, table_name
from epijax.forecasters.suitability import obstacles

NAMES = ["flat", "seasonal", "polynomial"]
MEDIAN, LOW, HIGH = 11, 2, 20
NAN = np.nan


def panel(values, step=1, name="cases", population=NAN, **series):
    values = np.atleast_2d(np.asarray(values, float))
    dates = shift("2015-01-31", range(values.shape[1]), step)
    regions = [f"R{row}" for row in range(len(values))]
    return ej.Panel(regions, dates, {name: Series(values, **series)}, step, population)


def quantiles(model, data, horizon):
    return ej.fit(model, data).forecast(horizon).quantiles[0]


def test_flats_first_step_is_the_last_value_plus_the_symmetrised_changes():
    values = 100 + np.random.default_rng(0).normal(size=40).cumsum()
    moves = np.r_[np.diff(values), -np.diff(values)]
    found = quantiles("flat", panel(values, 7), 6)[0]
    np.testing.assert_allclose(found[0], values[-1] + np.quantile(moves, LEVELS), atol=0.04)
    np.testing.assert_allclose(found[:, MEDIAN], values[-1])


def test_flat_spreads_as_a_random_walk_from_the_last_report():
    values = 1e4 + 10 * np.random.default_rng(1).normal(size=(20, 2000)).cumsum(axis=1)
    values[:, 100:1900:2] = values[:, -5:] = NAN
    found = quantiles("flat", panel(values), 4)
    width = (found[..., HIGH] - found[..., LOW]).mean(axis=0)
    np.testing.assert_allclose(width, 2 * 1.645 * 10 * np.sqrt(5 + np.arange(1, 5)), rtol=0.03)


@pytest.mark.parametrize(("step", "period"), [(1, 7), (7, 52), (30, 12)])
def test_seasonal_repeats_the_last_season_and_skips_what_is_missing(step, period):
    values = np.random.default_rng(2).poisson(50, 3 * period + 2).astype(float)
    expected = values[-period:].copy()
    values[-3], expected[-3] = NAN, values[-3 - period]
    found = quantiles("seasonal", panel(values, step), 2 * period)[0, :, MEDIAN]
    np.testing.assert_array_equal(found, np.tile(expected, 2))


def test_seasonal_with_under_a_year_says_that_it_is_flat():
    values = np.random.default_rng(3).poisson(50, 52)
    fit = ej.fit("seasonal", panel(values, 7))
    assert fit.status["status"][0] == "doubtful"
    assert "flat" in fit.status["reason"][0]
    assert (fit.forecast(4).quantiles[0, 0, :, MEDIAN] == values[-1]).all()


def test_seasonal_keeps_empty_weekends_empty():
    counts = np.random.default_rng(4).poisson(np.tile([90, 90, 90, 90, 90, 0, 0], 30))
    found = quantiles("seasonal", panel(counts), 7)[0]
    assert (found[5:] == 0).all()
    assert (found[:5, HIGH] > found[:5, LOW]).all()


@pytest.mark.parametrize(("degree", "window"), [(0, 5), (1, 10), (2, None), (5, 1000)])
def test_polynomial_is_least_squares_on_the_reports_in_its_window(degree, window):
    values = 500 + np.arange(60) ** 1.5 + np.random.default_rng(5).normal(size=60)
    values[[-4, -30]] = NAN
    days = np.arange(60)[-(window or 21) :]
    days = days[np.isfinite(values[days])]
    expected = np.polynomial.Polynomial.fit(days, values[days], degree)(np.arange(60, 65))
    found = quantiles(ej.Polynomial(degree, window), panel(values), 5)[0, :, MEDIAN]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("name", NAMES)
def test_intervals_cover_a_random_walk_and_its_weekly_total(name):
    values = 5000 + 20 * np.random.default_rng(6).normal(size=(400, 407)).cumsum(axis=1)
    forecast, later = ej.fit(name, panel(values[:, :400])).forecast(7), values[:, 400:]
    low, high = forecast.quantiles[0, ..., LOW], forecast.quantiles[0, ..., HIGH]
    assert np.mean((low <= later) & (later <= high)) == pytest.approx(0.9, abs=0.04)
    low, high = np.quantile(forecast.samples[0].sum(axis=1), [0.05, 0.95], axis=1)
    assert np.mean((low <= later.sum(axis=1)) & (later.sum(axis=1) <= high)) == pytest.approx(0.9, abs=0.05)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [1, 7, 30])
@pytest.mark.parametrize("name", NAMES)
def test_ragged_counts_give_whole_numbers_or_a_reason(name, step):
    rng = np.random.default_rng(step)
    values = rng.poisson(rng.lognormal(0, 3, (60, 1)) * rng.gamma(1, size=(60, 70))).astype(float)
    values[rng.random(values.shape) < rng.random((60, 1)) ** 2] = NAN
    values[np.arange(70) < rng.integers(70, size=(60, 1))] = NAN
    fit = ej.fit(name, panel(values, step))
    forecast, failed = fit.forecast(20), (fit.status["status"] == "failed").to_numpy()
    assert 0 < failed.sum() < 40
    assert (fit.status["reason"][failed] != "").all()
    assert np.isnan(forecast.samples[0, failed]).all()
    paths = forecast.samples[0, ~failed]
    assert ((paths >= 0) & (paths % 1 == 0)).all()
    np.testing.assert_array_equal(forecast.quantiles[0, ~failed], quantiles_of(paths))


@pytest.mark.parametrize("name", NAMES)
def test_few_stale_and_empty_reports(name):
    values = np.full((6, 100), NAN)
    values[1, -1], values[2, -2:], values[3], values[4, :30], values[5, :80] = 5, [3, 5], 0, 9, 9
    fit = ej.fit(name, panel(values))
    two = "failed" if name == "polynomial" else "doubtful"
    assert fit.status["status"].tolist() == ["failed", "failed", two, "ok", "failed", "doubtful"]
    assert "70 days before" in fit.status["reason"][4]
    assert (fit.forecast(3).quantiles[0, 3] == 0).all()
    assert (
        list(obstacles(fit.model, fit.panel)[1]) == fit.status.query("status == 'failed'")["region"].tolist()
    )
    assert ej.fit(name, panel([4])).status["status"].tolist() == ["failed"]


@pytest.mark.parametrize("name", NAMES)
def test_proportions_stay_fractions_and_counts_within_the_population(name):
    values = np.random.default_rng(7).uniform(0.7, 1, 60)
    paths = ej.fit(name, panel(values, name="proportion")).forecast(14).samples
    assert paths.max() == 1
    assert len(np.unique(paths)) > 100
    assert quantiles(name, panel(np.round(100 * values), population=100), 14).max() == 100


@pytest.mark.parametrize("name", NAMES)
def test_suppressed_cells_are_neither_missing_nor_certain(name):
    hidden = panel(np.full(60, NAN), intervals=np.tile([0.0, 4.0], (1, 60, 1)))
    found = quantiles(name, hidden, 1)[0, 0]
    assert found[LOW] < found[MEDIAN] == 2 < found[HIGH]


@pytest.mark.parametrize("name", NAMES)
def test_a_count_that_covers_several_days_is_shared_among_them(name):
    totals = 10.0 * np.arange(1, 61)
    totals[[20, 21, -3, -2]] = NAN
    assert (quantiles(name, panel(totals, kind="cumulative"), 3) == 10).all()
    assert (quantiles(name, panel(np.tile([*[NAN] * 6, 70], 9)), 3) == 10).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_region_depends_on_the_seed_and_on_no_other_region(name):
    values = np.random.default_rng(8).poisson(30, (3, 50)) * [[0.37], [1], [1]]
    among, alone = (ej.fit(name, p).forecast(5).samples for p in (panel(values), panel(values).select("R2")))
    np.testing.assert_array_equal(among[0, 2], alone[0, 0])
    assert (ej.fit(name, panel(values), seed=1).forecast(5).samples != among).any()


def test_the_series_is_the_cases_or_else_the_first():
    base, one = panel(np.ones(20)), Series(np.ones((1, 20)))
    for names, chosen in ((["deaths", "cases"], "cases"), (["rain", "wind"], "rain")):
        assert ej.fit("flat", replace(base, series=dict.fromkeys(names, one))).forecast(1).series == chosen


@pytest.mark.parametrize("model", [ej.Flat(), ej.SeasonalNaive(5), ej.Polynomial(1, 6)])
def test_a_fit_to_late_reports_is_saved_and_takes_newer_data(model, reported_late, tmp_path):
    late = reported_late(np.random.default_rng(9).poisson(400, (2, 40)), [0.5, 0.9], wobble=0.1)
    fit = ej.fit(model, late.as_of(late.releases[-3]), seed=4)
    fit.save(tmp_path / "fit")
    again = ej.load(tmp_path / "fit")
    assert again.model == model
    np.testing.assert_array_equal(again.forecast(4).samples, fit.forecast(4).samples)
    newer = again.forecast(4, late).quantiles
    np.testing.assert_array_equal(newer, ej.fit(model, late, seed=4).forecast(4).quantiles)
    np.testing.assert_allclose(newer[0, :, 0, MEDIAN], 400, rtol=0.25)


def test_baselines_and_their_ensembles_load_no_jax(tmp_path):
    code = f"""
import sys, epijax as ej
panel = ej.read("example:baltimore-1918")
ej.backtest(["flat", "pool:seasonal+polynomial"], panel, origins=2)
ej.fit("flat+seasonal", panel).save({str(tmp_path / "fit")!r})
ej.load({str(tmp_path / "fit")!r}).forecast(3)
print("jax" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_each_name_takes_its_own_settings():
    given = {"disease": "rsv", "latent_days": 2.0, "immunity_days": 9.0, "pool": ["beta"], "immune": None}
    assert settings_for("flat", given) == {}
    assert list(settings_for("SIR", given)) == ["disease", "pool"]
    assert list(settings_for("median:exponential+flat", given)) == ["disease", "latent_days"]
    assert list(settings_for("exponential", given | {"generation_days": 3.0})) == ["generation_days"]
    assert resolve("flat+polynomial", degree=1).members["polynomial"] == ej.Polynomial(1)


def test_a_file_may_be_a_member_or_have_a_plus_in_its_path(tmp_path):
    for folder in ("c++", "plain"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "m.py").write_text("import epijax as ej\nline = ej.Polynomial(1)")
    assert resolve(f"{tmp_path}/c++/m.py:line") == ej.Polynomial(1)
    name = f"pool:flat+{tmp_path}/plain/m.py:line"
    assert resolve(name).name == table_name(name) == "pool:flat+line"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: resolve("flat", disease="rsv"), "--disease does not apply"),
        (lambda: resolve("flat+seasonal", disease="rsv"), "no member"),
        (lambda: resolve("best:flat+seasonal"), "mean, median"),
        (lambda: resolve("flat+"), "no model ''"),
        (lambda: resolve("flat+Flat"), "same name"),
        (lambda: ej.Polynomial(3, 3), "window"),
        (lambda: ej.SeasonalNaive(0), "period"),
        (lambda: ej.fit("flat", panel([1, 2]), draws=5), "no option 'draws'"),
        (lambda: ej.fit("flat", panel([1, 2])).forecast(0), "horizon"),
        (lambda: ej.fit("flat", panel([1, 2])).forecast(1, pd.DataFrame()), "Panel"),
    ],
)
def test_bad_choices_are_refused(make, message):
    with pytest.raises(ej.InputError, match=message):
        make()
