import dataclasses

import numpy as np
import pandas as pd
import pytest

from epijax.data.errors import InputError
from epijax.data.forecast import Forecast
from epijax.data.panel import Panel
from epijax.data.series import Series
from epijax.data.summary import summarise

# From Monday: a catch-up day and a silent weekend, 700 in all.
WEEK = np.array([300.0, 100, 100, 100, 100, 0, 0])
# Three paths in four are above the pattern, and one is below.
SCALES = np.array([0.9, 1.1, 1.2, 1.3])


def pair(reports, ahead, kind="new", step=1, population=np.nan):
    dates = pd.date_range("2024-01-01", periods=len(reports), freq=f"{step}D")
    panel = Panel(("A",), dates, {"cases": Series([reports], kind)}, step, population, {"A": "Aland"})
    paths = np.outer(ahead, SCALES)[None]
    where = {"origin": dates[-1], "regions": ("A",), "step_days": step}
    return Forecast.from_samples(paths, model="m", series="cases", **where), panel


def row(*args, **settings):
    return summarise(*pair(*args, **settings)).iloc[0]


@pytest.mark.parametrize("days", range(28, 35))
@pytest.mark.parametrize("horizon", [7, 10, 14])
def test_a_weekday_pattern_is_no_trend_whatever_day_the_data_end(days, horizon):
    counts = np.tile(WEEK, 8)
    found = row(counts[:days], counts[days : days + horizon], population=350_000)
    assert (found["steps"], found["recent"], found["recent_per_100k"]) == (7, 700, 200)
    assert found[["q05", "median", "q95"]].tolist() == pytest.approx([630, 770, 910])
    assert (found["chance_of_rise"], found["chance_of_fall"]) == (0.75, 0.25)
    assert not found["backlog"]


def test_a_short_horizon_is_compared_with_the_same_weekdays():
    found = row(np.tile(WEEK, 4), WEEK[:2])
    assert (found["steps"], found["recent"], found["median"]) == (2, 400, pytest.approx(440))


def test_a_missing_day_is_left_out_of_both_sides():
    counts = np.tile(WEEK + 50, 4)
    counts[-7] = np.nan
    found = row(counts, WEEK + 50)
    assert (found["steps"], found["recent"], found["median"]) == (6, 700, pytest.approx(770))


def test_a_gap_in_a_running_total_loses_nothing():
    totals = np.cumsum(np.full(28, 10.0))
    totals[-4:-2] = np.nan
    found = row(totals, np.full(7, 10), kind="cumulative")
    assert (found["steps"], found["recent"]) == (7, 70)


@pytest.mark.parametrize("unreported", [np.nan, 0])
def test_late_reports_move_the_week_back(unreported):
    found = row([*[100.0] * 26, unreported, unreported], np.full(14, 100))
    assert (found["latest_date"], found["latest"], found["recent"]) == (pd.Timestamp("2024-01-26"), 100, 700)


@pytest.mark.parametrize("settings", [{"step": 7}, {"kind": "current"}])
def test_weekly_and_current_counts_compare_single_values(settings):
    found = row([5, 10, 20], [50, 40, 10], **settings)
    assert (found["steps"], found["recent"], found["median"]) == (1, 20, 11)
    assert found["chance_of_rise"] == 0
    assert np.isnan(found["recent_per_100k"])


def test_zeros_that_stay_zero_neither_rise_nor_fall():
    found = row(np.zeros(21), np.zeros(14))
    assert found[["recent", "chance_of_rise", "chance_of_fall"]].tolist() == [0, 0, 0]


def test_no_reports_or_no_forecast_gives_no_chance():
    assert row(np.full(21, np.nan), np.ones(7))[["latest", "chance_of_rise"]].isna().all()
    failed = row(np.ones(21), np.full(7, np.nan))
    assert (failed["name"], failed["recent"]) == ("Aland", 7)
    assert failed[["median", "chance_of_rise"]].isna().all()


@pytest.mark.parametrize(("days_ago", "flagged"), [(1, True), (7, True), (8, False)])
def test_only_a_backlog_in_the_latest_week_is_flagged(days_ago, flagged):
    counts = np.full(35, 100.0)
    counts[-days_ago] = 3000
    assert row(counts, np.full(14, 100))["backlog"] == flagged


def test_catching_up_within_the_week_is_no_backlog():
    counts = np.array([*[100.0] * 30, 0, 0, 0, 400, 100])
    assert not row(counts, np.full(14, 100))["backlog"]


def test_quantiles_alone_are_refused():
    forecast, panel = pair(np.ones(14), np.ones(7))
    with pytest.raises(InputError, match="sample paths"):
        summarise(dataclasses.replace(forecast, samples=None), panel)
