from dataclasses import dataclass, replace

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import optimize, stats

import epijax as ej
from epijax.data.forecast import LEVELS
from epijax.data.series import Series
from epijax.data.vintages import Vintages
from epijax.evaluation.rules import wis
from epijax.forecasters.baseline_fit import Baseline

WEEKS = pd.date_range("2023-01-07", periods=40, freq="7D")
NORMAL = stats.norm.ppf(LEVELS)


def normal(model, mean, sd=1.0, origins=WEEKS[:1], regions=("A",), horizon=2):
    """`mean` and `sd` broadcast to origin, region and horizon."""
    shape = len(origins), len(regions), horizon
    mean, sd = (np.broadcast_to(each, shape)[..., None] for each in (mean, sd))
    return ej.Forecast(model, origins, regions, 7, LEVELS, mean + sd * NORMAL)


def weekly(values):
    return ej.Panel([*"ABCDE"][: len(values)], WEEKS[: len(values[0])], {"cases": Series(values)}, 7)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
@pytest.mark.parametrize(("how", "rule"), [("mean", np.mean), ("median", np.median)])
def test_quantiles_are_combined_level_by_level(how, rule, count):
    members = [normal(str(at), 50 + at**2, 9 - 2 * at) for at in range(count)]
    found = ej.ensemble(members, how)
    np.testing.assert_allclose(found.quantiles, rule([each.quantiles for each in members], axis=0))
    assert found.samples is None


def test_given_weights():
    members = [normal("a", 10), normal("b", 20), normal("c", 60)]
    assert ej.ensemble(members, weights={"c": 1, "a": 3, "b": 0}).quantiles[0, 0, 0, 11] == 22.5
    assert ej.ensemble(members, "median", weights=[1, 1, 3]).quantiles[0, 0, 0, 11] == 60


@pytest.mark.parametrize("weights", [(0.5, 0.5), (0.03, 0.97)])
def test_a_pool_has_the_quantiles_of_the_mixture(weights):
    def excess(x, level):
        return stats.norm.cdf(x, [100, 130], [10, 5]) @ weights - level

    found = ej.ensemble([normal("a", 100, 10), normal("b", 130, 5)], "pool", weights=weights)
    exact = [optimize.brentq(excess, 0, 300, args=level) for level in LEVELS]
    np.testing.assert_allclose(found.quantiles[0, 0, 0], exact, atol=0.3)


def test_a_pool_keeps_a_lump_at_zero_and_one_member_as_it_is():
    wide = normal("wide", 100, 10)
    found = ej.ensemble([normal("none", 0, 0), wide], "pool", weights=[0.33, 0.67]).quantiles[0, 0, 0]
    assert (found[LEVELS < 0.33] == 0).all()
    above = LEVELS > 0.33
    np.testing.assert_allclose(found[above], stats.norm.ppf((LEVELS[above] - 0.33) / 0.67, 100, 10), atol=0.3)
    np.testing.assert_array_equal(ej.ensemble([wide], "pool").quantiles, wide.quantiles)


def test_a_pools_paths_are_its_members_own_in_their_shares():
    where = {"origin": WEEKS[0], "regions": ("A", "B"), "step_days": 7, "series": "cases"}
    paths = np.arange(400.0) + np.array([[0, 1000], [0, 1000]])[..., None]
    low = ej.Forecast.from_samples(paths[..., :200], model="low", **where)
    high = ej.Forecast.from_samples(paths + 5000, model="high", **where)
    found = ej.ensemble([low, high], "pool", weights=[1, 3]).samples[0]
    assert (found[0, 0] < 5000).mean() == 0.25
    assert (found[:, 1] - found[:, 0] == 1000).all()
    assert (found[0] == found[1]).all()
    assert len(set(found[0, 0])) == 200
    assert ej.ensemble([low, replace(high, samples=None)], "pool").samples is None


@pytest.mark.parametrize("how", ["mean", "median", "pool"])
def test_a_member_is_left_out_where_it_has_no_forecast(how):
    one = normal("one", 10, origins=WEEKS[:2], regions=("A", "B"))
    other = normal("other", 12, origins=WEEKS[1:3], regions=("C", "B"), horizon=3)
    other = replace(other, levels=LEVELS[1:-1], quantiles=other.quantiles[..., 1:-1])
    found = ej.ensemble({"first": one, "second": other}, how)
    assert (found.regions, found.horizon, len(found.levels)) == (("A", "B", "C"), 2, 21)
    expected = [[10, 10, np.nan], [10, 11, 12], [np.nan, 12, 12]]
    np.testing.assert_allclose(found.quantiles[:, :, 0, 10], expected)
    assert list(found.weights) == ["first", "second"]


