import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import epijax as ej

HOSP, PROP = "wk inc flu hosp", "wk inc flu prop ed visits"
VALUES = {PROP: [0.01, 0.02, 0.04], HOSP: [10, 20, 40]}
DATES = ["2024-01-06", "2024-01-13", "2024-01-20"]
TIME_SERIES = pd.DataFrame(
    [
        ("2024-01-24", target, date, "01", "Alabama", value, 0.5)
        for target, values in VALUES.items()
        for date, value in zip(DATES, values, strict=True)
    ],
    columns=["as_of", "target", "target_end_date", "location", "location_name", "observation", "weekly_rate"],
)


@pytest.mark.parametrize(
    "content", [TIME_SERIES.to_csv(index=False), TIME_SERIES.to_parquet()], ids=["CSV", "Parquet"]
)
def test_each_of_a_hubs_targets_is_a_series_and_counts_come_first(read_text, content):
    panel = read_text(content)
    assert (list(panel.series), panel.labels, len(panel.releases)) == ([HOSP, PROP], {"01": "Alabama"}, 1)
    for target, values in VALUES.items():
        for each in (
            panel,
            read_text(content, column=target),
            read_text(content, where={"Target": target.upper()}),
        ):
            assert_array_equal(each.counts(target).values, [values])
    assert list(read_text(content, column=PROP).series) == [PROP]


def test_oracle_output(read_text, caplog):
    rows = [
        f"01,{date},{line}"
        for date, value in zip(DATES, VALUES[HOSP], strict=True)
        for horizon in (0, 1)
        for line in (
            f"{HOSP},{horizon},quantile,NA,{value}",
            f"{HOSP},{horizon},cdf,15,{int(value <= 15)}",
            f"wk flu hosp rate change,{horizon},pmf,stable,0",
        )
    ]
    header = "location,target_end_date,target,horizon,output_type,output_type_id,oracle_value"
    panel = read_text("\n".join([header, *rows, "01,NA,peak inc flu hosp,NA,quantile,NA,40"]))
    assert (panel.regions, len(panel.series)) == (("01",), 1)
    assert_array_equal(panel.counts().values, [VALUES[HOSP]])
    assert "left out 'peak inc flu hosp'" in caplog.text


def test_measures_beside_dates_or_regions_across(read_text):
    across = "region,indicator,2024-01-01,2024-01-02\nA,deaths,1,0\nA,cases,9,4\nB,cases,7,2\n"
    down = "date,indicator,A,B\n2024-01-01,deaths,1,\n2024-01-02,deaths,0,\n"
    down += "2024-01-01,cases,9,7\n2024-01-02,cases,4,2\n"
    for text in (across, down):
        assert_array_equal(read_text(text).counts().values, [[9, 4], [7, 2]])
        assert_array_equal(read_text(text, column="deaths").counts().values[0], [1, 0])


def test_a_measure_can_be_a_covariate_or_come_from_another_source():
    panel = ej.read(TIME_SERIES, covariates=PROP)
    assert (list(panel.series), panel.covariates[PROP].tolist()) == ([HOSP], [VALUES[PROP]])
    deaths = pd.DataFrame({"date": DATES, "deaths": [3, 1, 2]})
    assert list(ej.read([deaths, TIME_SERIES], column=[HOSP, "deaths"]).series) == [HOSP, "deaths"]
    assert list(ej.read([deaths, TIME_SERIES], where={"target": HOSP}).series) == ["deaths", HOSP]


def test_where_takes_any_of_a_columns_values_and_all_columns():
    frame = pd.concat([TIME_SERIES.assign(site=site, observation=site) for site in (2, 3)])
    with pytest.raises(ej.InputError, match="disagree"):
        ej.read(frame)
    panel = ej.read(frame, where={"site": 3, "target_end_date": DATES[1:]})
    assert_array_equal(panel.counts().values, [[3, 3]])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (TIME_SERIES, {"where": {"target": "wk inc flu hops"}}, f"Did you mean '{HOSP}'"),
        (TIME_SERIES, {"column": "wk inc flu hops"}, f"Did you mean '{HOSP}'"),
        (TIME_SERIES, {"where": {"targt": HOSP}}, "Did you mean 'target'"),
        (TIME_SERIES, {"where": {"target": HOSP, "observation": 0.01}}, "no row meets"),
        ([TIME_SERIES, TIME_SERIES], {"where": {"age": "all"}}, "none of the sources"),
        ("example:boarding-school", {"where": {"target": HOSP}}, "Drop --where"),
    ],
)
def test_mistakes_are_named(source, options, message):
    with pytest.raises(ej.InputError, match=message):
        ej.read(source, **options)
