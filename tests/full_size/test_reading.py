"""Full-size checks of reading. They need EPIJAX_DATA, a folder laid out as docs/accuracy.md says."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import epijax as ej

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("season", [".", "season-2022-23"])
def test_each_round_sees_its_own_snapshot(flusight, season):
    panel = ej.read(flusight / season / "vintages.parquet")
    rows = pd.read_parquet(flusight / season / "vintages.parquet").astype({"as_of": str, "date": str})
    for each in pd.read_csv(flusight / season / "rounds.csv").itertuples():
        known, snapshot = panel.as_of(each.as_of), rows[rows.as_of == each.as_of]
        assert str(known.dates[-1].date()) == each.last_date
        places = (
            pd.Index(known.regions).get_indexer(snapshot.location),
            known.dates.get_indexer(snapshot.date),
        )
        assert_array_equal(known.series["value"].reports[places], snapshot.value)


def test_the_hubs_older_target_file(flusight):
    path = flusight / "examples" / "target-hospital-admissions.csv"
    panel = ej.read(path)
    assert (len(panel.regions), panel.label("01"), "US" in panel.regions) == (53, "Alabama", True)
    assert panel.to_frame().value.sum() == pd.read_csv(path).value.sum()
