"""Files that other tools misread, from the text to the counts that a model is handed."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import epijax as ej
from epijax.data.output import write_csv
from epijax.data.reporting import silent_steps


def daily(name, values):
    return pd.DataFrame({"date": pd.date_range("2024-01-01", periods=len(values)), name: values})


def test_absent_rows_and_empty_cells_are_missing_in_the_middle_and_at_the_end(read_text):
    panel = read_text("week,cases\n2024-W01,9\n2024-W03,4\n2024-W04,\n2024-W05,0\n2024-W06,\n")
    assert_array_equal(panel.counts().values, [[9, nan, 4, nan, 0, nan]])


def test_a_total_that_falls_gives_no_negative_count_and_loses_no_case(read_text):
    panel = read_text(daily("total_cases", [10, 90, 200, 300, 380, 400, 322, 330]).to_csv())
    assert panel.counts().values.min() >= 0
    assert panel.counts().values.sum() == 330
    assert "1 downward correction: -78 on 2024-01-07" in list(panel.findings().finding)


def test_silent_weekends_and_a_backlog_are_reporting(read_text):
    counts = np.tile([60, 20, 20, 20, 20, 0, 0], 5)
    counts[16] = 400
    panel = read_text(daily("new_cases", counts).to_csv())
    assert_array_equal(silent_steps(panel.counts().values[0], 7), panel.dates.day_of_week >= 5)
    assert list(panel.findings().finding) == [
        "1 likely backlog: 400 on 2024-01-17",
        "nothing reported on Saturdays, Sundays in the last 5 weeks",
    ]


def test_incomplete_newest_points_are_no_decline(read_text):
    """100 cases a day, of which 40, 30 and 30 are reported after 0, 1 and 2 days."""
    onset, delay = np.repeat(np.arange(42), 100), np.tile(np.repeat([0, 1, 2], [40, 30, 30]), 42)
    days = pd.date_range("2024-01-01", periods=44)
    cases = pd.DataFrame({"onset": days[onset], "reported": days[onset + delay]})[onset + delay < 42]
    panel = read_text(cases.to_csv(index=False))
    assert_array_equal(panel.counts().values[0, -3:], [100, 70, 40])
    assert_allclose(ej.nowcast(panel).counts().values, 100, atol=1)


@pytest.mark.parametrize(
    "text",
    [
        "date,location,cases\n"
        + "".join(f"2024-01-0{d},{c},{9 - d}\n" for c in ("01", "01001", "NA") for d in (1, 2)),
        "date,01,01001,NA\n2024-01-01,4,3,2\n2024-01-02,1,1,0\n",
        "fips,2024-W01,2024-W02\n01,4,3\n01001,2,1\nNA,5,0\n",
        "case_id,onset,region\n1,2024-01-01,01\n2,2024-01-02,01001\n3,2024-01-02,NA\n",
    ],
    ids=["long", "regions across", "weeks across", "line list"],
)
def test_region_codes_stay_the_same_text_in_and_out(read_text, text):
    panel = read_text(text)
    write_csv(panel.to_frame(), written := io.StringIO())
    assert panel.regions == read_text(written.getvalue(), counts="new").regions == ("01", "01001", "NA")


def test_weeks_of_zeros_before_the_first_case_are_zeros(read_text):
    counts = [0] * 21 + [1, 0, 3, 2, 6]
    panel = read_text(daily("cases", counts).to_csv())
    assert_array_equal(panel.counts().values, [counts])
    assert panel.findings().empty
