from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scipy import stats

import epijax as ej
from epijax.data.forecast import LEVELS as OURS
from epijax.data.hub.categories import thresholds
from tests.data.hub.made_up import (
    CATEGORIES,
    CHANGE,
    HOSP,
    LEVELS,
    SHARE,
    admissions,
    make_hub,
    one_round,
    optional,
    output,
    paths,
    required,
    samples,
    task,
    weeks,
)


def dates_of(table):
    return dict(zip(table["horizon"], table["target_end_date"].dt.strftime("%m-%d"), strict=True))


def test_horizons_count_from_the_reference_date(hub):
    assert dates_of(paths().to_hub(hub)) == {0: "01-06", 1: "01-13", 2: "01-20", 3: "01-27"}
    late = paths("2023-12-23", steps=5)
    table = late.to_hub(hub, reference_date="2024-01-06")
    assert dates_of(table) == {-1: "12-30", 0: "01-06", 1: "01-13", 2: "01-20", 3: "01-27"}
    shares = replace(late, quantiles=late.quantiles / 1e4, samples=None)
    table = shares.to_hub(hub, reference_date="2024-01-06", target=SHARE).query("horizon == 0")
    assert table["value"].iloc[2] == pytest.approx(199.1e-4)
    with pytest.raises(ej.InputError, match="Forecast 5 steps"):
        paths("2023-12-23").to_hub(hub, reference_date="2024-01-06")
    with pytest.raises(ej.InputError, match="too late"):
        paths().to_hub(hub, reference_date="2023-12-30")


def test_samples_are_100_whole_paths_and_never_come_from_quantiles(hub, tmp_path):
    forecast = paths()
    rising = replace(forecast, samples=forecast.samples * np.arange(1, 5)[:, None])
    table = rising.to_hub(hub).query("output_type == 'sample'")
    wide = table.pivot(index=["location", "output_type_id"], columns="horizon", values="value")
    assert wide.index.get_level_values(1).is_unique
    for row, place in enumerate(["01", "02"]):
        given = set(map(tuple, wide.loc[place].to_numpy()))
        assert len(given) == 100
        assert given <= set(map(tuple, rising.samples[0, row].T.round()))
    for lacking in (replace(forecast, samples=None), paths(draws=99)):
        assert set(lacking.to_hub(hub)["output_type"]) == {"quantile"}
        with pytest.raises(ej.InputError, match="never drawn from quantiles"):
            lacking.to_hub(make_hub(tmp_path, [task(HOSP, "count", {"sample": samples(True)})]))


def test_counts_are_whole_and_below_the_population(hub):
    forecast = paths()
    table = replace(forecast, quantiles=forecast.quantiles * 1000.3, samples=None).to_hub(hub)
    assert (table["value"] % 1 == 0).all()
    assert table.groupby("location")["value"].max()["02"] == 999_999


def test_counts_and_shares_are_not_taken_for_each_other(hub):
    with pytest.raises(ej.InputError, match="runs from 0 to 1"):
        paths().to_hub(hub, target=SHARE)
    with pytest.raises(ej.InputError, match="looks like a share"):
        replace(paths(), quantiles=paths().quantiles / 1e4).to_hub(hub)


def test_other_levels_come_from_the_paths_or_else_from_within_the_quantiles(tmp_path):
    levels = output(None) | {"output_type_id": required([0.125], [0.0025])}
    outputs = {"quantile": levels, "mean": output(None), "median": output(None), "cdf": output([99.5])}
    hub = make_hub(tmp_path, [task("level", "index", outputs)])

    def first(forecast):
        table = forecast.to_hub(hub).query("location == '01' and horizon == 0")
        return list(zip(table["output_type"], table["value"], strict=True))

    assert first(paths()) == [
        ("quantile", 0),
        ("quantile", 49),
        ("mean", 199.5),
        ("median", 199),
        ("cdf", 0.25),
    ]
    uniform = replace(paths(), quantiles=np.broadcast_to(1000 * OURS, (1, 2, 4, 23)), samples=None)
    assert dict(first(uniform)) == pytest.approx({"quantile": 125, "median": 500, "cdf": 0.0995}, abs=1e-3)
    with pytest.raises(ej.InputError, match="go beyond the model's"):
        uniform.to_hub(make_hub(tmp_path, [task("level", "index", {"quantile": output([0.001], True)})]))


@pytest.mark.parametrize("has_paths", [True, False])
def test_categories_match_a_normal_change(hub, has_paths):
    panel = ej.read(admissions().assign(value=lambda table: table["value"] + 500), region=["01", "02"])
    last = panel.counts().values[:, -1, None, None]
    draws = last + stats.norm(5, 20).ppf((np.arange(4000) + 0.5) / 4000) + np.zeros((4, 1))
    forecast = replace(paths(), quantiles=np.moveaxis(np.quantile(draws, OURS, axis=-1), 0, -1)[None])
    forecast = replace(forecast, samples=draws[None] if has_paths else None)
    table = forecast.to_hub(hub, target=CHANGE, panel=panel).set_index(["location", "horizon"]).sort_index()
    # 1 and 2 per 100,000 of two million; then 2.5 and 5 of one million.
    for cell, (least, large) in {("01", 0): (20, 40), ("02", 3): (25, 50)}.items():
        edges = stats.norm(5, 20).cdf([-np.inf, 0.5 - large, 0.5 - least, least - 0.5, large - 0.5, np.inf])
        found = table.loc[cell].set_index("output_type_id")["value"][CATEGORIES]
        assert found.to_numpy() == pytest.approx(np.diff(edges), abs=0.001 if has_paths else 0.01)


