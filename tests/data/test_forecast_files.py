import io

import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.data.output import write_csv

HUB = """reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value
2024-01-06,wk inc flu hosp,-1,2023-12-30,01,quantile,0.5,1300
2024-01-06,wk inc flu hosp,0,2024-01-06,01,quantile,0.025,1.234
2024-01-06,wk inc flu hosp,1,2024-01-13,NA,sample,007,280
2024-01-06,wk inc flu hosp,1,2024-01-13,NA,mean,NA,275.5
2024-01-06,wk flu hosp rate change,1,2024-01-13,01,pmf,stable,0.4
2024-01-06,peak inc flu hosp,NA,NA,01,quantile,0.5,900
"""


def hub_rows():
    return pd.read_csv(io.StringIO(HUB), dtype=str, keep_default_na=False)


def plain(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


@pytest.fixture
def save(tmp_path):
    def write(text=HUB, name="2024-01-06-team-v1.2.csv", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return write


def test_a_hub_file_is_put_in_our_terms(save):
    day = pd.Timestamp
    assert plain(ej.read_forecasts(save())) == {
        "model": ["team-v1.2"] * 6,
        "origin": [day("2023-12-30")] * 6,
        "region": ["01", "01", "NA", "NA", "01", "01"],
        "date": [day("2023-12-30"), day("2024-01-06"), *[day("2024-01-13")] * 3, None],
        "horizon": [0, 1, 2, 2, 2, None],
        "quantile": [0.5, 0.025, None, None, None, 0.5],
        "value": [1300, 1.234, 280, 275.5, 0.4, 900],
        "output_type": ["quantile", "quantile", "sample", "mean", "pmf", "quantile"],
        "label": ["", "", "007", "", "stable", ""],
        "target": [*["wk inc flu hosp"] * 4, "wk flu hosp rate change", "peak inc flu hosp"],
        "hub_horizon": [-1, 0, 1, 1, 1, None],
    }
    assert len(ej.read_forecasts(save(), target="wk inc flu hosp")) == 4


def test_parquet_a_spreadsheet_and_the_table_itself_read_alike(save, tmp_path):
    expected, name = ej.read_forecasts(save()), "2024-01-06-team-v1.2"
    typed = hub_rows().assign(
        reference_date=pd.Timestamp("2024-01-06").date(),
        horizon=pd.array([-1, 0, 1, 1, 1, None], "Int32"),
        value=lambda rows: rows["value"].astype(float),
    )
    typed.to_parquet(tmp_path / f"{name}.gz.parquet")
    typed.to_excel(tmp_path / f"{name}.xlsx", index=False)
    german = HUB.replace(",", ";").replace(".", ",").replace("1300", "1.300").replace("location", "Location")
    for iso, local in (
        ("2024-01-06", "06.01.2024"),
        ("2024-01-13", "13.01.2024"),
        ("2023-12-30", "30.12.2023"),
    ):
        german = german.replace(iso, local)
    resaved = save(f"Our forecast\n\n{german};;;;;;;\nSource: the team\n", f"copy/{name}.csv", "utf-16")
    write_csv(expected, tmp_path / "tidy.csv")
    for source in (*tmp_path.glob("*.*"), resaved, expected):
        assert plain(ej.read_forecasts(source)) == plain(expected)


@pytest.mark.parametrize(("step_days", "origin"), [(1, "2024-01-31"), (7, "2024-01-06"), (30, "2024-01-31")])
@pytest.mark.parametrize("horizon", [1, 3])
def test_our_own_file_gives_back_the_forecast(tmp_path, step_days, origin, horizon):
    paths = np.random.default_rng(0).gamma(2, 1000, (2, horizon, 5))
    forecast = ej.Forecast.from_samples(
        paths,
        model="=mine",
        origin=pd.Timestamp(origin),
        regions=("01", "NA"),
        step_days=step_days,
        series="x",
    )
    write_csv(forecast.to_frame(), tmp_path / "forecast.csv")
    table = ej.read_forecasts(tmp_path / "forecast.csv")
    assert plain(table.iloc[:, :7]) == plain(forecast.to_frame())
    whole = ej.read_forecasts(ej.Forecasts([forecast]))
    assert plain(whole[whole["output_type"] == "quantile"]) == plain(table)
    assert whole["value"][whole["label"] == "2"].tolist() == paths[..., 1].ravel().tolist()


@pytest.mark.parametrize(
    ("columns", "origin", "horizons"),
    [
        (
            {"reference_date": "2024-01-06", "horizon": [0], "target_end_date": "2024-01-06"},
            "2023-12-30",
            [1],
        ),
        (
            {"reference_date": "2024-01-06", "horizon": [1], "target_end_date": "2024-01-07"},
            "2024-01-05",
            [2],
        ),
        ({"origin_date": "2024-01-06", "horizon": [1, 2], "target": "wk ili"}, "2024-01-06", [1, 2]),
        (
            {"forecast_date": "2024-01-08", "horizon": [1, 2], "target_date": ["2024-01-13", "2024-01-20"]},
            "2024-01-06",
            [1, 2],
        ),
        ({"reference_date": "2024-01-10", "target_date": ["2024-01-10", "2024-01-11"]}, "2024-01-09", [1, 2]),
        (
            {"reference_date": "2024-02-01", "horizon": [0, 1], "target_date": ["2024-02-01", "2024-03-01"]},
            "2024-01-31",
            [1, 2],
        ),
    ],
)
def test_the_origin_is_the_last_step_before_the_round(columns, origin, horizons):
    table = ej.read_forecasts(pd.DataFrame(columns | {"output_type_id": np.float32(0.15), "value": 1}))
    assert set(table["origin"]) == {pd.Timestamp(origin)}
    assert (table["horizon"].tolist(), set(table["quantile"])) == (horizons, {0.15})


def test_folders_give_every_models_files_and_nothing_else(save, tmp_path):
    for name in ("a-one/2024-01-06-a-one.csv", "b-two/round-1-b-two.csv", "loose.csv"):
        save(name=f"hub/model-output/{name}")
    for name in ("model-output/README.md", "model-output/a-one/~$open.xlsx", "target-data/time-series.csv"):
        save("no forecast", f"hub/{name}")
    assert set(ej.read_forecasts(tmp_path / "hub")["model"]) == {"a-one", "b-two", "loose"}
    assert set(ej.read_forecasts(tmp_path / "hub/model-output/a-one")["model"]) == {"a-one"}
    for name, text in (("forecast.csv", HUB), ("scores.csv", "model,wis"), ("report.html", "")):
        save(text, f"out/{name}")
    assert len(ej.read_forecasts(tmp_path / "out")) == 6


def test_repeats_count_once_unless_they_disagree(save):
    first = save()
    assert len(ej.read_forecasts([first, first])) == 6
    second = save(HUB.replace("1.234", "2.5"), "again/2024-01-06-team-v1.2.csv")
    with pytest.raises(
        ej.InputError, match=r"csv and .*again.*both 1.234 and 2.5 as quantile 0.025 for '01'"
    ):
        ej.read_forecasts([first, second])
    assert len(ej.read_forecasts({"old": first, "new": second})) == 12


def test_an_option_settles_only_the_files_that_need_it(save):
    unclear = save("origin,date,horizon,quantile,value\n01/02/2024,02/02/2024,1,0.5,3\n", "unclear.csv")
    clear = save("origin,date,horizon,quantile,value\n01/13/2024,01/14/2024,1,0.5,3\n", "clear.csv")
    with pytest.raises(ej.InputError, match="--day-first"):
        ej.read_forecasts(unclear)
    assert ej.read_forecasts([unclear, clear], dayfirst=True)["origin"].dt.day.tolist() == [1, 13]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reference_date", "when", "these are not forecasts"),
        ("0.025", "2.5", "line 3.*level, from 0 to 1"),
        ("0.025", "NA", "line 3.*level, from 0 to 1"),
        ("sample", "draw", "line 4.*'draw'"),
        ("hosp,0,", "hosp,0.5,", "whole number of steps"),
        ("hosp,0,", "hosp,2,", "horizon 2 is dated 2024-01-06"),
        ("2023-12-30", "soon", "line 2.*'soon' is not a date"),
        ("275.5", "many", "line 5.*'many'"),
        (",NA,sample", ",,sample", "line 4.*a name in every row"),
    ],
)
def test_a_faulty_file_is_refused_with_the_place(save, old, new, message):
    with pytest.raises(ej.InputError, match=message):
        ej.read_forecasts(save(HUB.replace(old, new)))


def test_what_holds_no_forecasts_is_refused(tmp_path):
    undated = hub_rows()[:2].drop(columns=["target", "target_end_date"])
    for source, message in (
        (tmp_path, "holds no CSV"),
        (tmp_path / "lost.csv", "no such file"),
        ([], "empty"),
        (3, "from a int"),
        (undated, "a day, a week or a month"),
    ):
        with pytest.raises(ej.InputError, match=message):
            ej.read_forecasts(source)
