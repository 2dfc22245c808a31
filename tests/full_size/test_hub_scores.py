"""Scores of FluSight's own forecasts. These need EPIJAX_DATA, a folder laid out as docs/accuracy.md says."""

import subprocess
import sys

import pandas as pd
import pytest

import epijax as ej

pytestmark = pytest.mark.slow

# Share of tasks, WIS, ratios to the baseline and the ensemble, the same on the log scale, and coverage.
SEASONS = {
    ".": {
        "UMass-flusion": (0.999, 29.62, 0.613, 0.837, 0.633, 0.892, 0.584, 0.967),
        "FluSight-ensemble": (1, 35.52, 0.732, 1, 0.709, 1, 0.517, 0.927),
        "MIGHTE-Nsemble": (1, 35.57, 0.733, 1.001, 0.743, 1.047, 0.558, 0.940),
        "PSI-PROF": (1, 39.99, 0.825, 1.126, 0.847, 1.194, 0.498, 0.884),
        "FluSight-baseline": (1, 48.50, 1, 1.366, 1, 1.410, 0.281, 0.888),
    },
    "season-2022-23": {
        "CMU-TimeSeries": (0.944, 44.52, 0.667, 0.873, 0.710, 0.977, 0.424, 0.848),
        "Flusight-ensemble": (1, 51.74, 0.764, 1, 0.725, 1, 0.513, 0.803),
        "Flusight-baseline": (1, 67.69, 1, 1.308, 1, 1.380, 0.495, 0.735),
    },
}


@pytest.mark.parametrize(
    ("season", "tasks", "excluded"), [(".", 5720, ["US"]), ("season-2022-23", 6448, ["US", "78"])]
)
def test_the_command_gives_the_reference_scores(flusight, tmp_path, season, tasks, excluded):
    files, truth = (
        sorted((flusight / season / "forecasts").glob("*.parquet")),
        flusight / season / "truth.parquet",
    )
    command = [sys.executable, "-m", "epijax", "score", *files, "--truth", truth, "--out", tmp_path]
    subprocess.run([*command, *(f"--exclude-region={region}" for region in excluded)], check=True)
    table = pd.read_csv(tmp_path / "scores.csv", index_col="model")
    against = ej.score(files, ej.read(truth), "flusight-ensemble", exclude=excluded).set_index("model")
    found = pd.concat(
        [
            table["tasks"] / tasks,
            table["wis"].round(2),
            *(each[ratio] for ratio in ("relative_wis", "relative_log_wis") for each in (table, against)),
            table[["coverage_50", "coverage_95"]],
        ],
        axis=1,
    )
    assert [(model, tuple(row)) for model, row in found.round(3).iterrows()] == list(SEASONS[season].items())


def test_a_submitted_file_scores_as_its_round_of_the_season_does(flusight):
    truth = ej.read(flusight / "truth.parquet")
    submitted = ej.score(flusight / "examples" / "2024-01-06-UMass-flusion.csv", truth).iloc[0]
    season = ej.score(flusight / "forecasts" / "UMass-flusion.parquet", truth, by="origin").set_index(
        "origin"
    )
    assert (submitted["model"], submitted["tasks"]) == ("UMass-flusion", 53 * 4)
    assert submitted["wis"] == pytest.approx(season.loc["2023-12-30", "wis"])