def test_a_change_from_a_week_that_is_itself_forecast_is_taken_path_by_path(hub):
    late = paths("2023-12-23", steps=5)
    table = late.to_hub(hub, target=CHANGE, reference_date="2024-01-06")
    assert set(table["horizon"]) == {0, 1, 2, 3}
    assert (table.query("output_type_id == 'stable'")["value"] == 1).all()
    with pytest.raises(ej.InputError, match="needs sample paths"):
        replace(late, samples=None).to_hub(hub, target=CHANGE, reference_date="2024-01-06")


def test_thresholds_go_by_season_and_are_never_guessed():
    assert thresholds(pd.Timestamp("2024-05-04"), [])[0] == (1, 2)
    assert thresholds(pd.Timestamp("2024-11-23"), [])[0] == (0.3, 1.7)
    rates = [f"count_rate{rate}" for rate in ("0p3", "0p5", "0p7", "1", "1p7", "3", "4", "5")]
    assert thresholds(pd.Timestamp("2026-11-21"), rates)[3] == (1, 5)
    for day, columns in (("2026-11-21", rates[1:]), ("2023-01-07", rates)):
        with pytest.raises(ej.InputError, match="not known for the season"):
            thresholds(pd.Timestamp(day), columns)


def test_a_daily_hub_with_other_columns_and_several_rounds(tmp_path):
    days = list(pd.date_range("2024-01-02", periods=30).strftime("%Y-%m-%d"))

    def round_on(day, **more):
        ids = {"reference_date": None, "target_end_date": None, "horizon": required([1, 2], [3])}
        ids |= {"origin_date": optional([day]), "target_date": optional(days), **more}
        return one_round(
            [task("hosp", "count", {"quantile": output([0.5], True)}, unit="day", **ids)], "origin_date", 1
        )

    hub = make_hub(
        tmp_path, rounds=[round_on("2024-01-01"), round_on("2024-01-08", age=optional(["0-64", "65+"]))]
    )
    table = paths("2024-01-01", step_days=1).to_hub(hub)
    assert table["target_date"].dt.day.tolist() == [2, 3, 4] * 2
    later = paths("2024-01-07", step_days=1)
    with pytest.raises(ej.InputError, match="--hub-task age=VALUE"):
        later.to_hub(hub)
    table = later.to_hub(hub, task_ids={"age": "65+"})
    assert (set(table["age"]), table["target_date"].dt.day.tolist()) == ({"65+"}, [9, 10, 11] * 2)
    with pytest.raises(ej.InputError, match="data are by week"):
        paths("2023-12-30").to_hub(hub)


def test_a_hub_whose_rounds_and_weeks_end_on_different_days(tmp_path):
    ids = {"reference_date": optional(weeks("2024-01-01", 3)), "horizon": optional([1, 2])}
    ids["target_end_date"] = optional(weeks("2024-01-06", 4))
    hub = make_hub(tmp_path, [task(HOSP, "count", {"quantile": output(LEVELS)}, **ids)])
    assert dates_of(paths().to_hub(hub)) == {1: "01-06", 2: "01-13"}
    with pytest.raises(ej.InputError, match="end on a Sunday, but the hub's on a Saturday"):
        paths("2023-12-31").to_hub(hub)


def test_samples_run_through_all_locations_where_the_hub_asks(tmp_path):
    joint = {"sample": samples(compound=["reference_date", "target"])}
    assert paths().to_hub(make_hub(tmp_path, [task(HOSP, "count", joint)]))["output_type_id"].nunique() == 100


def test_samples_in_the_older_schemas(tmp_path):
    value = {"type": "integer", "minimum": 0}
    v2 = {"output_type_id": required([1, 2], [3]), "value": value}
    terms = {"is_required": True, "type": "integer", "min_samples_per_task": 5, "max_samples_per_task": 9}
    for sample, ids in ((v2, 3), ({"output_type_id_params": terms, "value": value}, 18)):
        hub = make_hub(tmp_path, [task(HOSP, "count", {"sample": sample})])
        assert set(paths().to_hub(hub)["output_type_id"]) == set(range(1, ids + 1))
        with pytest.raises(ej.InputError, match="requires sample"):
            paths(draws=1).to_hub(hub)


def test_parquet_has_the_hubs_types(hub, tmp_path):
    with pytest.warns(UserWarning, match="no such location: 'Mars'"):
        table = paths(regions=("Alabama", "ak", "Mars")).to_hub(hub, path=tmp_path / "f.parquet")
    assert set(table["location"]) == {"01", "02"}
    types = [str(field.type) for field in pq.read_schema(tmp_path / "f.parquet")]
    assert types == ["date32[day]", "string", "int32", "string", "date32[day]", "string", "string", "double"]


def test_with_no_hub_a_forecast_is_read_back_as_it_was(tmp_path):
    forecast = paths(regions=("01", "NA"))
    forecast.to_hub(target="wk cases", output_types=["quantile"], path=tmp_path / "2024-01-06-a-b.csv")
    columns = ["origin", "region", "date", "horizon", "quantile", "value"]
    back = ej.read_forecasts(tmp_path / "2024-01-06-a-b.csv")[columns].astype({"region": str})
    back = back.sort_values(columns).reset_index(drop=True)
    pd.testing.assert_frame_equal(back, forecast.to_frame()[columns], check_dtype=False)


def test_each_origin_of_a_backtest_goes_to_its_own_round(hub):
    past = ej.backtest("flat", ej.read(admissions()), origins=["2023-12-16", "2023-12-23"], horizon=4)
    assert set(past["flat"].to_hub(hub)["reference_date"].dt.day) == {23, 30}
