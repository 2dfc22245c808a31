"""The networks at their defaults against the baselines, on COVID-19 in US counties and in countries."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import epijax as ej

NETWORKS = ["lstm", "bilstm", "cnn-lstm", "cnn-bilstm", "tft", "ann-gwo"]
ORIGINS = pd.date_range("2020-09-01", "2021-08-01", freq="MS")
HORIZON = 14


def counties(data: Path) -> ej.Panel:
    panel = ej.read(data / "counties" / "county_panel.parquet", column="cases", counts="new")
    return largest(panel, panel.population, 300)


def countries(data: Path) -> ej.Panel:
    panel = ej.read(data / "jhu" / "time_series_covid19_confirmed_global.csv.gz")
    return largest(panel, np.nansum(panel.counts().values, axis=1), 50)


def largest(panel: ej.Panel, sizes: np.ndarray, count: int) -> ej.Panel:
    return panel.select([panel.regions[row] for row in np.argsort(-sizes)[:count]])


def coverage(forecast: ej.Forecast, panel: ej.Panel, share: float) -> float:
    """By the randomised PIT, in expectation: a count stands for all the probability that it spans."""
    dates = panel.dates.get_indexer(forecast.origins)[:, None] + np.arange(1, forecast.horizon + 1)
    counts = np.where(panel.counts().span == 1, panel.counts().values, np.nan)[:, dates].swapaxes(0, 1)
    scored = np.isfinite(counts + forecast.quantiles[..., 0])
    steps = [
        np.interp([count - 0.5, count + 0.5], quantiles, forecast.levels, 0, 1)
        for count, quantiles in zip(counts[scored], forecast.quantiles[scored], strict=True)
    ]
    low, high = np.transpose(steps) + np.array([[-1e-9], [1e-9]])
    inside = np.minimum(high, (1 + share) / 2) - np.maximum(low, (1 - share) / 2)
    return float(np.mean(inside.clip(0) / (high - low)))


def compare(panel: ej.Panel, models: list[str], origins: list[str], keep: Path | None) -> pd.DataFrame:
    rows = {}
    for name in ["flat", "seasonal", *models]:
        start = time.perf_counter()
        forecast = ej.backtest(name, panel, origins=origins, horizon=HORIZON, keep=keep)[name]
        seconds = (time.perf_counter() - start) / len(origins)
        scores = ej.score(forecast, panel).iloc[0][["tasks", "log_wis"]].to_dict()
        covered = {f"coverage_{share}": coverage(forecast, panel, share / 100) for share in (50, 90)}
        rows[name] = scores | covered | {"seconds_a_fit": seconds}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return table.assign(
        **{f"over_{name}": table["log_wis"] / rows[name]["log_wis"] for name in ("flat", "seasonal")}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds counties/county_panel.parquet and JHU's files in jhu/")
    parser.add_argument("--out", type=Path, default=Path("networks"))
    parser.add_argument("--model", action="append", help="by default, every network")
    parser.add_argument("--origin", action="append", help="by default, 2020-09-01 to 2021-08-01 by month")
    arguments = parser.parse_args()
    settings = arguments.model or NETWORKS, arguments.origin or list(ORIGINS), arguments.out / "origins"
    tables = {read.__name__: compare(read(arguments.data), *settings) for read in (counties, countries)}
    results = pd.concat(tables, names=["data"])
    results.to_csv(arguments.out / "results.csv")
    print(results.round(3).to_string())
