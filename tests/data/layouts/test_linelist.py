import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import epijax as ej
from epijax.data.revisions import learn

ONSETS = ["2024-01-01", "2024-01-01", "2024-01-02", "2024-01-04", "2024-01-04", "2024-01-04"]
CASES = pd.DataFrame({"onset_date": ONSETS})
IDS = range(1, 7)
AGES = [34, 51, 8, 70, 22, 5]
START = pd.Timestamp("2024-01-03")


def outbreak(cases=3000, days=40, seed=0):
    """As it is known on the last day. Half of the cases are in on their day of onset, and so on."""
    rng = np.random.default_rng(seed)
    onset = rng.integers(0, days, cases)
    report = onset + rng.geometric(0.5, cases) - 1
    frame = pd.DataFrame(
        {
            "case_id": np.arange(cases),
            "date_onset": START + pd.to_timedelta(onset, "D"),
            "date_report": START + pd.to_timedelta(report, "D"),
            "district": rng.choice(["NA", "01"], cases),
            "age_group": rng.choice(["18-64", "5-17"], cases),
        }
    )
    return frame[report < days]


def counted(frame, panel):
    table = pd.crosstab(frame.district, frame.date_onset)
    return table.reindex(index=panel.regions, columns=panel.dates, fill_value=0)


@pytest.mark.parametrize(
    "frame",
    [
        CASES,
        CASES.assign(id=IDS),
        CASES.assign(case=IDS, outcome=list("aabbab")),
        CASES.assign(cases=1),
        CASES.assign(age=AGES, sex=list("FMFMFF")),
        CASES.assign(sex=list("FFMMFF"), hospitalised=[0, 1, 0, 0, 1, 1]),
        CASES.assign(case_id=list("abcdef"), ct_value=AGES, days_in_hospital=AGES, confirmed=[0, 1] * 3),
        CASES.assign(id=IDS, date_of_birth="1970-03-03", date_outcome=ONSETS[::-1], name=list("abcdef")),
        pd.DataFrame({"date": [f"{day} 1{at}:30:00" for at, day in enumerate(ONSETS)], "id": IDS}),
    ],
)
def test_a_day_without_a_case_is_zero(read_text, frame, caplog):
    for panel in (
        ej.read(frame),
        read_text(f"Line list\n\n{frame.to_csv(index=False)}\nSource: the field team\n"),
    ):
        assert (panel.regions, list(panel.series), len(panel.releases)) == (("all",), ["cases"], 0)
        assert_array_equal(panel.counts().values, [[2, 1, 0, 3]])
    assert not caplog.text


DAYS = pd.DataFrame({"onset_date": ["2024-01-01", "2024-01-02", "2024-01-04"]})


@pytest.mark.parametrize(
    ("frame", "values"),
    [
        (DAYS.assign(id=[1, 2, 3], cases=[5, 0, 2]), [5, 0, nan, 2]),
        (DAYS.assign(id=[1, 2, 3], Zahl=[5, 0, 2]), [5, 0, nan, 2]),
        (DAYS.assign(case=[5, 0, 2]), [5, 0, nan, 2]),
        (DAYS.assign(id=[1, 2, 3], deaths=[1, 0, 1]), [1, 0, nan, 1]),
        (pd.concat([DAYS.assign(deaths=[1, 0, 1])] * 2), [1, 0, nan, 1]),
        (DAYS.assign(cases=1, sex="all"), [1, 1, nan, 1]),
    ],
)
def test_counts_are_not_taken_for_cases(frame, values):
    assert_array_equal(ej.read(frame, counts="new").counts().values, [values])


@pytest.mark.parametrize(
    "frame",
    [
        CASES.assign(id=IDS, age=AGES, temperature=np.divide(AGES, 20) + 36),
        CASES.assign(weight=AGES),
        CASES.assign(outcome=list("abcdef")).rename(columns={"outcome": "region"}),
    ],
)
def test_what_could_be_either_asks(frame):
    with pytest.raises(ej.InputError, match="--line-list"):
        ej.read(frame)
    assert_array_equal(ej.read(frame, line_list=True).counts().values.sum(axis=0), [2, 1, 0, 3])


@pytest.mark.parametrize(
    "columns", [{"age 0-4": [5, 0, 2], "age 5+": [1, 7, 3]}, {"share": ["5%", "1%", "2%"]}]
)
def test_counts_that_cannot_be_found_do_not_make_a_line_list(columns):
    with pytest.raises(ej.InputError, match="found no counts"):
        ej.read(DAYS.assign(sex=list("FMF"), **columns), by="sex")


def test_rows_can_stand_for_several_cases():
    panel = ej.read(CASES.assign(n=[1, 2, 3, 4, 5, 6]), line_list=True, column="n")
    assert_array_equal(panel.counts().values, [[3, 3, 0, 15]])


def test_each_release_holds_the_cases_reported_by_then():
    frame = outbreak(300)
    panel = ej.read(frame, by="age_group")
    assert (panel.regions, panel.strata) == (("01", "NA"), ("5-17", "18-64"))
    for day in panel.releases:
        then, known = panel.as_of(day), frame[frame.date_report <= day]
        assert (then.dates[0], then.dates[-1]) == (known.date_onset.min(), day)
        assert_array_equal(then.counts().values, counted(known, then))
        assert_array_equal(then.counts("cases[5-17]").values, counted(known[known.age_group == "5-17"], then))


