import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy import nan
from numpy.testing import assert_array_equal

from epijax.data.errors import InputError
from epijax.data.panel import Panel
from epijax.data.series import Series


def daily(*rows, kind="new", **fields):
    regions = tuple(f"0{at + 1}" for at in range(len(rows)))
    dates = pd.date_range("2024-01-01", periods=len(rows[0]))
    return Panel(regions, dates, {"cases": Series(np.array(rows), kind)}, **fields)


@pytest.fixture
def panel():
    rows = [100, 200, 300, 400, 200, 250], [1, 2, nan, 6, 7, 9]
    return daily(*rows, kind="cumulative", population=[5000, nan], labels={"01": "Alabama"}, source="f.csv")


def test_cannot_be_changed(panel):
    for array in (panel.series["cases"].reports, panel.population, panel.counts().values):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(TypeError):
        panel.series["deaths"] = panel.series["cases"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"regions": ("a", "a")}, "'a' is given twice"),
        ({"regions": ("a",)}, "expected regions x dates"),
        ({"step_days": 7}, "end the next week"),
        ({"step_days": 3}, "expected 1, 7 or"),
        ({"population": [1, -5]}, "population of '02' is -5"),
        ({"population": [1]}, "one number for each region"),
        ({"series": {}}, "at least one"),
    ],
)
def test_is_validated(panel, change, message):
    with pytest.raises(InputError, match=message):
        replace(panel, **change)


def test_selects_by_code_or_label(panel):
    chosen = panel.select(["02", "alabama", "01"])
    assert chosen.regions == ("02", "01")
    assert_array_equal(chosen.population, [nan, 5000])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": "Alabma"}, "Did you mean 'Alabama'"),
        ({"since": "2025-01-01"}, "run from 2024-01-01 to 2024-01-06"),
        ({"until": "01/02/2024"}, "--until is '01/02/2024'"),
        ({"since": "2024-02-30"}, "--since is"),
    ],
)
def test_explains_a_wrong_selection(panel, options, message):
    with pytest.raises(InputError, match=message):
        panel.select(**options)


def test_a_later_correction_cannot_change_an_earlier_cut(panel):
    assert_array_equal(panel.counts().values[0], [50, 50, 50, 50, 0, 50])
    assert_array_equal(panel.as_of("2024-01-04").counts().values[0], [100] * 4)


def test_since_keeps_the_earlier_total(panel):
    cut = panel.select(since="2024-01-02").select(since="2024-01-03")
    assert_array_equal(cut.counts().values, panel.counts().values[:, 2:])


def test_a_count_that_straddles_since_is_missing(panel):
    assert_array_equal(panel.select(since="2024-01-04").counts().values[1], [nan, 1, 2])


def test_survives_saving_and_pickling(panel, tmp_path):
    panel = panel.select(since="2024-01-03")
    meta, arrays = panel.to_arrays()
    np.savez(tmp_path / "panel.npz", **arrays)
    with np.load(tmp_path / "panel.npz", allow_pickle=False) as saved:
        loaded = Panel.from_arrays(json.loads(json.dumps(meta)), saved)
    for copy in (loaded, pickle.loads(pickle.dumps(panel))):
        pd.testing.assert_frame_equal(copy.to_frame(), panel.to_frame())
        assert copy.to_arrays()[0] == meta
        assert_array_equal(copy.population, panel.population)


def test_repr(panel):
    assert (
        repr(panel) == "<Panel of 'Alabama', '02': 6 days from 2024-01-01 to 2024-01-06; cases (cumulative)>"
    )


@pytest.mark.parametrize(
    ("reports", "kind", "findings"),
    [
        ([1, 2, 4, 8, 16, 32, 64, 128], "new", []),
        ([0, 0, 0], "new", ["no cases at all"]),
        ([nan, nan], "new", ["no reports at all"]),
        ([4, nan, nan, 5, nan], "new", ["3 days missing: 2024-01-02 to 2024-01-03, 2024-01-05"]),
        ([50, 60, -78, 40], "new", ["1 downward correction: -78 on 2024-01-03"]),
        ([20, 25, 1400, 22], "new", ["1 likely backlog: 1,400 on 2024-01-03"]),
        ([30, 9, 9, 9, 9, 0, 0] * 4, "new", ["nothing reported on Saturdays, Sundays in the last 4 weeks"]),
        ([1, 0, 0, 0, 0, 0, 0] * 4, "new", []),
        ([9, 20, 0], "cumulative", ["the total is 0 from 2024-01-03 on, which is read as missing"]),
        ([3, -1], "current", ["1 impossible value read as missing: -1 on 2024-01-02"]),
        (
            [900, 910],
            "cumulative",
            ["the count on 2024-01-01 is unknown: its total of 900 includes earlier cases"],
        ),
    ],
)
def test_findings(reports, kind, findings):
    assert daily(reports, kind=kind).findings().to_numpy().tolist() == [["01", text] for text in findings]
