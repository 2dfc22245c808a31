import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

import epijax as ej

WEEKS = pd.date_range("2024-01-06", periods=3, freq="7D")
RELEASES = WEEKS + pd.Timedelta(days=4)
KNOWN = [[40], [50, 20], [50, 30, 10]]
SNAPSHOTS = pd.DataFrame(
    [
        (day, WEEKS[at], value)
        for day, values in zip(RELEASES, KNOWN, strict=True)
        for at, value in enumerate(values)
    ],
    columns=["as_of", "date", "cases"],
)


def assert_standard(panel, name=None):
    assert list(panel.releases) == list(RELEASES)
    for day, values in zip(RELEASES, KNOWN, strict=True):
        assert_array_equal(panel.as_of(day).counts(name).values[0], values)


@pytest.mark.parametrize(
    "frame",
    [
        SNAPSHOTS,
        SNAPSHOTS[::-1],
        SNAPSHOTS.drop(index=3),
        pd.concat([SNAPSHOTS, SNAPSHOTS.assign(cases=nan), SNAPSHOTS]),
        *(
            SNAPSHOTS.rename(columns={"as_of": name})
            for name in ("As Of", "issue", "release_date", "version")
        ),
        SNAPSHOTS.assign(status=["new", "old", "new", "old", "old", "new"], lag=[0, 1, 0, 2, 1, 0]),
        SNAPSHOTS.assign(date=SNAPSHOTS.date.dt.strftime("2024%W")).rename(columns={"date": "epiweek"}),
        SNAPSHOTS.rename(columns={"cases": "North"}).assign(South=2),
        SNAPSHOTS.pivot(index="as_of", columns="date", values="cases"),
    ],
)
def test_snapshots_and_revisions_in_any_layout(read_text, frame):
    assert_standard(ej.read(frame))
    assert_standard(read_text(frame.to_csv(index=frame.index.name is not None)))


def test_an_empty_cell_withdraws_and_an_absent_row_keeps():
    later = pd.DataFrame({"as_of": pd.Timestamp("2024-02-01"), "date": WEEKS[1:], "cases": [nan, "<5"]})
    panel = ej.read(pd.concat([SNAPSHOTS, later]))
    assert_array_equal(panel.counts().values, [[50, nan, nan]])
    assert_array_equal(panel.series["cases"].intervals[0, 2], [0, 4])
    assert_array_equal(panel.as_of("2024-01-31").counts().values, [KNOWN[-1]])
    assert panel.as_of("2024-01-31").series["cases"].intervals is None


def test_as_of_is_always_a_vintage_and_a_stamp_is_not():
    newest = SNAPSHOTS[3:]
    assert list(ej.read(newest).releases) == [RELEASES[-1]]
    assert ej.read(newest, report_column="none").releases.empty
    for stamps in (RELEASES[-1], RELEASES):
        assert ej.read(newest.drop(columns="as_of").assign(last_updated=stamps)).releases.empty


def test_stamps_of_two_diseases_are_not_versions_of_one():
    flu = SNAPSHOTS[3:].rename(columns={"as_of": "updated"}).assign(region="A", pathogen="flu")
    with pytest.raises(ej.InputError, match="--where pathogen=flu"):
        ej.read(pd.concat([flu, flu.assign(pathogen="RSV", updated=RELEASES[1], cases=2)]))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (
            pd.concat([SNAPSHOTS, SNAPSHOTS[1:2].assign(cases=40)]),
            "row 2 and row 7.*as of 2024-01-17 disagree",
        ),
        (SNAPSHOTS.assign(as_of=SNAPSHOTS.as_of.shift()), "row 1, column 'as_of': the date is empty"),
        (SNAPSHOTS.drop(columns="as_of").assign(version=[1, 2, 2, 3, 3, 3]), "--where version=1"),
        (SNAPSHOTS.rename(columns={"as_of": "seen"}), "--report-column seen"),
        (SNAPSHOTS.pivot(index="date", columns="as_of", values="cases"), "date, as_of and value"),
    ],
)
def test_versions_that_cannot_be_ordered_are_refused(frame, message):
    with pytest.raises(ej.InputError, match=message):
        ej.read(frame)


