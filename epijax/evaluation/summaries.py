"""From a score for each task to a row for each model and group."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd

from epijax.data.forecast_rows import numbered
from epijax.evaluation.comparison import pairwise_skill, ratios

COMPARED = ("wis", "log_wis", "crps", "mae")
_PARTS = [
    scale + part for scale in ("", "log_") for part in ("dispersion", "overprediction", "underprediction")
]
_COVERAGE = ["coverage_50", "coverage_95", "coverage_80", "coverage_90"]
_MEANS = ["wis", "log_wis", *_COVERAGE, *_PARTS, "crps", "log_crps", "bias", "mae"]
COLUMNS = [
    *("tasks", "wis", "relative_wis", "log_wis", "relative_log_wis", "coverage_50", "coverage_95"),
    *_PARTS,
    *("crps", "relative_crps", "log_crps", "bias"),
    *("mae", "relative_mae", "rmse", "rmsle", "mape", "smape", "nnse", "pearson_r"),
    *("pairwise_wis", "pairwise_log_wis"),
    *(f"relative_{name}_{end}" for name in COMPARED for end in ("low", "high")),
    *_COVERAGE[2:],
    *(
        "origins",
        "shared_tasks",
        "shared_origins",
        "origins_ahead",
        "crps_tasks",
        "suppressed",
        "unobserved",
        "incomplete",
    ),
]
COUNTS = ["tasks", *COLUMNS[COLUMNS.index("origins") :]]


def summarise(tasks: pd.DataFrame, groups: Sequence[str], baseline: str | None, seed: int) -> pd.DataFrame:
    """`model`, the `groups`, and then `COLUMNS`. A task that was not scored has NaN for its scores."""
    cell, example = numbered(tasks, ["model", *groups])
    task, _ = numbered(tasks, ["origin", "region", "horizon"])
    by_cell = tasks.groupby(cell)
    table = pd.concat(
        [
            tasks[["model", *groups]].iloc[example].reset_index(drop=True),
            by_cell[_MEANS].mean(),
            _counts(tasks, cell),
            _of_median(tasks, cell),
            _against(baseline, tasks, cell, task, seed),
        ],
        axis=1,
    )
    group = numbered(table, groups)[0] if groups else np.zeros(len(table), int)
    for name in ("wis", "log_wis"):
        skill = pairwise_skill(cell, task, tasks[name].to_numpy(), len(table))
        if baseline is not None:
            scale, own = np.full(group.max() + 1, np.nan), (table["model"] == baseline).to_numpy()
            scale[group[own]] = skill[own]
            skill = skill / scale[group]
        table[f"pairwise_{name}"] = skill
    return table[["model", *groups, *COLUMNS]]


def overlap_of(tasks: pd.DataFrame) -> int:
    """How many successive origins forecast the same date, among one model's tasks."""
    origins = np.unique(tasks["origin"])
    if len(origins) < 2:
        return 1
    reach = (tasks["date"] - tasks["origin"]).max() / pd.Series(np.diff(origins)).median()
    # Months differ in length.
    return max(ceil(reach - 0.15), 1)


def _counts(tasks: pd.DataFrame, cell: np.ndarray) -> pd.DataFrame:
    scored, observed = tasks["wis"].notna(), tasks["observed"].notna()
    flags = {
        "tasks": scored,
        "crps_tasks": tasks["crps"].notna(),
        "suppressed": scored & tasks["suppressed"],
        "unobserved": ~observed,
        "incomplete": observed & ~scored,
    }
    counts = pd.DataFrame(flags).groupby(cell).sum()
    return counts.assign(origins=tasks["origin"].where(scored).groupby(cell).nunique())


def _of_median(tasks: pd.DataFrame, cell: np.ndarray) -> pd.DataFrame:
    median = tasks["median"]
    observed = tasks["observed"].where(median.notna())
    error, size = (median - observed).abs(), median.abs() + observed
    # Less the first as well as the mean, so that a constant has a variance of exactly 0.
    x, y = (each - each.groupby(cell).transform("first") for each in (median, observed))
    x, y = (each - each.groupby(cell).transform("mean") for each in (x, y))
    terms = {
        "square": error**2,
        "log_square": tasks["log_error"] ** 2,
        "mape": 100 * error / observed.where(observed > 0),
        "smape": 200 * error / size.mask(size == 0, 1),
        "xx": x * x,
        "xy": x * y,
        "yy": y * y,
    }
    mean = pd.DataFrame(terms).groupby(cell).mean()
    variance = mean["yy"].where(mean["yy"] > 0)
    return mean[["mape", "smape"]].assign(
        rmse=mean["square"] ** 0.5,
        rmsle=mean["log_square"] ** 0.5,
        nnse=1 / (1 + mean["square"] / variance),
        pearson_r=(mean["xy"] / (mean["xx"] * variance) ** 0.5).clip(-1, 1),
    )


def _against(
    baseline: str | None, tasks: pd.DataFrame, cell: np.ndarray, task: np.ndarray, seed: int
) -> pd.DataFrame:
    own = ((tasks["model"] == baseline) & tasks["wis"].notna()).to_numpy()
    origin, cells, overlap = tasks["origin"].to_numpy(), cell.max() + 1, overlap_of(tasks[own])
    columns: dict[str, np.ndarray] = {}
    for name in COMPARED:
        score, theirs = tasks[name].to_numpy(), np.full(task.max() + 1, np.nan)
        theirs[task[own]] = score[own]
        found = ratios(cell, origin, score, theirs[task], cells=cells, overlap=overlap, seed=seed)
        prefix = f"relative_{name}"
        columns |= {prefix: found.ratio, f"{prefix}_low": found.low, f"{prefix}_high": found.high}
        if name == "wis":
            columns |= {"shared_tasks": found.tasks, "shared_origins": found.origins}
            columns["origins_ahead"] = found.origins_ahead
    return pd.DataFrame(columns)
