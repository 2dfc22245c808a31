import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.data.series import Series
from epijax.report.verdict import verdict

WEEKS = pd.date_range("2024-01-06", periods=11, freq="7D")
TRUTH = ej.Panel(("A",), WEEKS, {"cases": Series(np.full((1, 11), 100))}, 7)


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ({"a": [1] * 10, "b": [2] * 10, "flat": [5] * 10}, "a and b clearly beat the baseline, flat."),
        ({"a": [1] * 7 + [12] * 3, "flat": [5] * 10}, "but that could be luck"),
        ({"a": [1] * 2, "flat": [5] * 2}, "the origins are too few to say how surely"),
        (
            {"a": [9] * 10, "lucky": [1] * 4, "flat": [5] * 10},
            "a did not beat the baseline, flat. Its WIS was 1.80",
        ),
        ({"a": [2] * 10, "b": [1] * 10}, "b scored best"),
    ],
)
def test_the_verdict_claims_no_more_than_the_scores_show(errors, expected):
    forecasts = [
        ej.Forecast(
            name, WEEKS[: len(each)], ("A",), 7, [0.25, 0.75], 100 + np.repeat(each, 2).reshape(-1, 1, 1, 2)
        )
        for name, each in errors.items()
    ]
    table = ej.score(forecasts, TRUTH)
    said = verdict(table, table.attrs["baseline"])
    assert expected in f"{said.lead} {said.detail}"
