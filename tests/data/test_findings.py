import pandas as pd
import pytest

import epijax as ej
from epijax.data.summary import noun


@pytest.mark.parametrize(
    ("counts", "finding"),
    [
        ([20] * 30 + [0] * 5, "the zeros from 2024-01-31 on"),
        ([20] * 30 + [0] * 2, None),
        ([0.1 * day for day in range(1, 30)], "not whole numbers"),
        ([0.01 * day for day in range(1, 30)], None),
        ([0] * 9 + [1, 3, 8, 20, 45, 110], None),
        ([9] * 14 + [110], "likely backlog"),
    ],
)
def test_what_is_found(panel_of, counts, finding):
    found = panel_of({"A": counts}).findings()["finding"].tolist()
    assert [finding in text for text in found] == [True] if finding else found == []


def test_an_exponent_settles_the_decimal_mark():
    table = pd.DataFrame({"date": ["2024-01-01", "2024-01-02"], "new": ["1.311E+03", "1.250E+03"]})
    assert ej.read(table).counts().values.tolist() == [[1311, 1250]]


def test_a_total_is_not_what_is_forecast():
    assert [noun(name) for name in ("cumulative_cases", "Total deaths", "cum", "in_bed")] == [
        "cases",
        "deaths",
        "",
        "in bed",
    ]
