from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import epijax as ej
from epijax.neural.encoding import COVARIATES
from epijax.neural.predictor import in_blocks
from epijax.neural.sampling import Corpus
from epijax.report.gallery import draw_network
from epijax.report.page import render
from epijax.report.results import Results

LAG = 10


def planted(panel_with, seed):
    """Counts follow `driver`, LAG weeks later. Nothing else says anything of them."""
    rng = np.random.default_rng(seed)
    driver, noise = rng.normal(size=(2, 60, 100))
    counts = rng.poisson(200 * np.exp(0.5 * np.roll(driver, LAG, axis=1)))
    covariates = {"driver": driver, "<i>noise": noise}
    more = {"static": {"group": rng.integers(3, size=60)}, "categories": {"group": ("a", "b", "c")}}
    return panel_with(counts, 7, covariates=covariates, known={"plan": rng.normal(size=(60, 104))}, **more)


def require_found(explanation):
    weight = explanation.importance.query("kind == 'past'").set_index("variable")["weight"]
    assert weight["driver"] > max(0.3, 2 * weight["<i>noise"])
    assert weight["<i>noise"] < 0.15
    by_horizon = explanation.attention.pivot(index="lag", columns="horizon", values="weight")
    assert (by_horizon.idxmax() == LAG).all()
    assert_allclose(by_horizon.sum(), 1, atol=1e-4)
    effect = explanation.sensitivity.set_index("variable")
    assert effect.loc["driver", "mean"] == pytest.approx(0.55, abs=0.15)
    assert effect.loc["<i>noise", "mean_absolute"] < 0.03


@pytest.fixture(scope="module")
def fit(panel_with):
    return ej.fit(ej.TFT(hidden=16, seeds=1), planted(panel_with, 0), horizon=4)


def test_it_finds_the_planted_driver_and_lag_and_ignores_noise(fit):
    require_found(fit.explain())


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_so_do_its_defaults_on_other_panels(panel_with, seed):
    require_found(ej.fit("tft", planted(panel_with, seed), horizon=4, seed=seed).explain())


def test_no_observed_input_from_the_future_reaches_an_output(fit):
    predictor = fit.predictor
    table = fit.encoding.table([(fit.panel, "cases")], 12, 4)
    origins = Corpus(table, 12).between(table.first + 50, table.first + 56, 4)
    origins = origins.take(origins.row == table.first[origins.series] + 50)

    def outputs(first, columns):
        rows = table.rows.copy()
        for row in origins.row:
            rows[row + first : row + 20, columns] += 1
        corpus = Corpus(table._replace(rows=rows), 12)
        return predictor.outputs(
            predictor.batch(in_blocks(lambda o: corpus.windows(o, 4), origins, 1024)).inputs
        )

    observed, known = np.s_[: COVARIATES + 2], np.s_[COVARIATES + 2 :]
    plain = outputs(0, np.s_[:0])
    assert_array_equal(outputs(1, observed), plain)
    assert (outputs(0, observed) != plain).any(axis=-1).all()
    # The causal mask: what is known of the third step cannot move the first two.
    assert_array_equal(outputs(3, known)[:, :2], plain[:, :2])
    assert (outputs(3, known)[:, 2] != plain[:, 2]).any()


def test_categories_go_by_label_and_a_saved_tft_forecasts_the_same(fit, tmp_path):
    fit.save(tmp_path / "tft.epijax")
    panel = fit.panel
    recoded = replace(
        panel, static={"group": 2 - panel.static["group"]}, categories={"group": ("c", "b", "a")}
    )
    assert_array_equal(
        ej.load(tmp_path / "tft.epijax").forecast(4, recoded).quantiles, fit.forecast(4).quantiles
    )


def test_the_report_shows_the_explanation(fit):
    results = Results.of(fit, forecast=fit.forecast(4))
    pictures = draw_network(results)
    assert len(pictures) == 5
    assert "&lt;i&gt;noise" in pictures[0].svg
    assert "What the network draws on" in render(results, {}, pictures)
