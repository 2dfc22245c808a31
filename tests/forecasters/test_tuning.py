from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pytest

import epijax as ej
from epijax.api import tune
from epijax.forecasters.tuning import Tuned, _candidates


@dataclass(frozen=True)
class Guess:
    """Always forecasts `level`, but nothing for the region that it `skips`."""

    level: float = 0.0
    skips: str = ""

    def fit(self, panel, *, seed, horizon=None, history=(), extra=0):
        if self.skips == "all":
            raise ej.InputError("It gave up.")
        return Guessed(self.level + extra, self.skips, ej.fit("flat", panel))


@dataclass(frozen=True)
class Guessed:
    level: float
    skips: str
    flat: object

    @property
    def status(self):
        return self.flat.status

    def forecast(self, horizon, panel=None):
        like = self.flat.forecast(horizon)
        values = np.where(np.array(like.regions) == self.skips, np.nan, self.level)[:, None, None]
        return replace(like, quantiles=np.zeros_like(like.quantiles) + values, samples=None)


@pytest.fixture(scope="module")
def steady(panel_of):
    return panel_of({"easy": np.full(100, 10), "hard": np.full(100, 1000)})


def test_it_finds_the_degree_and_window_that_made_the_data(panel_of):
    noise = np.random.default_rng(0).normal(0, 5, (4, 120))
    panel = panel_of({f"r{i}": np.round(500 + np.arange(120) ** 2 + e) for i, e in enumerate(noise)})
    found = tune("polynomial", panel, {"degree": [1, 2, 4], "window": [4, 8, 40]}, horizon=7, origins=6)
    assert found.settings == {"degree": 2, "window": 40}
    assert found.model == ej.Polynomial(2, 40)
    direct = ej.score(ej.backtest(found.model, panel, horizon=7, origins=6), panel)
    assert found.table["log_wis"][0] == pytest.approx(direct["log_wis"][0])
    assert found.table["tasks"].tolist() == [4 * 6 * 7] * 4 + [4 * 3 * 7] * 4 + [0]
    assert "window is 4" in found.table["reason"].iloc[-1]


@pytest.mark.parametrize("model", [Guess, Guess(5), lambda level: Guess(level)])
def test_a_class_an_instance_or_a_function_is_tuned_with_options_for_its_fit(steady, model):
    found = tune(model, steady.select("easy"), {"level": [10, 7]}, horizon=2, origins=1, score="mae", extra=2)
    assert found.table[["level", "mae"]].to_numpy().tolist() == [[7, 1], [10, 2]]


def test_leaving_out_hard_tasks_does_not_win(steady):
    space = {"level": [10, 20], "skips": ["hard", "all", ""]}
    table = tune(Guess, steady, space, horizon=2, origins=2, score="mae").table
    assert table["skips"].tolist() == ["", "", "hard", "hard", "all", "all"]
    assert table["missed"].tolist() == [0, 0, 4, 4, 8, 8]
    np.testing.assert_allclose(table["mae"], [495, 495, 495, 500, np.nan, np.nan])
    assert "It gave up" in table["reason"].iloc[-1]


def test_halving_keeps_the_winners_scores_and_an_executor_or_a_folder_changes_nothing(steady, tmp_path):
    def table(**settings):
        return tune(Guess, steady, {"level": [1, 3, 9, 27, 81]}, horizon=1, origins=5, **settings).table

    with ThreadPoolExecutor(2) as executor:
        halved = table(keep=tmp_path, executor=executor)
    assert len(list(tmp_path.iterdir())) == 5 * 3 + 3 * 2
    assert halved.equals(table(keep=tmp_path))
    np.testing.assert_allclose(halved["log_wis"][:3], table(halving=False, keep=tmp_path)["log_wis"][:3])


def test_a_large_grid_is_sampled_by_the_seed():
    space = {f"s{i}": range(10) for i in range(30)}
    assert _candidates(space, 5, 0) == _candidates(space, 5, 0) != _candidates(space, 5, 1)
    assert len({each["a"] for each in _candidates({"a": range(10)}, 9, 0)}) == 9


def test_a_tuned_model_chooses_from_the_past_alone(panel_of):
    panel = panel_of({"a": np.repeat([10, 50], 40)})
    model = Tuned(Guess, {"level": [50, 10]}, origins=2)
    past = ej.backtest(model, panel, horizon=3, origins=panel.dates[[39, 70]], extra=1)
    assert past["tuned-Guess"].quantiles[:, 0, 0, 0].tolist() == [11, 51]


def test_a_tuned_fit_is_saved_as_its_winners(panel_of, tmp_path):
    panel = panel_of({"a": 5 + 3 * np.arange(60)})
    fitted = ej.fit(Tuned(ej.Polynomial(window=9), {"degree": [0, 1]}, origins=2), panel)
    assert isinstance(fitted, ej.Fitted)
    assert fitted.tuning.settings == {"degree": 1}
    fitted.save(tmp_path / "fit")
    loaded = ej.load(tmp_path / "fit")
    assert loaded.model == ej.Polynomial(1, 9)
    np.testing.assert_array_equal(loaded.forecast(3).quantiles, fitted.forecast(3).quantiles)


@pytest.mark.parametrize(
    ("model", "space", "options", "message"),
    [
        ("flat", None, {}, "nothing to search"),
        ("polynomial", {}, {}, "nothing to search"),
        ("polynomial", {"degree": 2}, {}, "give a list"),
        ("polynomial", {"degre": [2]}, {}, "degre does not apply"),
        ("polynomial", {"degree": [2]}, {"score": "bias"}, "log_wis, wis, mae"),
        ("polynomial", {"degree": [2]}, {"trials": 0}, "trials is 0"),
        ("polynomial", {"degree": [2]}, {"method": "map"}, "option 'method'"),
        (Guess(), {"height": [2]}, {}, "Its settings are level, skips"),
        (Guess, {"skips": ["all"]}, {}, "No candidate could be scored.*It gave up"),
        (object(), {"level": [2]}, {}, "cannot be changed"),
    ],
)
def test_bad_searches_are_refused(steady, model, space, options, message):
    with pytest.raises(ej.InputError, match=message):
        tune(model, steady, space, origins=1, **options)
