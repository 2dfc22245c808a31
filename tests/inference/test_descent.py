import numpy as np
import pytest

import epijax as ej
from epijax.optimize import GreyWolf


def test_wolves_alone_come_close_to_the_gradients_mode_and_the_polish_reaches_it(school_model, tmp_path):
    school = ej.read("example:boarding-school")
    plain = ej.fit(school_model, school, method="map")
    fit = ej.fit(school_model, school, method="map", optimiser=GreyWolf(30))
    assert fit.status["status"].tolist() == ["ok"]
    mode = plain.summary().set_index("parameter")["mean"][["beta", "gamma", "dispersion"]]
    lowest, packs = plain.path()["loss"].min(), fit.path().query("start < 4")
    assert (packs.groupby("start")["loss"].diff().dropna() < 1e-9).all()
    assert packs.query("step == 0")["loss"].min() > lowest + 0.1
    for last_step, rtol in ((200, 0.02), (400, 1e-4)):
        ends = packs[packs["step"] <= last_step].groupby("start").last()
        np.testing.assert_allclose(ends[mode.index], np.tile(mode, (4, 1)), rtol=rtol)
        np.testing.assert_allclose(ends["loss"], lowest, atol=rtol)
    fit.save(tmp_path / "fit")
    assert ej.load(tmp_path / "fit").path().equals(fit.path())


@pytest.mark.slow
def test_wolves_fit_a_random_walk():
    panel = ej.read("example:baltimore-1918").select(until=ej.read("example:baltimore-1918").dates[40])
    fit = ej.fit("seir", panel, method="map", optimiser=GreyWolf(30), tries=1)
    plain = ej.fit("seir", panel, method="map", tries=1)
    pack = fit.path().query("start == 0")["loss"]
    assert (pack.diff().dropna() < 1e-6).all()
    assert pack.iloc[-1] == pytest.approx(plain.path()["loss"].min(), abs=1e-3)


@pytest.mark.parametrize(
    ("optimiser", "message"), [(GreyWolf(bounds=(0, 1)), "priors give"), (GreyWolf, r"ej.GreyWolf\(\)")]
)
def test_bad_optimisers_are_refused(school_model, optimiser, message):
    with pytest.raises(ej.InputError, match=message):
        ej.fit(school_model, ej.read("example:boarding-school"), method="map", optimiser=optimiser)
