"""Submissions to a hub assembled from FluSight's own files, in the older and the newer schema."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import epijax as ej
from tests.data.hub.made_up import CHANGE, HOSP, SHARE, rows

pytestmark = pytest.mark.slow
OLDER, NEWER = "tasks.json", "examples/tasks-2025-26.json"


def assemble(flusight, tasks, folder):
    for source, place in {
        tasks: "hub-config/tasks.json",
        "locations.csv": "auxiliary-data/locations.csv",
        "examples/target-hospital-admissions.csv": "target-data/target-hospital-admissions.csv",
        "examples/2024-01-06-UMass-flusion.csv": "model-output/UMass-flusion/2024-01-06-UMass-flusion.csv",
    }.items():
        (folder / place).parent.mkdir(parents=True)
        shutil.copyfile(flusight / source, folder / place)
    return ej.Hub(folder)


def epijax(folder, *arguments):
    subprocess.run([sys.executable, "-m", "epijax", *map(str, arguments)], cwd=folder, check=True)


@pytest.mark.parametrize("tasks", [OLDER, NEWER])
def test_a_real_submission_lacks_only_its_metadata(flusight, tasks, tmp_path):
    hub = assemble(flusight, tasks, tmp_path)
    (problem,) = hub.validate(hub.output_folder / "UMass-flusion" / "2024-01-06-UMass-flusion.csv")
    assert "no metadata file" in problem


@pytest.mark.parametrize("tasks", [OLDER, NEWER])
def test_one_command_covers_the_tasks_of_a_real_submission(flusight, tasks, tmp_path):
    hub = assemble(flusight, tasks, tmp_path / "hub")
    options = "--hub", "hub", "--hub-model", "team-flat", "--model", "flat"
    epijax(tmp_path, "forecast", *options, "--target", HOSP, "--target", CHANGE)
    path = hub.output_folder / "team-flat" / "2024-01-06-team-flat.csv"
    assert hub.validate(path) == []
    ours, theirs = rows(path), rows(flusight / "examples" / "2024-01-06-UMass-flusion.csv")
    keys = [name for name in theirs if name != "value"]
    assert len(ours.merge(theirs, on=keys)) == (ours["output_type"] == "quantile").sum() == len(theirs)
    assert (ours["output_type"] == "sample").sum() == (tasks == NEWER) * 53 * 4 * 100
    assert (ours.query("target == @HOSP")["value"] % 1 == 0).all()
    epijax(tmp_path, "score", "hub/model-output", "--truth", flusight / "truth.parquet", "--target", HOSP)
    assert set(pd.read_csv(tmp_path / "epijax-out" / "scores.csv")["model"]) == {"team-flat", "UMass-flusion"}


def test_each_past_round_sees_the_release_that_teams_saw(flusight, tmp_path):
    hub, panel = assemble(flusight, OLDER, tmp_path), ej.read(flusight / "vintages.parquet")
    hub.write_target_data(panel, tmp_path / "target-data" / "time-series.parquet")
    states = hub.target_data().select([region for region in panel.regions if region != "US"])
    for day, released, last, _ in pd.read_csv(flusight / "rounds.csv").itertuples(index=False):
        late = {"as_of": released} if day == "2024-04-13" else {}
        entry = hub.prepare("a-b", states, reference_date=day, **late)
        assert (entry.panel.dates[-1], entry.panel.releases[-1]) == (
            pd.Timestamp(last),
            pd.Timestamp(released),
        )
        # The nation that was summed from the states is the one that the hub published.
        np.testing.assert_array_equal(entry.panel.counts().values, panel.as_of(released).counts().values)


def test_seir_forecasts_a_percentage_as_a_proportion(flusight, tmp_path):
    hub = assemble(flusight, NEWER, tmp_path / "hub")
    visits = pd.read_parquet(flusight / "auxiliary" / "ilinet.parquet").query("location in ['48', 'US']")
    visits[["date", "location", "ili_percent"]].to_csv(tmp_path / "ili.csv", index=False)
    options = "--hub", "hub", "--hub-model", "team-seir", "--since", "2023-03-01", "--target", SHARE
    epijax(tmp_path, "forecast", "ili.csv", *options)
    path = hub.output_folder / "team-seir" / "2023-10-07-team-seir.csv"
    assert hub.validate(path) == []
    medians = rows(path).query("horizon == -1 and output_type_id == '0.5'").set_index("location")["value"]
    latest = visits.sort_values("date").groupby("location")["ili_percent"].last() / 100
    assert (medians / latest).between(0.5, 2).all()
