"""The baselines on real data. They need EPIJAX_DATA, a folder laid out as docs/accuracy.md says."""

import numpy as np
import pandas as pd
import pytest

import epijax as ej
from epijax.data.series import Series

pytestmark = pytest.mark.slow


# The hub's own baseline left out the weeks before 4 December 2021, which only the older season's file has.
@pytest.mark.parametrize("nowcast", [True, False])
@pytest.mark.parametrize(
    ("season", "since", "tasks", "hubs"),
    [("", None, 5720, 48.50), ("season-2022-23", "2021-12-04", 6448, 67.69)],
)
def test_flat_scores_as_the_hubs_baseline(data, season, since, tasks, hubs, nowcast):
    folder = data / "flusight" / season
    panel, truth = ej.read(folder / "vintages.parquet", since=since), ej.read(folder / "truth.parquet")
    past = ej.backtest(
        "flat", panel, origins=pd.read_csv(folder / "rounds.csv")["as_of"], horizon=4, nowcast=nowcast
    )
    forecast, states = past["flat"], [region for region in truth.regions if region not in ("US", "78")]
    rows = forecast.to_frame().merge(truth.select(states).to_frame().dropna(), on=["region", "date"])
    above = rows["value_x"] - rows["value_y"]
    found = 2 * (((above > 0) - rows["quantile"]) * above).mean()
    print(f"{season or '2023-24'}, nowcast={nowcast}: WIS {found:.2f}")
    assert len(rows) == 23 * tasks
    assert found == pytest.approx(hubs, rel=0.03)


def test_a_quadratic_through_indias_totals_has_the_known_error(data):
    file = data / "jhu" / "time_series_covid19_confirmed_global_2020-06-01.csv.gz"
    india = ej.read(file, region="India", until="2020-05-31")
    totals = india.series[india.series_name()].reports
    known = ej.Panel(india.regions, india.dates, {"totals": Series(totals, "current")}).as_of("2020-05-10")
    for name, error in (("polynomial", 0.021), ("flat", 0.634)):
        median = ej.fit(name, known).forecast(21).quantiles[0, 0, :, 11]
        found = np.sqrt(np.mean((np.log1p(median) - np.log1p(totals[0, -21:])) ** 2))
        assert found == pytest.approx(error, abs=0.0005)


@pytest.mark.parametrize("name", ["seasonal", "polynomial"])
def test_intervals_cover_the_countries_daily_cases(data, name):
    panel = ej.read(data / "jhu" / "time_series_covid19_confirmed_global.csv.gz")
    largest = np.argsort(-np.nansum(panel.counts().values, axis=1))[:50]
    panel, origins = (
        panel.select([panel.regions[row] for row in largest]),
        pd.date_range("2020-09", periods=12, freq="MS"),
    )
    quantiles = ej.backtest(name, panel, origins=origins, horizon=14)[name].quantiles
    later = (
        panel.counts().values[:, panel.dates.get_indexer(origins)[:, None] + np.arange(1, 15)].swapaxes(0, 1)
    )
    half, most = (np.mean((quantiles[..., i] <= later) & (later <= quantiles[..., -1 - i])) for i in (6, 2))
    print(f"{name}: 50% intervals cover {half:.0%}, 90% intervals {most:.0%}")
    assert (half, most) == pytest.approx((0.5, 0.9), abs=0.08)
