"""Full-size checks of covariates. They need EPIJAX_DATA, a folder laid out as docs/accuracy.md says."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import epijax as ej

pytestmark = pytest.mark.slow


def test_counties_with_a_table_of_static_facts(data):
    paths = [data / "counties" / name for name in ("county_panel.parquet", "county_static.csv")]
    static = ["age_dist", "svi_overall", "state"]
    panel = ej.read(paths, column="cases", counts="new", covariates="mobility_m50_index", static=static)
    rows = pd.read_parquet(paths[0], columns=["fips", "age_dist", "mobility_m50_index"])
    facts = pd.read_csv(paths[1], dtype={"fips": str}).set_index("fips").loc[list(panel.regions)]
    assert_array_equal(panel.covariates["mobility_m50_index"].ravel(), rows.mobility_m50_index)
    assert_array_equal(panel.static["age_dist"], rows.groupby("fips").age_dist.first())
    assert_array_equal(panel.static["svi_overall"], facts.svi_overall)
    assert [panel.categories["state"][int(code)] for code in panel.static["state"]] == list(facts.state)
