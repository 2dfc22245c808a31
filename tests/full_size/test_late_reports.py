"""The correction for late reports, on FluSight's vintages."""

import numpy as np
import pandas as pd
import pytest

import epijax as ej

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("season", ["", "season-2022-23"])
def test_the_nowcast_does_no_harm_where_reports_are_nearly_complete(data, season):
    folder, found = data / "flusight" / season, []
    states = [region for region in ej.read(folder / "truth.parquet").regions if region not in ("US", "78")]
    panel, truth = (ej.read(folder / f"{name}.parquet", region=states) for name in ("vintages", "truth"))
    for day in pd.read_csv(folder / "rounds.csv")["as_of"]:
        known = panel.as_of(day)
        (series,) = ej.nowcast(known).series.values()
        final = truth.counts().values[:, truth.dates.get_loc(known.dates[-1])]
        doubt = 0 * final if series.doubt is None else series.doubt[:, -1]
        found.append([final, known.counts().values[:, -1], series.reports[:, -1], doubt])
    final, first, corrected, doubt = np.hstack(found)
    before, after = (np.nansum(abs(each - final)) / np.nansum(final) for each in (first, corrected))
    covered = np.mean(abs(np.log1p(corrected) - np.log1p(final)) <= 1.645 * doubt)
    print(
        f"{season or '2023-24'}: error {before:.1%} as reported, {after:.1%} corrected; {covered:.0%} covered"
    )
    assert after < 1.15 * before
    assert covered > 0.75
