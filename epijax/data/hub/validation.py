"""Check a table of model output against a round's tasks, as the hub will on a pull request."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from epijax.data.hub.samples import sample_problems
from epijax.data.hub.storage import numbers
from epijax.data.hub.tasks import (
    HORIZON,
    LOCATION,
    NA,
    OUTPUT_COLUMNS,
    OUTPUT_ID,
    OUTPUT_TYPE,
    VALUE,
    ModelTask,
    Output,
    Round,
    spelt,
)
from epijax.data.hub.wording import described, in_rows
from epijax.data.names import listed

_SUM_TOLERANCE = 1.5e-8  # that of R's all.equal, which hubs use
_PROBABILITIES = ("pmf", "cdf")


def problems(
    table: pd.DataFrame, round: Round, types: Mapping[str, str], population: Mapping[str, float]
) -> list[str]:
    """A sentence for each kind of fault in a table of text. Rows are counted from 1, under the header."""
    if found := list(column_problems(table, round)):
        return found
    if table.empty:
        return ["There are no rows."]
    table = respelt(table, round, types).reset_index(drop=True)
    keys = [name for name in table if name != VALUE]
    if (unusable := ~np.isfinite(values := numbers(table[VALUE]))).any():
        found.append(f"The value {table[VALUE][unusable].iloc[0]!r} is no finite number{in_rows(unusable)}.")
    if (repeated := table.duplicated(keys)).any():
        found.append(
            f"There is more than one value for {described(table[keys][repeated])}{in_rows(repeated)}."
        )
    table = table.assign(**{VALUE: values})

    owner = np.full(len(table), -1)
    for at, task in reversed(list(enumerate(round.tasks))):
        owner[_within(table, task, round)] = at
    found += _strays(table[owner < 0], round)
    for at, task in enumerate(round.tasks):
        own = table[owner == at]
        found += _missing(own, task, round)
        found += _misdated(own, task)
        found += _overpopulated(own, task, population)
        for name, rows in own.groupby(OUTPUT_TYPE):
            found += _value_problems(rows, task.outputs[str(name)])
            found += sample_problems(rows, task) if name == "sample" else []
    sampled = (table[OUTPUT_TYPE] == "sample") & (owner >= 0)
    shared = pd.Series(owner)[sampled].groupby(table[OUTPUT_ID]).nunique() > 1
    if shared.any() and any(output.sampling for task in round.tasks for output in task.outputs.values()):
        found.append(f"The sample id {shared.idxmax()!r} is used in two model tasks; give each its own ids.")
    return found


def column_problems(table: pd.DataFrame, round: Round) -> Iterator[str]:
    wanted = [*round.task_ids, *OUTPUT_COLUMNS]
    if absent := [name for name in wanted if name not in table]:
        yield f"These columns are missing: {listed(absent)}."
    if extra := [name for name in table if name not in wanted]:
        yield f"These columns are not allowed: {listed(extra)}."
    if table.columns.has_duplicates:
        yield f"These columns come twice: {listed(table.columns[table.columns.duplicated()])}."


def respelt(table: pd.DataFrame, round: Round, types: Mapping[str, str]) -> pd.DataFrame:
    """With numbers spelt as in tasks.json, and "NA" as missing unless it is a value, as for Namibia."""
    table = table.copy()
    for name in (*round.task_ids, OUTPUT_ID):
        column = table[name]
        if name == OUTPUT_ID or types.get(name) in ("integer", "double"):
            texts = pd.Series(column.unique())
            parsed = numbers(texts).set_axis(texts).dropna().map(spelt)
            labels = table[OUTPUT_TYPE].isin(["sample", "pmf"]) & (types.get(name) == "character")
            column = column.where(labels | ~column.isin(parsed.index), column.map(parsed.to_dict()))
        if not any("NA" in task.choices(name).allowed for task in round.tasks):
            column = column.mask(column == "NA", NA)
        table[name] = column.astype(str)
    return table


def _allowed(task: ModelTask, column: str, round: Round) -> tuple[str, ...]:
    return (round.id,) if column == round.id_column else task.choices(column).allowed


def _within(table: pd.DataFrame, task: ModelTask, round: Round) -> pd.Series:
    fits = _has_output(table, task)
    for name in round.task_ids:
        fits &= table[name].isin(_allowed(task, name, round))
    return fits


def _has_output(table: pd.DataFrame, task: ModelTask) -> pd.Series:
    fits = pd.Series(False, table.index)
    for name, output in task.outputs.items():
        ids = table[OUTPUT_ID] != NA if output.sampling else table[OUTPUT_ID].isin(output.ids.allowed)
        fits |= (table[OUTPUT_TYPE] == name) & ids
    return fits


def _strays(rows: pd.DataFrame, round: Round) -> Iterator[str]:
    """Why rows belong to no model task: a value that none takes, or values that do not go together."""
    explained = pd.Series(False, rows.index)
    allowed = {
        name: [v for task in round.tasks for v in _allowed(task, name, round)] for name in round.task_ids
    }
    for name, values in (allowed | {OUTPUT_TYPE: [v for task in round.tasks for v in task.outputs]}).items():
        if (wrong := ~rows[name].isin(values)).any():
            found, expected = listed(rows[name][wrong].unique(), 4), listed(dict.fromkeys(values), 6)
            yield f"The column {name} holds {found}{in_rows(wrong)}; the hub takes {expected}."
            explained |= wrong
    unknown = ~explained & ~np.any([_has_output(rows, task) for task in round.tasks], axis=0)
    for kind, part in rows[unknown].groupby(OUTPUT_TYPE):
        place = in_rows(unknown[part.index])
        yield f"The hub takes no {kind} with the {OUTPUT_ID} {listed(part[OUTPUT_ID].unique(), 4)}{place}."
    if (rest := ~explained & ~unknown).any():
        yield f"No task of the hub has {described(rows[rest].drop(columns=VALUE))} together{in_rows(rest)}."


def _missing(rows: pd.DataFrame, task: ModelTask, round: Round) -> Iterator[str]:
    """Whatever is given for one value of a task id must also be given for each of its required values."""
    free = [name for name in round.task_ids if name not in (*task.derived, round.id_column)]
    required = {name: task.choices(name).required for name in free if task.choices(name).required}
    # A constant column keeps the joins below defined for a task that has no free ids.
    rows = rows.assign(_=NA)
    grid, keys = rows[[*free, "_"]].drop_duplicates(), [*free, "_"]
    if all(name in required or task.choices(name).allowed == (NA,) for name in free):
        corner = {name: task.choices(name).allowed[:1] for name in keys}
        grid = pd.concat([grid, pd.DataFrame(corner)])
    for name, values in required.items():
        others = grid.drop(columns=name).drop_duplicates()
        grid = pd.concat([grid, others.merge(pd.DataFrame({name: values}), how="cross")]).drop_duplicates()
    for name, output in task.outputs.items():
        given = rows[rows[OUTPUT_TYPE] == name]
        wanted = grid if output.required else given[keys].drop_duplicates()
        if output.ids.required:
            wanted = wanted.merge(pd.DataFrame({OUTPUT_ID: output.ids.required}), how="cross")
        absent = wanted[~pd.MultiIndex.from_frame(wanted).isin(pd.MultiIndex.from_frame(given[list(wanted)]))]
        if len(absent):
            more = f", and {len(absent) - 1:,} more" if len(absent) > 1 else ""
            yield f"A required {name} is missing: {described(absent.drop(columns='_'))}{more}."


def _misdated(rows: pd.DataFrame, task: ModelTask) -> Iterator[str]:
    if not (task.date_column and task.reference_column and task.horizons):
        return
    for target in (each for each in task.targets if each.step_days):
        for reference, part in rows[target.rows_of(rows)].groupby(task.reference_column):
            day = pd.to_datetime(str(reference), format="%Y-%m-%d", errors="coerce")
            dates = pd.notna(day) and target.step_days and task.target_dates(day, target.step_days)
            expected = part[HORIZON].map({str(key): spelt(date) for key, date in (dates or {}).items()})
            if (wrong := expected.notna() & (part[task.date_column] != expected)).any():
                first = part[wrong].iloc[0]
                yield (
                    f"The {task.date_column} is {first[task.date_column]} where horizon {first[HORIZON]} "
                    f"from {reference} is {expected[wrong].iloc[0]}{in_rows(wrong)}."
                )


def _overpopulated(rows: pd.DataFrame, task: ModelTask, population: Mapping[str, float]) -> Iterator[str]:
    for target in (each for each in task.targets if each.is_count and LOCATION in rows):
        counts = rows[target.rows_of(rows) & ~rows[OUTPUT_TYPE].isin(_PROBABILITIES)]
        if (wrong := counts[VALUE] >= counts[LOCATION].map(population).astype(float)).any():
            value, place = counts[wrong].iloc[0][[VALUE, LOCATION]]
            people = f"{population[place]:,.0f}"
            yield f"The count {value:,.0f} is not below the population of {place}, {people}{in_rows(wrong)}."


def _value_problems(rows: pd.DataFrame, output: Output) -> Iterator[str]:
    values, name = rows[VALUE], output.name
    low, high = output.minimum, output.maximum
    if name in _PROBABILITIES:
        low, high = max(low, 0), min(high, 1)
    for wrong, fault in (
        (values < low, f"is below the minimum, {low:g}"),
        (values > high, f"is above the maximum, {high:g}"),
        (output.integer & (values % 1 > 0), "must be a whole number"),
    ):
        if wrong.any():
            yield f"The {name} value {spelt(float(values[wrong].iloc[0]))} {fault}{in_rows(wrong)}."
    tasks = rows.drop(columns=list(OUTPUT_COLUMNS))
    task_of = tasks.groupby(list(tasks), sort=False).ngroup()
    if name == "pmf":
        sums = values.groupby(task_of).transform("sum")
        if (wrong := abs(sums - 1) > _SUM_TOLERANCE).any():
            total = sums[wrong].iloc[0]
            yield f"The pmf values for {described(tasks[wrong])} sum to {total:.9g}, not 1{in_rows(wrong)}."
    if name in ("quantile", "cdf"):
        rank = numbers(rows[OUTPUT_ID])
        if rank.isna().any():
            rank = rows[OUTPUT_ID].map(output.ids.allowed.index)
        order = rank.sort_values(kind="stable").index
        if (wrong := (values[order].groupby(task_of).diff() < 0).sort_index()).any():
            yield f"The {name} values for {described(tasks[wrong])} fall as the level rises{in_rows(wrong)}."