def test_the_delay_is_learnt():
    share = learn(ej.read(outbreak(40_000, days=90)).series["cases"], 1).share
    assert_allclose(share[:, :4], [[0.5, 0.75, 0.875, 0.9375]] * 2, atol=0.04)


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        ({"sum_by": "week"}, "2024-01-08", "2024-03-31"),
        ({"sum_by": "week", "weeks": "mmwr"}, "2024-01-07", "2024-03-30"),
        ({"sum_by": "month"}, "2024-02-01", "2024-03-31"),
    ],
)
@pytest.mark.parametrize("report", ["date_report", "none"])
def test_only_whole_weeks_and_months_are_summed(options, first, last, report, caplog):
    frame = outbreak(days=92)
    panel = ej.read(frame, region_column="none", date_column="date_onset", report_column=report, **options)
    edges = [pd.Timestamp(first) - pd.Timedelta(days=1), *panel.dates]
    assert panel.dates[-1] == pd.Timestamp(last)
    assert_array_equal(panel.counts().values[0], pd.cut(frame.date_onset, edges).value_counts(sort=False))
    assert f"left out {(~frame.date_onset.between(first, last)).sum():,} cases of a part" in caplog.text
    if report != "none":
        known = frame[frame.date_report <= panel.dates[0]].date_onset
        assert_array_equal(panel.as_of(panel.dates[0]).counts().values, [[(known >= first).sum()]])


def test_cases_dated_by_week():
    weeks = CASES.assign(epiweek=[202401, 202401, 202402, 202404, 202404, 202404]).drop(columns="onset_date")
    saturdays = pd.DataFrame(
        {"date": pd.date_range("2024-01-06", periods=5, freq="7D")[[0, 0, 1, 3, 3, 3, 4]]}
    )
    for panel in (ej.read(weeks.assign(id=IDS)), ej.read(saturdays, until="2024-01-27")):
        assert (panel.step_days, panel.dates[0]) == (7, pd.Timestamp("2024-01-06"))
        assert_array_equal(panel.counts().values, [[2, 1, 0, 3]])


def test_cases_reported_by_week(read_text):
    panel = read_text(
        "id,onset_week,report_week\n1,2024-W01,2024-W01\n2,2024-W01,2024-W02\n3,2024-W02,2024-W03\n"
    )
    assert_array_equal(panel.counts().values, [[2, 1, 0]])
    assert_array_equal(panel.as_of("2024-01-14").counts().values, [[2, 0]])


def test_a_covariate_is_summed():
    panel = ej.read(CASES.assign(id=IDS, imported=[1, 0, 0, 1, 1, nan]), covariates="imported")
    assert_array_equal(
        [panel.counts().values, panel.covariates["imported"]], [[[2, 1, 0, 3]], [[1, 0, 0, 2]]]
    )


def test_a_filter_keeps_the_days_after_its_last_case():
    panel = ej.read(CASES.assign(id=IDS, status=list("aaabbb")), where={"status": "a"})
    assert_array_equal(panel.counts().values, [[2, 1, 0, 0]])


def test_no_case_is_lost_or_doubled_without_a_word(read_text, caplog):
    panel = read_text(
        "case_id,onset,report_date,county\n"
        "1,2024-01-01,2024-01-02,A\n1,2024-01-01,2024-01-03,A\n2,,2024-01-03,A\n3,unknown,2024-01-03,A\n"
        "4,2024-01-02,,A\n5,2024-01-03,2024-01-02,\n6,2024-01-03,2024-01-04,B\n"
    )
    assert panel.regions == ("A", "B", "unknown")
    assert_array_equal(panel.counts().values, [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 0]])
    assert_array_equal(panel.as_of("2024-01-02").counts().values[0], [1, 0])
    for said in ("2 of 7 cases", "line 4", "left out 1 row", "no 'report_date'", "before the", "no 'county'"):
        assert said in caplog.text


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (CASES.assign(id=IDS, state=list("aaabbb"), county=list("aabcdd")), {}, "--region-column none"),
        (CASES.assign(id=IDS, reported=ONSETS, notified=ONSETS), {}, "--report-column"),
        (pd.DataFrame({"id": IDS, "admitted": ONSETS, "sampled": ONSETS}), {}, "--date-column"),
        (CASES.replace({"2024-01-02": "2024-01"}), {}, "row 3.*'2024-01' is not a date"),
        (CASES.replace({"2024-01-02": "1824-01-02"}), {}, "row 3.*Correct the year"),
        (CASES, {"counts": "cumulative"}, "Drop --counts"),
        (CASES, {"sum_by": "week"}, "two whole weeks"),
        (DAYS.assign(cases=[5, 0, 2]), {"sum_by": "week"}, "is for a line list"),
        (CASES.assign(cases=1), {"column": "cases"}, "--line-list"),
    ],
)
def test_what_is_unclear_is_refused(frame, options, message):
    with pytest.raises(ej.InputError, match=message):
        ej.read(frame, **options)
