"""`ej.score` on five million quantile rows, from each kind of source, with the defaults."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from scipy.special import ndtri

import epijax as ej
from epijax.data.forecast import LEVELS
from epijax.data.series import Series

MODELS, ORIGINS, REGIONS, HORIZON = 10, 30, 182, 4


def simulated() -> tuple[ej.Forecasts, ej.Panel]:
    """Forecasts whose values are all different, which is the slowest case for reading."""
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2023-10-07", periods=ORIGINS + HORIZON, freq="7D")
    regions = tuple(f"{code:05}" for code in range(REGIONS))
    counts = rng.poisson(rng.lognormal(4, 1, (REGIONS, 1)), (REGIONS, len(weeks)))
    ahead = np.stack([counts[:, at + 1 : at + 1 + HORIZON] for at in range(ORIGINS)])
    forecasts = []
    for name in ["flat", *(f"model-{number}" for number in range(1, MODELS))]:
        median = (ahead + 1) * rng.lognormal(0, 0.3, ahead.shape)
        quantiles = median[..., None] * np.exp(0.3 * ndtri(LEVELS))
        forecasts.append(ej.Forecast(name, weeks[:ORIGINS], regions, 7, LEVELS, quantiles))
    return ej.Forecasts(forecasts), ej.Panel(regions, weeks, {"value": Series(counts)}, 7)


def as_hub(frame: pd.DataFrame) -> pa.Table:
    return pa.table(
        {
            "model_id": frame["model"],
            "reference_date": (frame["origin"] + pd.Timedelta(weeks=1)).to_numpy("datetime64[D]"),
            "target": pa.repeat("wk inc flu hosp", len(frame)),
            "horizon": frame["horizon"] - 1,
            "target_end_date": frame["date"].to_numpy("datetime64[D]"),
            "location": frame["region"],
            "output_type": pa.repeat("quantile", len(frame)),
            "output_type_id": frame["quantile"],
            "value": frame["value"],
        }
    )


def run(data: Path | None, scratch: Path) -> Iterator[dict]:
    forecasts, truth = simulated()
    frame = forecasts.to_frame()
    hub = as_hub(frame)
    parquet.write_table(hub, scratch / "hub.parquet")
    csv.write_csv(hub, scratch / "hub.csv")
    del hub
    sources = {
        "Forecast objects": forecasts,
        "a DataFrame": frame,
        "a hub's Parquet": scratch / "hub.parquet",
        "a hub's CSV": scratch / "hub.csv",
    }
    score = ej.score  # so that importing it is not timed
    for case, source in sources.items():
        began, cpu = time.perf_counter(), time.process_time()
        table = score(source, truth)
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
        assert table["tasks"].sum() * len(LEVELS) == len(frame)
        yield {
            "case": f"score {len(frame):,} quantile rows from {case}",
            "seconds": seconds,
            "cpu_seconds": cpu,
            "target_seconds": 5,
        }