def test_any_column_can_be_named_and_shares_the_order_of_day_and_month(read_text):
    assert_standard(read_text(SNAPSHOTS.rename(columns={"as_of": "seen"}).to_csv(), report_column="seen"))
    panel = read_text("date,as_of,cases\n30/01/2024,02/03/2024,5\n31/01/2024,02/03/2024,3\n")
    assert list(panel.releases) == [pd.Timestamp("2024-03-02")]


def test_numbered_weeks_of_publication_are_of_the_datas_kind(read_text):
    panel = read_text(
        "geo_value,epiweek,issue,num_ili\nca,202401,202401,5\nca,202401,202402,6\nca,202402,202402,4\n"
    )
    assert (panel.regions, list(panel.releases)) == (("ca",), list(WEEKS[:2]))


def test_strata_and_covariates_are_as_a_snapshot_of_that_day_would_be():
    rng = np.random.default_rng(0)
    keys = ["region", "age", "date"]
    days = pd.date_range("2024-01-01", periods=6)
    index = pd.MultiIndex.from_product([["A", "B"], ["young", "old"], days, days], names=[*keys, "as_of"])
    frame = index.to_frame(index=False).query("date <= as_of")
    frame = frame[(frame.date == frame.as_of) | (rng.random(len(frame)) < 0.5)]
    frame["new_cases"] = rng.choice(
        ["7", "12", "30", "<5", "", "*"], len(frame), p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.1]
    )
    frame["doses"] = rng.random(len(frame))
    panel = ej.read(frame, by="age", covariates="doses")
    for day in days[1:]:
        snapshot = frame[frame.as_of <= day].drop_duplicates(keys, keep="last").drop(columns="as_of")
        then, expected = panel.as_of(day), ej.read(snapshot, by="age", covariates="doses")
        assert list(then.series) == list(expected.series)
        for name, series in expected.series.items():
            assert_array_equal(then.series[name].reports, series.reports)
            assert_array_equal(then.series[name].filled, series.filled)
        for name, values in expected.covariates.items():
            assert_array_equal(then.covariates[name], values)


def test_joins_and_narrowing_keep_vintages():
    daily = pd.DataFrame({"date": pd.date_range("2024-01-03", "2024-01-20"), "new_deaths": 2})
    tested = SNAPSHOTS.rename(columns={"cases": "tested"})
    then = ej.read([daily, SNAPSHOTS, tested], covariates="tested").as_of(RELEASES[1])
    for values in (then.counts("cases").values, then.covariates["tested"]):
        assert_array_equal(pd.Series(values[0], then.dates).dropna(), KNOWN[1])
    moved = ej.read(ej.read(SNAPSHOTS.assign(tests=SNAPSHOTS.cases * 2)), covariates="tests")
    assert_standard(moved)
    assert_array_equal(moved.as_of(RELEASES[1]).covariates["tests"], [[100, 40]])


def test_as_of_comes_first_then_the_delay_then_the_cuts():
    assert_array_equal(ej.read(SNAPSHOTS, as_of="2024-01-23", drop_last=1).counts().values, [[50]])
    assert ej.read(SNAPSHOTS, nowcast=False).releases.empty
    steady = pd.DataFrame(
        {"date": pd.date_range("2024-01-06", periods=5, freq="7D"), "cases": [80] * 3 + [64, 40]}
    )
    panel = ej.read(
        steady.assign(as_of="2024-02-07"), reporting_delay=[0.5, 0.8], nowcast=False, until="2024-01-27"
    )
    assert_array_equal(panel.counts().values, [[80, 80, 80, 80]])
    with pytest.raises(ej.InputError, match="--no-nowcast"):
        ej.read(SNAPSHOTS, reporting_delay=3)
