import numpy as np
import pandas as pd
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal

import epijax as ej

NONE = [nan, nan]


def column(*cells):
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=len(cells)), "new_cases": cells})


@pytest.mark.parametrize(
    ("cell", "bounds"),
    [
        *((cell, [0, 4]) for cell in ("<5", "< 5", "≤4", "<=4", "Less than 5", "0-4")),
        *((cell, [1, 4]) for cell in ("1-4", "1 to 4", "1 \N{EN DASH} 4")),
        (">100", [101, inf]),
        ("≥100", [100, inf]),
        ("<1 000", [0, 999]),
    ],
)
def test_a_suppressed_cell_is_an_interval(cell, bounds):
    series = ej.read(column(7, cell, "")).series["new_cases"]
    assert_array_equal(series.reports, [[7, nan, nan]])
    assert_array_equal(series.intervals, [[NONE, bounds, NONE]])


def test_among_fractions_the_limit_is_the_bound():
    assert_array_equal(ej.read(column("2,5", "<0,5")).series["new_cases"].intervals, [[NONE, [0, 0.5]]])


@pytest.mark.parametrize("cell", ["*", "**", "Suppressed", "[c]"])
def test_without_bounds_it_is_missing_and_reported(cell, caplog):
    series = ej.read(column(7, cell, 3)).series["new_cases"]
    assert_array_equal(series.reports, [[7, nan, 3]])
    assert series.intervals is None
    assert "1 suppressed cell with no bounds" in caplog.text


def test_wide_tables_and_joins_keep_intervals(read_text):
    expected = [[NONE, [0, 4]], [[0, 4], [0, 4]]]
    for text in (
        "date,A,B\n2024-01-01,7,<5\n2024-01-02,<5,<5\n",
        "region,2024-01-01,2024-01-02\nA,7,<5\nB,<5,<5",
    ):
        assert_array_equal(read_text(text).series["value"].intervals, expected)
    deaths = column(1, "<3").rename(columns={"new_cases": "deaths"})[1:]
    assert_array_equal(ej.read([column(5, 2), deaths]).series["deaths"].intervals, [[NONE, [0, 2]]])


def test_a_total_over_strata_is_the_files_own_or_else_the_sum_of_the_bounds():
    young, old = column(7, "<5", "1-4", "*", "*", "<5"), column(2, 10, "<5", 6, 6, 10)
    total = column(99, 13, "", 8, "", 50)
    frame = pd.concat([total.assign(age="Total"), young.assign(age="young"), old.assign(age="old")])
    panel = ej.read(frame, by="age")
    assert panel.strata == ("young", "old")
    assert_array_equal(panel.series["new_cases"].reports, [[9, 13, nan, 8, nan, nan]])
    assert_array_equal(panel.series["new_cases"].intervals, [[NONE, NONE, [1, 8], NONE, NONE, [10, 14]]])
    assert_array_equal(
        panel.series["new_cases[young]"].intervals, [[NONE, [0, 4], [1, 4], NONE, NONE, [0, 4]]]
    )


def test_a_repeated_row_must_be_suppressed_alike():
    assert ej.read(pd.concat([column(7, "<5")] * 2)).series["new_cases"].intervals is not None
    with pytest.raises(ej.InputError, match=r"disagree.*\(0 to 4 and 3\)"):
        ej.read(pd.concat([column(7, "<5"), column(7, 3)]))


def test_a_suppressed_cell_is_not_reported_as_missing():
    panel = ej.read(column("<5", "<5", ""))
    found = panel.findings()
    assert list(found.finding) == ["1 day missing: 2024-01-03"]


def test_numbers_are_read_as_python_reads_them():
    rng = np.random.default_rng(0)
    texts = [
        *map(repr, rng.lognormal(0, 9, 200).clip(max=1e14).tolist()),
        "+5",
        "5.",
        ".5",
        "1E3",
        "007",
        "٣",
    ]
    assert_array_equal(ej.read(column(*texts)).series["new_cases"].reports[0], list(map(float, texts)))


def test_rising_proportions_are_read_as_they_are(read_text):
    panel = read_text("date,value\n2024-01-06,0.012\n2024-01-13,0.125\n2024-01-20,0.250\n2024-01-27,1.000\n")
    assert_array_equal(panel.counts().values, [[0.012, 0.125, 0.25, 1]])
    assert panel.findings().empty
