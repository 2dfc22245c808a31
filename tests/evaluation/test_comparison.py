import numpy as np
import pytest
from scipy.stats import gmean

from epijax.evaluation.comparison import pairwise_skill, ratios


def compared(score, baseline, overlap=1, seed=0):
    """From scores by cell and origin."""
    cell, origin = np.indices(score.shape).reshape(2, -1)
    return ratios(cell, origin, score.ravel(), baseline.ravel(), cells=len(score), overlap=overlap, seed=seed)


@pytest.mark.parametrize(("origins", "overlap"), [(4, 1), (10, 1), (10, 2), (10, 4), (29, 4), (100, 4)])
def test_the_interval_holds_the_true_ratio_when_neighbouring_origins_share_their_luck(origins, overlap):
    rng = np.random.default_rng(0)

    def luck(spread):
        weeks = rng.normal(size=(1500, origins + overlap))
        return np.exp(spread * sum(weeks[:, at : at + origins] for at in range(overlap)) / overlap**0.5)

    difficulty = luck(0.5)
    found = compared(0.8 * difficulty * luck(0.3), difficulty * luck(0.3), overlap)
    assert 0.90 <= ((found.low <= 0.8) & (found.high >= 0.8)).mean() <= 0.98


def test_the_interval_depends_on_the_seed_and_not_on_other_models():
    score, baseline = np.random.default_rng(0).lognormal(size=(2, 3, 30))
    score[1, :5] = np.nan
    assert compared(score, baseline).low[2] == pytest.approx(compared(score[2:], baseline[2:]).low[0])
    assert compared(score, baseline).low[2] != compared(score, baseline, seed=1).low[2]


def test_too_few_origins_give_a_ratio_and_no_interval():
    found = compared(np.array([[1.0, 2, 3, 4, 5, np.nan]]), np.array([[2.0, 2, 2, np.nan, 9, 9]]), overlap=3)
    assert (found.ratio[0], found.tasks[0], found.origins_ahead[0]) == (11 / 15, 4, 2)
    assert np.isnan([found.low, found.high]).all()


def test_perfect_scores_tie_or_win_outright():
    zeros, ones = np.zeros(6), np.ones(6)
    found = compared(np.array([zeros, zeros, ones]), np.array([zeros, ones, zeros]))
    assert [each.tolist() for each in found[:3]] == [[1, 0, np.inf]] * 3


def test_pairwise_skill_is_the_geometric_mean_of_ratios_on_shared_tasks():
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((5, 40)) < 0.4, np.nan, rng.lognormal(size=(5, 40)))
    scores[0, :20] = scores[1, 20:] = np.nan

    def slowly(own):
        shared = [(other, ~np.isnan(own + other)) for other in scores]
        return gmean([own[both].mean() / other[both].mean() for other, both in shared if both.any()])

    cell, task = np.indices(scores.shape).reshape(2, -1)
    np.testing.assert_allclose(pairwise_skill(cell, task, scores.ravel(), 5), list(map(slowly, scores)))
