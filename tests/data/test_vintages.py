from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from epijax import InputError, Panel
from epijax.data.series import Series
from epijax.data.steps import MONTH, lengths, shift, steps_between
from epijax.data.vintages import Vintages

DATES = pd.date_range("2024-01-01", periods=6)
CELLS = st.tuples(st.integers(0, 2), st.integers(0, 5), st.integers(0, 3))


def panel_from(reports):
    """`reports[row, step, delay]` was published `delay` days after its date."""
    row, step, delay = np.array(list(reports)).T
    log = Vintages.of(DATES[step] + pd.to_timedelta(delay, "D"), row, step, list(reports.values()))
    series = Series.published(log, "new", (3, 6))
    return Panel("ABC", DATES, {"n": series}, covariates={"x": series.reports}, covariate_vintages={"x": log})


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(CELLS, st.sampled_from([1.0, 2.0, np.nan]), min_size=1), st.integers(0, 9))
def test_as_of_replays_the_releases(reports, today):
    expected, said = np.full((3, 6), np.nan), []
    for (row, step, delay), value in sorted(reports.items()):
        if step + delay <= today:
            expected[row, step] = value
            said.append(step)
    panel, day = panel_from(reports), DATES[0] + pd.Timedelta(days=today)
    if not said:
        with pytest.raises(InputError, match="had been published"):
            panel.as_of(day)
        return
    expected = expected[::-1, min(said) : max(said) + 1]
    for known in (
        panel.as_of(day).select(["C", "B", "A"]),
        panel.select(["C", "B", "A"]).as_of("2024-02-01").as_of(day),
        Panel.from_arrays(*panel.to_arrays()).as_of(day).select(["C", "B", "A"]),
    ):
        assert known.dates.equals(DATES[min(said) : max(said) + 1])
        assert_array_equal(known.series["n"].reports, expected)
        assert_array_equal(known.covariates["x"], expected)
        assert known.releases[-1] <= day


def test_totals_before_since_are_those_of_the_day():
    panel = panel_from({(0, 0, 0): 10, (0, 0, 3): 12, (0, 1, 0): 15, (0, 2, 0): 19})
    totals = replace(panel, series={"n": replace(panel.series["n"], kind="cumulative")})
    assert_array_equal(totals.select("A", since=DATES[1]).as_of(DATES[2]).counts().values, [[5, 4]])
    assert_array_equal(totals.select("A", since=DATES[1]).as_of(DATES[3]).counts().values, [[3, 4]])


def test_a_cell_can_be_suppressed_and_then_published():
    log = Vintages.of(DATES[:2], [0, 0], [0, 0], [np.nan, 6], np.array([[0, 4], [np.nan, np.nan]]))
    panel = Panel("A", DATES[:1], {"n": Series.published(log, "new", (1, 1))})
    assert panel.series["n"].intervals is None
    assert_array_equal(panel.as_of(DATES[0]).series["n"].intervals, [[[0, 4]]])


@pytest.mark.parametrize("interval", [[4, 0], [-1, 4], [np.nan, 4]])
def test_an_interval_must_run_upward(interval):
    with pytest.raises(InputError, match="run upward"):
        Series([[np.nan]], intervals=[[interval]])


def test_months_follow_the_calendar():
    ends = pd.date_range("2023-11-30", periods=30, freq="ME")
    assert shift(ends[0], range(30), MONTH).equals(ends)
    assert_array_equal(lengths(ends, MONTH), ends.days_in_month)
    assert_array_equal(steps_between(ends[0], ends - pd.Timedelta(days=1), MONTH), np.arange(-1, 29))
