"""A model's posterior density over one unconstrained vector."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpyro.distributions import biject_to
from scipy.linalg import helmert

from epijax.dynamics.clock import Grid
from epijax.dynamics.noise import Outlier, with_doubt
from epijax.dynamics.observation import Observation
from epijax.dynamics.priors import constrain
from epijax.dynamics.solvers import Solver
from epijax.dynamics.system import System
from epijax.dynamics.values import Point, Values
from epijax.inference.observed import Data, Reports
from epijax.inference.timeline import Timeline

WEEKDAY_SD = 0.4
"""The prior standard deviation of a weekday's log weight."""

SMALLEST_MEAN = 1e-8
"""Added to each expected count, so that a case where none is expected has a finite likelihood."""

type Vector = Float[Any, " size"]


class Fitting(NamedTuple):
    """How one series' reports look at given parameters."""

    mean: Float[Any, "... report"]
    variance: Float[Any, "... report"]
    log_likelihood: Float[Any, "... report"]
    trust: Float[Any, "... report"]
    """The chance that a report is no outlier, or 0 where there is none."""


class Evaluated(NamedTuple):
    potential: Float[Any, "..."]
    """Minus the log posterior, up to a constant; infinite where the model has no solution."""
    series: tuple[Fitting, ...]
    walk_scales: Float[Any, "... walk"]


class Density:
    """The vector holds, in order: the priors that set scales (of walks and of noise), the other priors,
    six numbers for each weekday pattern, and each walk's log knots less its log start.
    """

    def __init__(self, model: System, timeline: Timeline, solver: Solver) -> None:
        self.model, self.timeline, self.solver = model, timeline, solver
        self.walk_scales = [f"{name}_scale" for name in model.walks]
        noise = [q for o in model.observe.values() for q in (o.noise.parameter, o.outliers)]
        behind = model.priors_behind([*self.walk_scales, *noise])
        self.names = sorted(model.priors, key=lambda name: name not in behind)
        self.scales = len(behind)
        self.size = len(self.names)
        daily = timeline.step_days == 1
        # A series' strata share one weekday pattern.
        weekly = dict.fromkeys(
            model.whole_series(name) for name, o in model.observe.items() if o.weekday and daily
        )
        self.weekdays = {name: self._take(6) for name in weekly}
        self.knots = {name: self._take(walk.steps(timeline.days)) for name, walk in model.walks.items()}

    def _take(self, count: int) -> slice:
        self.size += count
        return slice(self.size - count, self.size)

    def scalars(self, vector: Vector) -> dict[str, Any]:
        """The priors' values, for as many as `vector` holds."""
        names = self.names[: len(vector)]
        return {name: biject_to(self.model.priors[name].support)(vector[i]) for i, name in enumerate(names)}

    def log_knots(self, vector: Vector, data: Data) -> dict[str, Array]:
        values, found = data.values(self.model, self.scalars(vector)), {}
        for name, where in self.knots.items():
            offsets = jnp.pad(vector[where], (1, 0))
            # Knots that only pad a region to the common length must not drive its solve to overflow.
            walk = self.model.walks[name]
            needed = walk.every * (np.arange(len(offsets)) - 1 - walk.lookahead) < data.origin
            found[name] = jnp.log(values[f"{name}_start"]) + needed * offsets
        return found

    def point(self, vector: Vector, data: Data) -> Point:
        """The parameters by name. A weekday pattern is seven weights from Monday on, whose mean is 1."""
        weights = {
            f"{name}_weekday": 7 * jax.nn.softmax(vector[at] @ helmert(7))
            for name, at in self.weekdays.items()
        }
        return self.scalars(vector) | weights | self.log_knots(vector, data)

    def log_prior(self, vector: Vector, values: Values) -> Any:
        total = sum(constrain(self.model.priors[name], vector[i])[1] for i, name in enumerate(self.names))
        for where in self.weekdays.values():
            total -= 0.5 * jnp.sum(vector[where] ** 2) / WEEKDAY_SD**2
        for where, scale in zip(self.knots.values(), self.walk_scales, strict=True):
            steps = jnp.diff(vector[where], prepend=0.0)
            total -= 0.5 * jnp.sum(steps**2) / values[scale] ** 2 + len(steps) * jnp.log(values[scale])
        return total

    def fitting(self, point: Point, data: Data) -> tuple[Fitting, ...]:
        values = data.values(self.model, point)
        trajectory = self.model.trajectory(values, self.timeline.days, self.solver)
        expected, daily, found = (
            self.model.expected(trajectory, values),
            values.at(Grid(self.timeline.days)),
            [],
        )
        for (name, observation), reports in zip(self.model.observe.items(), data.reports, strict=True):
            mean = self.timeline.by_report(expected[name], observation.accumulates, data.edges)
            if (whole := self.model.whole_series(name)) in self.weekdays:
                mean *= reports.weekday @ point[f"{whole}_weekday"]
            mean = jax.ops.segment_sum(mean, reports.reported_on, len(mean))
            mean = jnp.maximum(mean, 0.0) + SMALLEST_MEAN
            spread = self.timeline.by_report(daily[observation.noise.parameter], False, data.edges)
            found.append(_fitting(observation, reports, mean, spread, values[observation.outliers]))
        return tuple(found)

    def evaluate(self, vector: Vector, data: Data) -> Evaluated:
        point = self.point(vector, data)
        values, series = data.values(self.model, point), self.fitting(point, data)
        energy = -self.log_prior(vector, values) - sum(each.log_likelihood.sum() for each in series)
        walk_scales = jnp.array([values[scale] for scale in self.walk_scales])
        return Evaluated(jnp.where(jnp.isnan(energy), jnp.inf, energy), series, walk_scales)

    def precisions(self, values: Values, typical: Float[Any, " series"]) -> Float[Array, " walk+series"]:
        """How firmly each walk ties its knots together, and each series' `typical` count ties the fit."""
        walks = [values[scale] ** -2 for scale in self.walk_scales]
        noises = [o.noise for o in self.model.observe.values()]
        return jnp.array(
            walks + [1 / n.variance(typical[i], values[n.parameter]) for i, n in enumerate(noises)]
        )


def _fitting(observation: Observation, reports: Reports, mean: Any, spread: Any, outliers: Any) -> Fitting:
    noise, terms = observation.noise, reports.terms
    if reports.doubt is not None:
        noise, spread = with_doubt(noise, mean, spread, reports.doubt)

    def chance(log_prob: Callable[[Any], Array]) -> Array:
        return log_prob(reports.counts) if terms is None else terms.log_chance(log_prob(terms.counts.T).T)

    log_likelihood = chance(lambda count: noise.log_prob(count, mean, spread))
    trust = jnp.ones_like(mean)
    if observation.robust:
        usual = log_likelihood + jnp.log1p(-outliers)
        wild = jnp.log(outliers + 1e-300) + chance(lambda count: Outlier.log_prob(count, mean))
        log_likelihood = jnp.logaddexp(usual, wild)
        trust = jnp.exp(usual - log_likelihood)
    variance = noise.variance(mean, spread)
    if terms is not None:
        # The number that stands in for a suppressed count is itself off.
        width = jnp.where(terms.open, 0.0, terms.high - terms.low)
        variance += width**2 / 12 + (jnp.clip(mean, terms.low, terms.high) - reports.counts) ** 2
    return Fitting(mean, variance, jnp.where(reports.used, log_likelihood, 0.0), reports.used * trust)
