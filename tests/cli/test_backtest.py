from pathlib import Path

import numpy as np
import pandas as pd
import pytest

MINE = """
import dataclasses, epijax as ej

class Mine:
    def fit(self, panel, *, seed, horizon=None, history=()):
        print(len(history), file=open("fits.txt", "a"), flush=True)
        return ej.Polynomial(degree=DEGREE).fit(panel, seed=seed)

DEGREE, mine = 1, Mine()
"""


@pytest.fixture
def vintages(run):
    """Forty weeks of 1,000 cases, of which half are in the first report."""
    weeks = pd.date_range("2023-01-07", periods=40, freq="7D")
    final = np.random.default_rng(0).poisson(1000, 40)
    first = pd.DataFrame({"as_of": weeks + pd.Timedelta(days=4), "date": weeks, "cases": final // 2})
    later = first.assign(as_of=weeks + pd.Timedelta(days=11), cases=final)[:-1]
    pd.concat([first, later]).assign(location="01").to_csv("data.csv", index=False)


def medians():
    table = pd.read_csv("epijax-out/forecast.csv", dtype={"region": str})
    return table.query("quantile == 0.5 and horizon == 1 and model == 'flat'")


def test_the_baseline_is_always_run_and_scores_are_written(run, vintages):
    code, text = run("backtest data.csv --model polynomial --model flat+polynomial --group horizon")
    assert code == 0, text
    scores = pd.read_csv("epijax-out/scores.csv").set_index("model")
    assert sorted(scores.index) == ["flat", "flat+polynomial", "polynomial"]
    assert (scores["tasks"] == 40).all()
    assert scores.loc["flat", "relative_wis"] == 1
    assert len(pd.read_csv("epijax-out/scores_by_horizon.csv")) == 12
    assert medians()["region"].tolist() == ["01"] * 10
    assert Path("epijax-out/report.html").stat().st_size > 10_000


@pytest.mark.parametrize(
    ("option", "origin", "level"),
    [("", "2023-07-01", 1000), ("--no-nowcast", "2023-07-01", 500), ("--drop-last 1", "2023-06-24", 1000)],
)
def test_late_reports_are_handled_at_each_origin(run, vintages, option, origin, level):
    assert run(f"backtest data.csv --model flat --origin 2023-07-05 {option}")[0] == 0
    assert medians()["origin"].tolist() == [origin]
    assert medians()["value"].item() == pytest.approx(level, rel=0.1)


def test_a_run_resumes_until_the_model_file_changes(run, vintages):
    def fits(source):
        Path("mine.py").write_text(source)
        Path("fits.txt").write_text("")
        assert run("backtest data.csv --model mine.py:mine --origins 3 --history data.csv")[0] == 0
        return Path("fits.txt").read_text().split()

    assert fits(MINE) == ["1"] * 3
    assert fits(MINE) == []
    assert fits(MINE.replace("= 1,", "= 0,")) == ["1"] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--disease influenza", "--disease applies to none"),
        ("--origin 2023-07-05 --origins 3", "one or the other"),
        ("--reporting-delay 3", "--until"),
        ("--origin 2023-01-08", "had been published"),
        ("--origin 2023-10-11", "earlier --origin"),
        ("--model nope", "no model 'nope'"),
    ],
)
def test_wrong_options_exit_2(run, vintages, options, message):
    code, text = run(f"backtest data.csv --model flat {options}")
    assert code == 2
    assert message in text


def test_scores_against_incomplete_reports_say_so(run, vintages):
    assert "still coming in" not in run("backtest data.csv --model flat --origins 2")[1]
    command = "backtest data.csv --model flat --origin 2023-09-13"
    assert "--until 2023-09-30 leaves them out" in " ".join(run(command)[1].split())
    assert "still coming in" not in " ".join(run(f"{command} --until 2023-09-30")[1].split())


def test_between_refits_the_status_is_that_of_the_newer_data(run, vintages):
    def status(refit):
        origins = "--origin 2023-01-25 --origin 2023-07-05"
        assert run(f"backtest data.csv --model polynomial {origins} --refit {refit}")[0] == 0
        return pd.read_csv("epijax-out/status.csv")

    assert status(1)["status"].nunique() > 1
    pd.testing.assert_frame_equal(status(2), status(1))


def test_failed_fits_are_told_beside_the_scores(run, vintages):
    code, text = run("backtest data.csv --model polynomial --window 2 --origins 2")
    assert code == 0
    assert "Fits of polynomial: 2 failed. The commonest reason: " in text