def rivals(truth, bias):
    """One member that knows each region's level, and one that is `bias` times too high."""
    level = truth.mean(axis=1, keepdims=True)
    where = {"origins": WEEKS[5:30], "regions": tuple("ABCDE"[: len(truth)])}
    return [normal(name, level * b, 0.1 * level, **where) for name, b in zip("ab", bias, strict=True)]


def test_learnt_weights_start_equal_and_minimise_the_stated_loss():
    truth = 100 * np.random.default_rng(0).normal(1, 0.1, (3, 40))
    members = rivals(truth, (0.95, 1.2))
    weights = ej.ensemble(members, "learnt", panel=weekly(truth)).weights
    assert weights.iloc[0].tolist() == [0.5, 0.5]
    assert abs(weights["a"].iloc[1] - 0.5) < weights["a"].iloc[-1] - 0.5

    steps = np.arange(19, 29)[:, None] + [1, 2]
    outcomes = np.where(steps <= 29, truth[:, steps], np.nan).swapaxes(0, 1)

    def by_region(share):
        mix = share * members[0].quantiles[:10] + (1 - share) * members[1].quantiles[:10]
        return np.nansum(wis(mix, LEVELS, outcomes), axis=(0, 2))

    shares = np.linspace(0, 1, 201)
    loss = [np.mean(by_region(share) / by_region(0.5)) + 2 * (share - 0.5) ** 2 / 10 for share in shares]
    assert weights["a"].iloc[-1] == pytest.approx(shares[np.argmin(loss)], abs=0.01)


def test_one_large_region_does_not_decide_the_weights():
    truth = np.random.default_rng(1).normal(1, 0.1, (4, 40)) * [[1e6], [10], [10], [10]]
    wrong_in_large = np.array([[1.5], [1], [1], [1]])
    members = rivals(truth, (wrong_in_large, 2.5 - wrong_in_large))
    assert ej.ensemble(members, "learnt", panel=weekly(truth)).weights["a"].iloc[-1] > 0.7


def test_learnt_weights_see_nothing_that_was_published_later(reported_late):
    truth = np.random.default_rng(2).poisson(100, (2, 40))
    late = replace(reported_late(truth, [0.8, 0.9]), regions=("A", "B"))
    log = late.series["cases"].vintages
    changed = np.where(log.release > 20, 3 * log.value, log.value)
    other = Vintages.of(log.releases[log.release], log.row, log.step, changed)
    pairs = [
        (late, replace(late, series={"cases": Series.published(other, "new", truth.shape)})),
        (weekly(truth), weekly(np.where(np.arange(40) > 20, 3 * truth, truth))),
    ]
    for pair in pairs:
        one, two = (ej.ensemble(rivals(truth, (0.9, 1.3)), "learnt", panel=each).weights for each in pair)
        assert one[: WEEKS[20]].equals(two[: WEEKS[20]])
        assert one["a"][WEEKS[21]] != two["a"][WEEKS[21]]


@pytest.fixture(scope="module")
def line():
    return weekly(np.random.default_rng(3).poisson(1000 + 200 * np.arange(40), (2, 40)))


@pytest.mark.parametrize("how", ["mean", "median", "pool", "learnt"])
def test_the_model_forecasts_as_its_members_combined_and_is_saved(how, reported_late, tmp_path):
    late = reported_late(np.random.default_rng(4).poisson(400, (2, 30)), [0.5, 0.9], wobble=0.1)
    fit = ej.fit(f"{how}:flat+polynomial", late, seed=3, method="laplace")
    members = [ej.fit(name, late, seed=3).forecast(4) for name in ("flat", "polynomial")]
    expected = ej.ensemble(members, how.replace("learnt", "mean"), weights=fit.weights)
    np.testing.assert_allclose(fit.forecast(4).quantiles, expected.quantiles)
    fit.save(tmp_path / "fit")
    again = ej.load(tmp_path / "fit")
    assert again.forecast(4).to_frame().equals(fit.forecast(4).to_frame())
    assert (again.name, again.weights) == (f"{how}:flat+polynomial", fit.weights)


