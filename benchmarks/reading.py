"""Reading 5 million rows in each layout, and `epijax check` on a small file. Each runs in a new process."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

ROWS = 5_000_000
# The process says its own peak, since the system's figure for a child starts from its parent's.
READ = (
    "import sys, epijax; epijax.read(sys.argv[1]); print(open('/proc/self/status').read().split('VmHWM:')[1])"
)


def _after(days: np.ndarray) -> np.ndarray:
    return np.datetime64("2020-01-04") + days.astype("timedelta64[D]")


def _names(codes: np.ndarray, form: str) -> pa.Array:
    return pa.array([form.format(code) for code in range(codes.max() + 1)]).take(codes)


def counts(rng: np.random.Generator) -> dict:
    """5,000 regions on 1,000 days."""
    region, day = np.divmod(np.arange(ROWS), 1000)
    return {
        "date": _after(day),
        "region": _names(region, "{:05}"),
        "cases": rng.negative_binomial(1, 0.005, ROWS),
    }


def vintages(rng: np.random.Generator) -> dict:
    """50 full snapshots of 500 regions and 200 weeks, with every cell revised each time."""
    release, region, week = np.unravel_index(np.arange(ROWS), (50, 500, 200))
    return {
        "as_of": _after(7 * (200 + release)),
        "date": _after(7 * week),
        "location": _names(region, "{:03}"),
        "value": rng.negative_binomial(1, 0.005, ROWS),
    }


def line_list(rng: np.random.Generator) -> dict:
    """Cases with an id and a report date, in 400 regions over 1,000 days."""
    onset = rng.integers(0, 1000, ROWS)
    return {
        "case_id": _names(np.arange(ROWS), "C{:07}"),
        "onset_date": _after(onset),
        "report_date": _after(onset + rng.geometric(0.2, ROWS)),
        "district": _names(rng.integers(0, 400, ROWS), "District {}"),
        "age": rng.integers(0, 100, ROWS),
        "sex": pa.array(["F", "M"]).take(rng.integers(0, 2, ROWS)),
    }


def _timed(*arguments: object) -> tuple[dict, str]:
    began, before = time.perf_counter(), os.times()
    done = subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return {"seconds": time.perf_counter() - began, "cpu_seconds": cpu}, done.stdout


def run(data: Path | None, scratch: Path) -> Iterator[dict]:
    for make in (counts, vintages, line_list):
        table = pa.table(make(np.random.default_rng(0)))
        for name, write in (("CSV", csv.write_csv), ("Parquet", parquet.write_table)):
            write(table, scratch / "large")
            times, peak = _timed("-c", READ, scratch / "large")
            yield {
                "case": f"ej.read, {ROWS:,} rows, {make.__name__.replace('_', ' ')}, {name}",
                **times,
                "target_seconds": 10,
                "peak_gigabytes": int(peak.split()[0]) * 1024 / 1e9,
                "target_gigabytes": 1.5,
            }
    csv.write_csv(
        pa.table({"date": _after(np.arange(120)), "new_cases": np.arange(120) % 7}), scratch / "small.csv"
    )
    yield {
        "case": "epijax check, 120 rows",
        **_timed("-m", "epijax", "check", scratch / "small.csv")[0],
        "target_seconds": 1,
    }
