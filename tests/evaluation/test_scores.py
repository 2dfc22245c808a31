from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scoringrules
from scipy import stats

import epijax as ej
from epijax.data.forecast import LEVELS, quantiles_of
from epijax.data.series import Series
from epijax.evaluation.rules import wis

pytestmark = pytest.mark.filterwarnings("error")

WEEKS = pd.date_range("2024-01-06", periods=10, freq="7D")
REGIONS = ("01", "NA")
COUNTS = np.random.default_rng(0).poisson([[20], [200]], (2, 10)).astype(float)
AHEAD = np.stack([COUNTS[:, at + 1 : at + 3] for at in range(8)])
TRUTH = ej.Panel(REGIONS, WEEKS, {"cases": Series(COUNTS)}, 7, labels={"01": "Alabama"})


def model(name, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    centre = AHEAD * rng.lognormal(0, noise, AHEAD.shape)
    paths = rng.poisson(centre[..., None], (*AHEAD.shape, 40)).astype(float)
    return ej.Forecast(name, WEEKS[:8], REGIONS, 7, LEVELS, quantiles_of(paths), paths, "cases")


GOOD, FLAT = model("good"), model("flat", 0.6, 1)


def as_hub(forecast, target="wk inc flu hosp"):
    rows = forecast.to_frame()
    return pd.DataFrame(
        {
            "model_id": rows["model"],
            "reference_date": rows["origin"] + pd.Timedelta(weeks=1),
            "target": target,
            "horizon": rows["horizon"] - 1,
            "target_end_date": rows["date"],
            "location": rows["region"],
            "output_type": "quantile",
            "output_type_id": rows["quantile"],
            "value": rows["value"],
        }
    )


def scores(*args, **options):
    return ej.score(*args, **options).set_index("model")


def with_reports(reports, **options):
    return replace(TRUTH, series={"cases": Series(reports, **options)})


def test_every_score_agrees_with_an_independent_one():
    table = ej.score([FLAT, GOOD], TRUTH)
    assert (
        ",".join(table.columns[:8])
        == "model,tasks,wis,relative_wis,log_wis,relative_log_wis,coverage_50,coverage_95"
    )
    y, q, paths = AHEAD.ravel(), GOOD.quantiles.reshape(-1, 23), GOOD.samples.reshape(-1, 40)
    median = q[:, 11]

    def mean_wis(quantiles, observed):
        return scoringrules.crps_quantile(observed, quantiles, np.array(LEVELS)).mean()

    def mean_crps(draws, observed):
        return scoringrules.crps_ensemble(observed, draws, estimator="nrg").mean()

    expected = {
        "tasks": 32,
        "wis": mean_wis(q, y),
        "relative_wis": mean_wis(q, y) / mean_wis(FLAT.quantiles.reshape(-1, 23), y),
        "log_wis": mean_wis(np.log1p(q), np.log1p(y)),
        "coverage_50": np.mean((q[:, 6] <= y) & (y <= q[:, 16])),
        "coverage_95": np.mean((q[:, 1] <= y) & (y <= q[:, 21])),
        "crps": mean_crps(paths, y),
        "log_crps": mean_crps(np.log1p(paths), np.log1p(y)),
        "mae": np.mean(abs(median - y)),
        "rmse": np.mean((median - y) ** 2) ** 0.5,
        "rmsle": np.mean(np.log((median + 1) / (y + 1)) ** 2) ** 0.5,
        "mape": 100 * np.mean(abs(median - y) / y),
        "smape": 100 * np.mean(abs(median - y) / ((median + y) / 2)),
        "nnse": 1 / (2 - (1 - ((median - y) ** 2).sum() / ((y - y.mean()) ** 2).sum())),
        "pearson_r": stats.pearsonr(median, y).statistic,
    }
    good = table.iloc[0]
    assert good["model"] == "good"
    assert good[list(expected)].to_dict() == pytest.approx(expected)
    assert good["pairwise_wis"] == pytest.approx(good["relative_wis"])
    assert good["relative_wis_low"] < good["relative_wis"] < good["relative_wis_high"] < 1


def test_objects_tables_and_hub_rows_score_alike():
    expected = ej.score([GOOD, FLAT], TRUTH)
    shuffled = ej.read_forecasts([GOOD, FLAT]).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(ej.score(shuffled, TRUTH), expected)
    halves = [
        replace(GOOD, origins=WEEKS[:8][at], quantiles=GOOD.quantiles[at], samples=GOOD.samples[at])
        for at in (slice(3), slice(3, 8))
    ]
    pd.testing.assert_frame_equal(ej.score([*halves, FLAT], TRUTH), expected)
    mixed = ej.score([as_hub(GOOD), FLAT], TRUTH)
    pd.testing.assert_frame_equal(mixed.iloc[:, :8], expected.iloc[:, :8])


def test_ratios_are_on_shared_tasks_and_a_model_with_few_comes_last():
    small = GOOD.to_frame().query("region == '01' and horizon == 1").assign(model="small")
    table = scores([small, FLAT], TRUTH)
    own, theirs = (wis(each.quantiles, LEVELS, AHEAD)[:, 0, 0].mean() for each in (GOOD, FLAT))
    assert table.index.tolist() == ["flat", "small"]
    assert table.loc["small", "relative_wis"] == pytest.approx(own / theirs)


def test_each_group_is_scored_as_if_it_were_alone():
    table = ej.score([GOOD, FLAT], TRUTH, by=["horizon", "model", "region"])
    assert table.columns[:4].tolist() == ["model", "horizon", "region", "tasks"]
    alone = ej.score([GOOD, FLAT], TRUTH, first_horizon=2, horizon=2, exclude="alabama")
    part = table.query("horizon == 2 and region == 'NA'").drop(columns=["horizon", "region"])
    pd.testing.assert_frame_equal(part.reset_index(drop=True), alone)
    assert len(ej.score(GOOD, TRUTH, by="origin")) == 8


@pytest.mark.parametrize(
    ("names", "baseline"),
    [
        (["a", "Hub-baseline"], "Hub-baseline"),
        (["flat", "a-baseline"], "flat"),
        (["a-baseline", "b-baseline"], None),
    ],
)
def test_the_baseline_is_found_or_the_ratios_are_empty(names, baseline):
    table = ej.score(dict(zip(names, [GOOD, FLAT], strict=True)), TRUTH)
    assert table.attrs["baseline"] == baseline
    assert table["relative_wis"].isna().all() == (baseline is None)
    assert table["crps"].notna().all()


def test_what_is_no_observation_of_its_week_is_left_out_and_counted():
    totals = COUNTS.cumsum(axis=1)
    totals[0, 4] = np.nan  # so the next value covers two weeks
    row = scores(GOOD, with_reports(totals, kind="cumulative").select(until=WEEKS[8])).loc["good"]
    known = np.ones(AHEAD.shape, bool)
    known[7, :, 1] = known[[2, 3, 3, 4], 0, [1, 0, 1, 0]] = False
    assert (row["tasks"], row["unobserved"]) == (26, 6)
    assert row["wis"] == pytest.approx(wis(GOOD.quantiles, LEVELS, AHEAD)[known].mean())
    assert scores(GOOD, ej.nowcast(TRUTH, delay=[0.5])).loc["good", "unobserved"] == 2


def constant(values, quantiles, intervals=None):
    """The scores of the same three quantiles, forecast for each of a region's days."""
    days = pd.date_range("2024-01-01", periods=len(values) + 1)
    truth = ej.Panel(("A",), days[1:], {"cases": Series([values], intervals=intervals)})
    shaped = np.tile(quantiles, (len(values), 1, 1, 1))
    return ej.score(ej.Forecast("m", days[:-1], ("A",), 1, [0.25, 0.5, 0.75], shaped), truth).iloc[0]


@pytest.mark.parametrize(
    ("interval", "quantiles", "expected"),
    [
        ((0, 4), (0, 1, 4), 0),
        ((1, 4), (6, 6, 6), 2),
        ((10, 19), (7, 12, 25), 1.5),
        ((50, np.inf), (47, 60, 900), 0.5),
    ],
)
def test_a_suppressed_cell_costs_only_the_distance_to_it(interval, quantiles, expected):
    row = constant([np.nan], quantiles, [[interval]])
    assert (row["suppressed"], row["wis"]) == (1, pytest.approx(expected))


def test_suppression_gives_no_reason_to_shade_a_forecast():
    counts = stats.poisson.ppf((np.arange(200) + 0.5) / 200, 3.5)
    intervals = np.where(counts[:, None] < 5, [0.0, 4.0], np.nan)[None]
    reports, honest = np.where(counts < 5, np.nan, counts), stats.poisson.ppf([0.25, 0.5, 0.75], 3.5)
    best = constant(reports, honest, intervals)["wis"]
    assert all(
        constant(reports, shaded, intervals)["wis"] >= best for shaded in ([4, 4, 5], [4, 4, 4], [4, 5, 6])
    )


def test_a_mark_with_no_bound_is_no_observation():
    row = constant([np.nan, 3], [1, 2, 3], [[(0, np.inf), (np.nan, np.nan)]])
    assert (row["tasks"], row["unobserved"], row["mae"]) == (1, 1, 1)


def test_zeros_and_negative_forecasts_give_finite_scores_or_none():
    row = constant([0, 0], [-3, 0, 0])
    assert row[["wis", "log_wis", "smape", "rmsle"]].tolist() == [0.5, 0, 0, 0]
    assert row[["mape", "nnse", "pearson_r"]].isna().all()


@pytest.mark.parametrize("names", [{"01": "Alabama"}, {"01": "1", "NA": "na"}])
def test_regions_match_by_label_and_without_their_zeros(names):
    renamed = replace(GOOD, regions=[names.get(region, region) for region in REGIONS])
    pd.testing.assert_frame_equal(ej.score(renamed, TRUTH), ej.score(GOOD, TRUTH))


def test_a_region_that_the_truth_lacks_is_named():
    with pytest.warns(UserWarning, match="no such region: 'NA'"):
        assert scores(GOOD, TRUTH.select("01")).loc["good", "unobserved"] == 16


@pytest.mark.parametrize(
    ("truth", "options", "message"),
    [
        (replace(TRUTH, regions=("X", "Y")), {}, "are for '01', 'NA', but the truth has 'X', 'Y'"),
        (replace(TRUTH, dates=pd.date_range(WEEKS[1], periods=10), step_days=1), {}, "by week.*by day"),
        (replace(TRUTH, dates=WEEKS + pd.Timedelta(days=1)), {}, "Saturday.*Sunday"),
        (replace(TRUTH, dates=WEEKS + pd.Timedelta(weeks=52)), {}, "No forecast has an observation"),
        (COUNTS, {}, "expected a Panel"),
        (TRUTH, {"baseline": "flta"}, "no model 'flta'"),
        (TRUTH, {"by": "week"}, "no grouping 'week'"),
        (TRUTH, {"exclude": "USA"}, "no region 'USA'"),
        (TRUTH, {"exclude": REGIONS}, "leaves no region"),
        (TRUTH, {"first_horizon": 3}, "horizons 1 to 2"),
    ],
)
def test_a_mismatch_is_refused(truth, options, message):
    with pytest.raises(ej.InputError, match=message):
        ej.score(GOOD, truth, **options)


def test_monthly_forecasts_meet_monthly_truth():
    months = pd.date_range("2023-12-31", periods=10, freq="ME")
    monthly = replace(GOOD, origins=months[:8], step_days=30).to_frame()
    found = scores(monthly, replace(TRUTH, dates=months, step_days=30))
    assert found.loc["good", "wis"] == scores(GOOD, TRUTH).loc["good", "wis"]


def test_a_forecast_is_scored_against_its_own_series():
    truth = replace(TRUTH, series={"tests": Series(100 * COUNTS), "cases": Series(COUNTS)})
    pd.testing.assert_frame_equal(ej.score(GOOD, truth), ej.score(GOOD, TRUTH))
    with pytest.warns(UserWarning, match=r"The truth is 'tests'|about 0.0\d+ times the truth") as said:
        ej.score(GOOD.to_frame(), truth)
    assert len(said) == 2
    with pytest.raises(ej.InputError, match="one series at a time"):
        ej.score([GOOD, replace(FLAT, series="tests")], truth)


def test_the_target_that_can_be_meant_is_taken():
    admissions, shares = as_hub(GOOD), as_hub(GOOD, "wk inc flu prop ed visits").eval("value = value / 1000")
    peak = admissions[:23].assign(target="peak inc flu hosp", horizon=np.nan, target_end_date=pd.NaT)
    trend = admissions[:1].assign(
        target="wk flu hosp rate change", output_type="pmf", output_type_id="stable"
    )
    everything, expected = [shares, peak, trend, admissions], scores(GOOD, TRUTH).loc["good", "wis"]
    for truth, scale in ((TRUTH, 1), (with_reports(COUNTS / 1000), 1000)):
        with pytest.warns(UserWarning, match="left out of these scores|--oracle"):
            assert scores(everything, truth).loc["good", "wis"] == pytest.approx(expected / scale)
    deaths = as_hub(GOOD, "wk inc flu death").eval("value = value / 10")
    assert scores([deaths, admissions], TRUTH, target="WK inc flu hosp").loc["good", "wis"] == expected
    for forecasts, target, message in (
        ([deaths, admissions], None, "Choose one with --target"),
        (shares, None, "is a proportion"),
        (everything, "peak inc flu hosp", "no quantiles, samples or single values for a date"),
    ):
        with pytest.raises(ej.InputError, match=message):
            ej.score(forecasts, TRUTH, target=target)


def test_a_hubs_horizon_of_minus_one_is_scored_only_when_asked_for():
    hub = as_hub(GOOD)
    late = hub.assign(
        reference_date=hub["reference_date"] + pd.Timedelta(weeks=1), horizon=hub["horizon"] - 1
    )
    with pytest.warns(UserWarning, match="--first-horizon 0 keeps them"):
        assert ej.score(late, TRUTH, by="horizon")["horizon"].tolist() == [1]
    assert ej.score(late, TRUTH, by="horizon", first_horizon=0)["horizon"].tolist() == [0, 1]


def test_crossing_quantiles_are_sorted_and_a_task_with_a_hole_is_left_out():
    rows = GOOD.to_frame()
    rows.loc[[0, 22], "value"] = rows.loc[[22, 0], "value"].to_numpy()
    rows.loc[30, "value"] = np.nan
    with pytest.warns(UserWarning, match="sorted: 1 task of 'good'|missing value or level: 2 tasks") as said:
        row = scores(rows.drop(50), TRUTH).loc["good"]
    assert (len(said), row["tasks"], row["incomplete"]) == (2, 30, 2)
    assert row["wis"] == pytest.approx(np.delete(wis(GOOD.quantiles, LEVELS, AHEAD), [1, 2]).mean())


def test_models_with_different_levels_are_compared_on_those_they_share():
    few = replace(GOOD, model="few", levels=LEVELS[[3, 11, 19]], quantiles=GOOD.quantiles[..., [3, 11, 19]])
    with pytest.warns(UserWarning, match=r"over the 3 that all models give: 0\.1, 0\.5, 0\.9"):
        table = scores([GOOD, few], TRUTH, "good")
    assert table["relative_wis"].tolist() == [1, 1]
    assert table["coverage_95"].isna().to_dict() == {"good": False, "few": True}
    with pytest.raises(ej.InputError, match="Leave out or complete"):
        ej.score([few, replace(few, model="other", levels=LEVELS[[6, 11, 16]])], TRUTH)


def test_paths_alone_and_single_values_are_ranked_with_the_rest():
    rows = ej.read_forecasts(GOOD)
    paths, medians = rows[rows["output_type"] == "sample"], rows[rows["quantile"] == 0.5]
    entered = {"good": GOOD, "paths": paths, "level": medians, "mean": medians.assign(output_type="mean")}
    with pytest.warns(UserWarning, match="no spread"):
        table = scores(entered, TRUTH)
    pd.testing.assert_series_equal(table.loc["paths"], table.loc["good"], check_names=False)
    assert table.loc[["level", "mean"], "wis"].tolist() == pytest.approx([table.loc["good", "mae"]] * 2)


def test_a_model_with_nothing_to_score_keeps_its_row():
    failed = replace(GOOD, model="failed", quantiles=GOOD.quantiles * np.nan, samples=GOOD.samples * np.nan)
    with pytest.warns(UserWarning, match="Nothing by 'failed'"):
        assert scores([failed, FLAT], TRUTH)["tasks"].to_dict() == {"flat": 32, "failed": 0}
    with pytest.raises(ej.InputError, match="no quantiles"):
        ej.score(failed, TRUTH)