def test_the_model_learns_which_member_suits_and_runs_each_inner_origin_once(line, monkeypatch):
    seen, fit = [], Baseline.fit
    monkeypatch.setattr(
        Baseline, "fit", lambda self, p, **more: seen.append(self.name) or fit(self, p, **more)
    )
    model = ej.Ensemble(["flat", ej.Polynomial(1)], "learnt", origins=6)
    past = ej.backtest(model, line, origins=4, seed=77)
    assert seen.count("flat") == 4 + 6 + 3
    assert list(past) == ["learnt:flat+polynomial"]
    assert ej.fit(model, line, seed=77).weights["polynomial"] > 0.8
    assert ej.fit(model, line.select(until=WEEKS[2])).weights == {"flat": 0.5, "polynomial": 0.5}


def test_the_status_names_the_members_at_fault():
    values = np.tile(np.arange(30.0), (3, 1))
    values[1, :-2] = values[2] = np.nan
    fit = ej.fit("flat+polynomial", weekly(values))
    assert fit.status["status"].tolist() == ["ok", "doubtful", "failed"]
    assert "polynomial failed (a curve of degree 2" in fit.status["reason"][1]
    np.testing.assert_array_equal(
        fit.forecast(2).quantiles[0, 1:], fit.members["flat"].forecast(2).quantiles[0, 1:]
    )


@dataclass
class Level:
    value: float = 0.0

    def fit(self, panel, *, seed, horizon=None, history=(), value=1.0):
        fitted = Level(value)
        fitted.status = pd.DataFrame({"region": panel.regions, "status": "ok", "reason": ""})
        fitted.forecast = lambda steps: normal("x", value, 0, panel.dates[-1:], panel.regions, steps)
        return fitted


def test_options_reach_the_members_that_take_them(line, tmp_path):
    model = ej.Ensemble({"mine": Level(), "flat": "flat"})
    fit = ej.fit(model, line, value=10.0)
    assert fit.forecast(1).quantiles[0, 0, 0, 11] == (10 + line.counts().values[0, -1]) / 2
    for call in (ej.fit, ej.backtest):
        with pytest.raises(ej.InputError, match="option 'valeu'"):
            call(model, line, valeu=10.0)
    with pytest.raises(ej.InputError, match="member mine writes no file"):
        fit.save(tmp_path / "fit")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"how": "best"}, "mean, median"),
        ({"how": "learnt"}, "panel="),
        ({"how": "learnt", "weights": [1, 1]}, "given or learnt"),
        ({"how": "learnt", "panel": replace(weekly([[1]]), regions=("Z",))}, "data that were forecast"),
        ({"weights": [1]}, "each of 'a', 'b'"),
        ({"weights": {"a": 1, "c": 1}}, "each of 'a', 'b'"),
        ({"weights": [1, -1]}, "0 or more"),
        ({"forecasts": ["flat"]}, "ej.Ensemble"),
        ({"forecasts": [normal("a", 1), normal("a", 2)]}, "own name"),
        ({"forecasts": [normal("a", 1), replace(normal("b", 1), step_days=1)]}, "by day and by week"),
        ({"forecasts": [replace(normal(name, 1), series=name) for name in "ab"]}, "different series"),
    ],
)
def test_bad_input_is_refused(change, message):
    with pytest.raises(ej.InputError, match=message):
        ej.ensemble(**{"forecasts": [normal("a", 1), normal("b", 2)]} | change)


def test_a_member_with_its_own_functions_is_given_again_to_load(sir, panel_of, tmp_path):
    beta = ej.Derived(lambda p: p.R0 / 5)
    model = ej.Ensemble(
        [sir(parameters={"R0": dist.LogNormal(0.5, 0.5), "beta": beta, "gamma": 0.2}), "flat"]
    )
    fit = ej.fit(model, panel_of({"A": [4, 6, 5, 9, 8]}), method="laplace")
    fit.save(path := tmp_path / "fit")
    assert ej.load(path, model).forecast(3).to_frame().equals(fit.forecast(3).to_frame())
    with pytest.raises(ej.InputError, match="Give that model again"):
        ej.load(path)
