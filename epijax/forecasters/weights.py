"""An ensemble's weights: given, or learnt from how its members did at earlier origins."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from epijax.data.by_step import by_step
from epijax.data.errors import InputError
from epijax.data.late import nowcast
from epijax.data.names import listed
from epijax.data.panel import Panel
from epijax.data.steps import steps_between
from epijax.evaluation.rules import wis
from epijax.forecasters.combining import Members

type Given = Mapping[str, float] | Sequence[float]
type Weights = Float[np.ndarray, " member"]

LEARNT_FROM = 10
"""How many of the latest origins count."""

_SHRINKAGE = 1.0
_LEAST = 1e-6  # so that a member still serves a region that all the others lack


def given_weights(weights: Given | None, names: Sequence[str]) -> Weights:
    """One for each member, adding up to 1. Equal ones for None."""
    values: Any = [1.0] * len(names) if weights is None else weights
    if isinstance(values, Mapping | pd.Series):
        values = [values[name] for name in names] if set(values.keys()) == set(names) else []
    values = list(values) if np.iterable(values) else []
    numbers = all(isinstance(each, Real) and 0 <= float(each) < math.inf for each in values)
    if not (len(values) == len(names) and numbers and any(values)):
        raise InputError(
            f"The weights are {weights!r:.200}; give a number of 0 or more for each of {listed(names)}, "
            "and not all 0."
        )
    return np.array(values, float) / sum(values)


def known_at(panel: Panel, origin: pd.Timestamp) -> Panel | None:
    """The least that a forecast from `origin` had: with vintages, the first release to end on that date."""
    days = panel.releases[max(panel.releases.searchsorted(origin) - 1, 0) :]
    known = None
    for day in days if len(days) else [origin]:
        with suppress(InputError):  # The data had not begun.
            last = (then := panel.as_of(day)).dates[-1]
            known = then if last <= origin else known
            if last >= origin:
                break
    return known


def learn(members: Members, known: Panel | None, origins: int = LEARNT_FROM) -> Weights:
    """The weights whose quantile mean would have had the least WIS on the outcomes in `known`.

    Each region's WIS is divided by what equal weights got there, so that small regions count as much as
    large ones. The squared distance from equal weights is added, divided by the number of origins.
    """
    equal = given_weights(None, members.names)
    if known is None or not len(past := members.origins[members.origins < known.dates[-1]][-origins:]):
        return equal
    quantiles, observed = (
        np.stack([members.quantiles(day) for day in past], 1),
        _outcomes(members, known, past),
    )
    usable = np.isfinite(observed) & (np.isfinite(quantiles[..., 0]).sum(axis=0) > 1)
    origin, region, _ = np.nonzero(usable)
    quantiles, observed = quantiles[:, usable], observed[usable]
    present = np.isfinite(quantiles[..., 0])
    quantiles[~present] = 0

    def mixed(weights: Weights) -> np.ndarray:
        return np.tensordot(weights, quantiles, 1) / (weights @ present)[:, None]

    # A region in which the members had next to no error says nothing about them.
    totals = np.bincount(region, wis(mixed(equal), members.levels, observed))
    telling = totals > 1e-9 * np.bincount(region, abs(observed))
    if not telling.any():
        return equal
    scale = (telling / np.where(telling, totals, 1))[region] / telling.sum()
    pull = _SHRINKAGE / len(np.unique(origin))

    def loss(weights: Weights) -> tuple[float, np.ndarray]:
        mix = mixed(weights)
        slope = 2 / len(members.levels) * ((mix > observed[:, None]) - members.levels)
        slope *= (scale / (weights @ present))[:, None]
        gradient = np.tensordot(quantiles, slope, 2) - present @ (slope * mix).sum(axis=1)
        value = scale @ wis(mix, members.levels, observed) + pull * np.sum((weights - equal) ** 2)
        return value, gradient + 2 * pull * (weights - equal)

    from scipy.optimize import LinearConstraint, minimize

    whole, bounds = LinearConstraint(np.ones(len(equal)), 1, 1), [(_LEAST, 1)] * len(equal)
    found = minimize(loss, equal, jac=True, method="SLSQP", bounds=bounds, constraints=whole).x
    return found / found.sum()


def _outcomes(
    members: Members, known: Panel, origins: pd.DatetimeIndex
) -> Float[np.ndarray, "origin region horizon"]:
    """After a nowcast, or reports that are still incomplete would favour whichever member is lowest."""
    known, series = nowcast(known), series_in(known, members)
    values = np.full((len(members.regions), len(known.dates) + 1), np.nan)
    for place, row in enumerate(pd.Index(known.regions).get_indexer(members.regions)):
        if row >= 0:
            values[place, :-1] = by_step(known, series, row).values
    steps = steps_between(known.dates[0], origins, known.step_days)[:, None] + 1 + np.arange(members.horizon)
    return values[:, np.where((steps >= 0) & (steps < len(known.dates)), steps, -1)].swapaxes(0, 1)


def series_in(panel: Panel, members: Members) -> str:
    """The series that holds the members' outcomes. Refuses a panel that cannot hold them."""
    if panel.step_days != members.step_days or not set(panel.regions) & set(members.regions):
        raise InputError(
            f"The forecasts are for {listed(members.regions, 3)}, every {members.step_days} days, and the "
            f"data are {panel!r}. Give the data that were forecast."
        )
    return panel.series_name(None if len(panel.totals) == 1 else members.series)
