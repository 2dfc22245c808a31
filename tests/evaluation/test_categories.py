import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.evaluation.categories import score_categories

TASK = {"target": "wk rate change", "location": "01", "target_end_date": "2024-01-13", "output_type": "pmf"}
TASK["output_type_id"] = ["down", "stable", "up"]


def forecast(model, chances, horizon=0):
    reference = {0: "2024-01-13", 1: "2024-01-06"}[horizon]
    return pd.DataFrame(
        TASK | {"model_id": model, "reference_date": reference, "horizon": horizon, "value": chances}
    )


def oracle(values, **more):
    return pd.DataFrame(TASK | {"oracle_value": values} | more)


def test_a_change_is_judged_by_the_category_for_its_own_horizon():
    observed = pd.concat([oracle([0, 1, 0], horizon=0), oracle([0, 0, 1], horizon=1)])
    forecasts = [
        forecast("mine", [0.1, 0.6, 0.3]),
        forecast("mine", [0.5, 0.5, 0], 1),
        forecast("flat", [0.33] * 3),
    ]
    mine = score_categories(forecasts, observed).set_index("model").loc["mine"]
    assert mine["brier"] == pytest.approx((0.26 + 1.5) / 2)
    assert mine["log_score"] == pytest.approx((-np.log(0.6) + 10) / 2)
    assert mine["relative_brier"] == pytest.approx(0.26 / (2 / 3))


def test_an_oracle_without_horizons_serves_them_all_and_bad_probabilities_are_counted():
    forecasts = [forecast("mine", [0, 1, 0]), forecast("mine", [0, 1, 0], 1), forecast("greedy", [1, 1, 1])]
    table = score_categories(forecasts, oracle([0, 1, 0]))
    assert table[["model", "tasks", "incomplete"]].to_numpy().tolist() == [["mine", 2, 0], ["greedy", 0, 1]]


@pytest.mark.parametrize(
    ("observed", "message"),
    [
        (oracle([0, 1, 1]), "a second category"),
        (oracle([0, 0, 0]), "no observed category"),
        (oracle([0, 1, 0], target="other"), "the oracle has 'other'"),
    ],
)
def test_an_oracle_that_settles_nothing_is_refused(observed, message):
    with pytest.raises(ej.InputError, match=message):
        score_categories(forecast("mine", [0.1, 0.6, 0.3]), observed)
