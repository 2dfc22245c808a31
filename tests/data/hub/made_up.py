"""Small hubs laid out like real ones, and data and forecasts for them."""

import json

import numpy as np
import pandas as pd

import epijax as ej

HOSP, CHANGE, SHARE = "wk inc flu hosp", "wk flu hosp rate change", "wk inc flu prop ed visits"
CATEGORIES = ["large_decrease", "decrease", "stable", "increase", "large_increase"]
LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]
LOCATIONS = """abbreviation,location,location_name,population
US,US,US,3000000
AL,01,Alabama,2000000
AK,02,Alaska,1000000
"""


def weeks(first, count):
    return list(pd.date_range(first, periods=count, freq="7D").strftime("%Y-%m-%d"))


def optional(values):
    return {"required": None, "optional": list(values)}


def required(values, others=None):
    return {"required": list(values), "optional": others}


def task(name, units, outputs, kind="continuous", unit="week", **ids):
    usual = {
        "reference_date": optional(weeks("2023-12-02", 10)),
        "target": optional([name]),
        "horizon": optional([-1, 0, 1, 2, 3]),
        "location": optional(["US", "01", "02"]),
        "target_end_date": optional(weeks("2023-11-25", 14)),
    }
    about = {"target_id": name, "target_units": units, "target_keys": {"target": name}, "target_type": kind}
    return {
        "task_ids": {key: values for key, values in (usual | ids).items() if values},
        "output_type": outputs,
        "target_metadata": [about | {"is_step_ahead": True, "time_unit": unit}],
    }


def output(ids, is_required=False, **value):
    value = {"type": "double", "minimum": 0} | value
    return {"output_type_id": {"required": ids}, "is_required": is_required, "value": value}


def samples(is_required=False, compound=("reference_date", "location", "target"), **value):
    terms = {"type": "character", "max_length": 6, "min_samples_per_task": 100, "max_samples_per_task": 100}
    terms["compound_taskid_set"] = list(compound)
    value = {"type": "integer", "minimum": 0} | value
    return {"output_type_id_params": terms, "is_required": is_required, "value": value}


def flu_tasks():
    shares = {"quantile": output(LEVELS, maximum=1), "sample": samples(type="double", maximum=1)}
    return [
        task(CHANGE, "rate per 100,000 population", {"pmf": output(CATEGORIES, maximum=1)}, "ordinal"),
        task(HOSP, "count", {"quantile": output(LEVELS, True), "sample": samples()}),
        task(SHARE, "proportion", shares),
    ]


def one_round(tasks, column="reference_date", due=-3):
    window = {"relative_to": column, "start": -6, "end": due}
    return {
        "round_id_from_variable": True,
        "round_id": column,
        "model_tasks": tasks,
        "submissions_due": window,
    }


def make_hub(folder, tasks=None, rounds=None, **configs):
    """`configs` are more files of hub-config, such as `admin`."""
    for name in ("hub-config", "auxiliary-data", "target-data"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, content in {
        "tasks": {"rounds": rounds or [one_round(tasks or flu_tasks())]},
        **configs,
    }.items():
        (folder / "hub-config" / f"{name.replace('_', '-')}.json").write_text(json.dumps(content))
    (folder / "auxiliary-data" / "locations.csv").write_text(LOCATIONS)
    return ej.Hub(folder)


def admissions(last="2023-12-30", regions=("01", "02", "US")):
    """Thirty weeks; the third region is the sum of the first two."""
    counts = np.random.default_rng(0).poisson([[200], [50]], (2, 30))
    counts = np.vstack([counts, counts.sum(axis=0)])
    dates = pd.date_range(end=last, periods=30, freq="7D")
    parts = zip(regions, counts, strict=False)
    return pd.concat(pd.DataFrame({"date": dates, "location": name, "value": row}) for name, row in parts)


def vintages():
    """Released each Wednesday with the newest week a fifth short, but on Thursday 11 January."""
    final, parts = admissions("2024-01-20"), []
    for day in pd.to_datetime(["2023-12-20", "2023-12-27", "2024-01-03", "2024-01-11", "2024-01-24"]):
        known = final[final["date"] < day]
        short = known["value"].where(known["date"] < known["date"].max(), known["value"] * 4 // 5)
        parts.append(known.assign(value=short, as_of=day))
    return pd.concat(parts)


def paths(origin="2023-12-30", regions=("01", "02"), steps=4, draws=400, step_days=7):
    """Path `d` is 1000 x region + d + step / 10 - 0.1, so that each value says where it came from."""
    region, step, draw = np.ogrid[: len(regions), :steps, :draws]
    where = {"origin": pd.Timestamp(origin), "regions": regions, "step_days": step_days}
    return ej.Forecast.from_samples(1000 * region + draw + step / 10, model="mine", series="value", **where)


def submit(hub, *data, name="team-model", **options):
    entry = hub.prepare(name, *data, **options)
    fitted = ej.fit("flat", entry.panel)
    receipt = entry.write(fitted.forecast(entry.steps), fitted.status)
    assert hub.validate(receipt.path) == []
    return receipt


def rows(path):
    return pd.read_csv(path, dtype={"location": str, "output_type_id": str}, keep_default_na=False)
