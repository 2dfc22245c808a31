import datetime as dt

import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import epijax as ej

COUNTS = [9, 4, 6]
ISO = ["2020-12-27", "2021-01-03", "2021-01-10"]
MMWR = ["2020-12-26", "2021-01-02", "2021-01-09"]
MONTHS = ["2023-12-31", "2024-01-31", "2024-02-29"]


def down(heading, *cells):
    return "\n".join([f"{heading},cases", *(f"{cell},{n}" for cell, n in zip(cells, COUNTS, strict=True))])


def days(panel):
    return list(panel.dates.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (down("date", "2020-W52", "2020-W53", "2021-W01"), ISO),
        (down("week", "2020W52", "2020W53", "2021W1"), ISO),
        (down("Woche", "KW 52/2020", "KW 53/2020", "KW 1/2021"), ISO),
        (down("iso_week", "2020-52", "2020-53", "2021-01"), ISO),
        (down("Meldejahr,Meldewoche", "2020,52", "2020,53", "2021,1"), ISO),
        (down("week", "2020-12-21/2020-12-27", "2020-12-28/2021-01-03", "2021-01-04/2021-01-10"), ISO),
        (down("epiweek", 202052, 202053, 202101), MMWR),
        (down("MMWR week", "2020-W52", "2020-W53", "2021-W01"), MMWR),
        (down("week", "2020-EW52", "2020-EW53", "2021-EW01"), MMWR),
        (down("mmwr_year,week", "2020.0,52.0", "2020.0,53.0", "2021.0,1.0"), MMWR),
        (down("MMWR_YEAR,WEEK", "2020,52", "2020,53", "2021,01"), MMWR),
        (
            "Flu, by week\n\n"
            + down(
                "season,mmwr_week,year,month", "2020-21,52,2020,12", "2020-21,53,2020,12", "2020-21,1,2021,1"
            )
            + "\n,Total,,,19",
            MMWR,
        ),
        ("Flu, by week\nregion,2020-W52,2020-W53,2021-W01,Total\nA,9,4,6,19\n", ISO),
        ("MMWR year,Week 1,Week 52,Week 53\n2020,,9,4\n2021,6,,\n", MMWR),
        (down("date", "2023-12", "2024-01", "2024-02"), MONTHS),
        (down("period", "Dec 2023", "January 2024", "févr. 2024"), MONTHS),
        (down("date", "Dec-23", "Jan-24", "Feb-24"), MONTHS),
        (down("TIME_PERIOD", "2023M12", "2024M01", "2024M02"), MONTHS),
        (down("Monat", "12.2023", "01.2024", "02.2024"), MONTHS),
        (down("date", 202312, 202401, 202402), MONTHS),
        (down("year,month", "2023,12", "2024,1", "2024,2"), MONTHS),
        (down("Month,Year", "December,2023", "January,2024", "February,2024"), MONTHS),
        (down("date", "2023-12-01", "2024-01-01", "2024-02-01"), MONTHS),
        (down("date", *MONTHS), MONTHS),
        (down("month,last_updated", *(f"{month[:7]},2024-03-05" for month in MONTHS)), MONTHS),
        ("region,2023-12,2024-01,2024-02\nA,9,4,6\n", MONTHS),
        ("region,2023-12-01,2024-01-01,2024-02-01\nA,9,4,6\n", MONTHS),
        ("Country,Year,Jan,Feb,Dec,Total\nA,2023,,,9,9\nA,2024,4,6,,10\n", MONTHS),
        (
            down("year,month,day", "2024,2,28", "2024,2,29", "2024,3,1"),
            ["2024-02-28", "2024-02-29", "2024-03-01"],
        ),
        (
            down("week_start", "2024-01-01", "2024-01-08", "2024-01-15"),
            ["2024-01-01", "2024-01-08", "2024-01-15"],
        ),
    ],
)
def test_each_step_is_dated_by_its_last_day(read_text, text, expected):
    panel = read_text(text)
    assert (days(panel), len(panel.regions), len(panel.series)) == (expected, 1, 1)
    assert_array_equal(panel.counts().values, [COUNTS])


def test_iso_weeks_are_the_calendars():
    sundays = pd.date_range("1999-01-03", "2033-01-02", freq="7D")
    weeks = sundays.isocalendar()
    frame = pd.DataFrame({"iso_year": weeks.year.array, "iso_week": weeks.week.array, "new_cases": 2})
    assert list(ej.read(frame).dates) == list(sundays)


@pytest.mark.parametrize(
    ("week", "saturday"),
    [(201453, "2015-01-03"), (201501, "2015-01-10"), (202340, "2023-10-07"), (202553, "2026-01-03")],
)
def test_mmwr_weeks_are_those_of_cdcs_calendars(week, saturday):
    panel = ej.read(pd.DataFrame({"epiweek": [201450, week], "new_cases": [3, 2]}))
    assert (panel.dates[-1].date(), panel.step_days) == (dt.date.fromisoformat(saturday), 7)


@pytest.mark.parametrize(
    "text",
    [
        down("year_week", "2020-52", "2020-53", "2021-01"),
        down("date", 202052, 202053, 202101),
        down("YEAR,WEEK", "2020,52", "2020,53", "2021,1"),
        down("epi_week", "2020-W52", "2020-W53", "2021-W01"),
        "region,202052,202053,202101\nA,9,4,6\n",
    ],
)
def test_weeks_of_either_kind_ask_which(read_text, text):
    with pytest.raises(ej.InputError, match=r"--weeks iso.*--weeks mmwr"):
        read_text(text)
    assert (days(read_text(text, weeks="iso")), days(read_text(text, weeks="mmwr"))) == (ISO, MMWR)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (down("date", "2021-W51", "2021-W52", "2021-W53"), "line 4.*2021 has 52 ISO weeks"),
        (down("month", "2024-11", "2024-12", "2024-13"), "line 4.*12 months"),
        (down("date", 202401, 202402, 202403), "a week or a month"),
        (down("date", "Jan-12", "Jan-13", "Jan-14"), "with its year"),
        (down("date", "2024-01-01", "2024-04-01", "2024-07-01"), "91 days apart"),
        (down("year,epiweek", "2024,1", "2024,2", ",3"), "line 4.*'3' is not a date"),
        ("2024-W01,4\n2024-W02,3\n2024-W03,3\n", "Add a header"),
    ],
)
def test_what_is_no_week_or_month_is_refused(read_text, text, message):
    with pytest.raises(ej.InputError, match=message):
        read_text(text)


def test_an_absent_month_is_missing(read_text):
    panel = read_text(down("month", "2024-01", "2024-02", "2024-04"))
    assert panel.step_days == 30
    assert_array_equal(panel.counts().values, [[9, 4, nan, 6]])


def test_pandas_periods():
    assert days(ej.read(pd.Series(COUNTS, pd.period_range("2023-12", periods=3, freq="M")))) == MONTHS
    assert days(ej.read(pd.Series(COUNTS, pd.period_range("2020-12-26", periods=3, freq="W-SAT")))) == MMWR


def test_months_join_months_only():
    cases = pd.DataFrame({"month": ["2023-12", "2024-01", "2024-02"], "cases": COUNTS})
    deaths = pd.DataFrame({"date": ["2024-01-01"], "deaths": [2]})
    assert_array_equal(ej.read([cases, deaths]).counts("deaths").values, [[nan, 2, nan]])
    daily = pd.DataFrame({"date": pd.date_range("2024-01-05", periods=3), "admissions": COUNTS})
    for sources in ([cases, daily], [daily, cases]):
        with pytest.raises(ej.InputError, match="only to months"):
            ej.read(sources)
