import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import epijax as ej
from epijax.data.errors import InputError
from epijax.inference.observed import Observed

FRAME = pd.DataFrame(
    {"date": pd.date_range("2024-01-01", periods=5), "new_cases": [5, 3, 4, None, None], "x": [1, 2, 3, 8, 9]}
)
MODEL = ej.CompartmentalModel(
    flows=[ej.Infection("S", "I", rate="x", by="I")],
    parameters={"x": ej.Covariate("x")},
    initial={"I": 1},
    observe={"new_cases": ej.Incidence("S", "I")},
)


def test_a_known_ahead_column_serves_as_an_observed_one_does():
    known, observed = (
        Observed(MODEL, panel).region(0).data.covariates["x"]
        for panel in (ej.read(FRAME, known="x"), ej.read(FRAME[:3], covariates="x"))
    )
    assert_array_equal(known[:3], [1, 2, 3])
    assert_array_equal(known, observed)


def test_labels_are_not_taken_for_amounts():
    with pytest.raises(InputError, match="holds labels"):
        Observed(MODEL, ej.read(FRAME, known="x", categorical="x"))
