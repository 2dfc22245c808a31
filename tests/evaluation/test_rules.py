import numpy as np
import pytest
import scoringrules
from scipy import stats

from epijax.data.forecast import LEVELS
from epijax.evaluation import rules


@pytest.fixture
def cases():
    """Whole numbers, so that quantiles tie with each other and with outcomes."""
    rng = np.random.default_rng(0)
    return np.sort(rng.poisson(8, (300, 23)), axis=1).astype(float), rng.integers(0, 20, 300).astype(float)


def test_wis_is_twice_the_mean_quantile_score(cases):
    quantiles, observed = cases
    expected = scoringrules.crps_quantile(observed, quantiles, np.array(LEVELS))
    np.testing.assert_allclose(rules.wis(quantiles, LEVELS, observed), expected)


def test_the_parts_are_those_of_the_interval_scores(cases):
    quantiles, y = cases
    low, median, high, alpha = quantiles[:, :11], quantiles[:, 11], quantiles[:, :11:-1], 2 * LEVELS[:11]
    parts = rules.wis_parts(quantiles, LEVELS, y)
    np.testing.assert_allclose(parts.dispersion, (alpha / 2 * (high - low)).sum(1) / 11.5)
    over = np.maximum(low - y[:, None], 0).sum(1) + np.maximum(median - y, 0) / 2
    under = np.maximum(y[:, None] - high, 0).sum(1) + np.maximum(y - median, 0) / 2
    np.testing.assert_allclose(parts.overprediction, over / 11.5, atol=1e-12)
    np.testing.assert_allclose(parts.underprediction, under / 11.5, atol=1e-12)
    intervals = scoringrules.interval_score(y, low, high, alpha)
    np.testing.assert_allclose(sum(parts), ((alpha / 2 * intervals).sum(1) + abs(y - median) / 2) / 11.5)


@pytest.mark.parametrize("kept", [[0, 3, 11, 12], [6, 16], [9, 13, 20, 21, 22]])
def test_the_parts_sum_to_wis_for_any_levels(cases, kept):
    quantiles, observed = cases[0][:, kept], cases[1]
    parts = rules.wis_parts(quantiles, LEVELS[kept], observed)
    np.testing.assert_allclose(sum(parts), rules.wis(quantiles, LEVELS[kept], observed))


def test_wis_tends_to_the_normal_crps():
    levels, z = (np.arange(4000) + 0.5) / 4000, 0.7
    exact = 3 * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    assert rules.wis(stats.norm.ppf(levels, 10, 3), levels, 10 + 3 * z) == pytest.approx(exact, rel=1e-4)


def test_crps_is_that_of_scoringrules(cases):
    draws, observed = np.random.default_rng(1).permuted(cases[0], axis=1), cases[1]
    expected = scoringrules.crps_ensemble(observed, draws, estimator="nrg")
    np.testing.assert_allclose(rules.crps(draws, observed), expected)


def test_bias_follows_its_definition_with_ties(cases):
    def slowly(quantiles, y):
        if y < quantiles[11]:
            return 1 - 2 * max(LEVELS[quantiles <= y], default=0)
        return 0 if y == quantiles[11] else 1 - 2 * min(LEVELS[quantiles >= y], default=1)

    np.testing.assert_allclose(rules.bias(cases[0], LEVELS, cases[1]), list(map(slowly, *cases)))


def test_a_missing_median_is_interpolated():
    assert rules.median(np.array([10.0, 50.0]), [0.4, 0.8]) == pytest.approx(20)


def test_an_unknown_outcome_has_no_score():
    quantiles, levels = np.array([1.0, 2.0, 3.0]), [0.25, 0.5, 0.75]
    found = [rule(quantiles, levels, np.nan) for rule in (rules.wis, rules.bias)]
    assert np.isnan([*found, rules.crps(quantiles, np.nan), rules.covered(1, 3, np.nan)]).all()
