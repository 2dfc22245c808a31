"""From the epidemic to its reports: what is counted, then delay, fraction, weekday pattern and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Float

from epijax.data.counts import Kind
from epijax.data.errors import InputError
from epijax.data.panel import in_stratum
from epijax.dynamics.clock import Grid
from epijax.dynamics.curves import Quantity
from epijax.dynamics.network import Network
from epijax.dynamics.noise import Binomial, Gaussian, NegativeBinomial, Noise, Outlier, Poisson
from epijax.dynamics.solvers import Trajectory
from epijax.dynamics.values import Values


@dataclass(frozen=True)
class Delay:
    """A log-normal wait from an event to its report, in days, cut off after `longest`.

    Events before time 0 are taken to be none, or with `ongoing` to have run at the first day's pace.
    """

    mean: Quantity
    sd: Quantity
    longest: int = 28
    ongoing: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.longest, int) or not 1 <= self.longest <= 366:
            raise InputError(
                f"Delay has longest={self.longest!r}; give a whole number of days from 1 to 366."
            )
        if any(not isinstance(x, str) and not 0 < x < self.longest for x in (self.mean, self.sd)):
            raise InputError(f"{self} needs a mean and an sd above 0 and below `longest`.")

    def shares(self, values: Values) -> Float[Array, " lag"]:
        """The share reported 0, 1, ... days after the day of the event, which may fall at any hour."""
        mean = values[self.mean]
        sigma = jnp.sqrt(jnp.log1p((values[self.sd] / mean) ** 2))
        lag = np.arange(1.0, self.longest + 2)
        z = jnp.log(lag / mean) / sigma + sigma / 2
        # The second difference of the CDF's integral averages over the hour of the event.
        integral = jnp.pad(lag * ndtr(z) - mean * ndtr(z - sigma), (2, 0))
        shares = jnp.maximum(jnp.diff(integral, 2), 0.0)
        return shares / shares.sum()


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What all observations share.

    - `fraction`: the share that is reported; may be a curve.
    - `delay`: a `Delay`, or the shares reported after 0, 1, 2, ... days.
    - `weekday`: estimate a weight for each day of the week (daily data only).
    - `outliers`: the share of reports that are far off, such as backlogs.
    - `stratum`: the one that is counted, in a model with strata; by default all together.

    With `weekday` or `outliers`, zeros among plentiful counts are read as days without a report.
    """

    fraction: Quantity = 1.0
    delay: Delay | Sequence[float] | None = None
    noise: Noise = field(default_factory=Poisson)
    weekday: bool = False
    outliers: Quantity = 0.0
    stratum: str | None = None

    accumulates: ClassVar[bool]
    """Whether a report sums the days of its interval."""

    def __post_init__(self) -> None:
        if not isinstance(self.noise, Poisson | NegativeBinomial | Gaussian | Binomial):
            raise InputError(
                f"noise={self.noise!r} is not a noise. "
                "Use ej.Poisson(), ej.NegativeBinomial(dispersion) or ej.Gaussian(sd)."
            )
        if self.delay is not None and not isinstance(self.delay, Delay):
            shares = np.asarray(self.delay)
            if (
                shares.ndim != 1
                or shares.dtype.kind not in "fi"
                or (shares < 0).any()
                or abs(shares.sum() - 1) > 0.01
            ):
                raise InputError(
                    f"delay={self.delay!r} is not a delay. Give ej.Delay(mean, sd), or the shares reported "
                    "after 0, 1, 2, ... days, which sum to 1."
                )
            object.__setattr__(self, "delay", tuple((shares / shares.sum()).tolist()))

    @property
    def kind(self) -> Kind:
        return "new" if self.accumulates else "current"

    @property
    def robust(self) -> bool:
        return self.outliers != 0

    @property
    def constants(self) -> list[Quantity]:
        """The quantities that may not change in time."""
        delay = [self.delay.mean, self.delay.sd] if isinstance(self.delay, Delay) else []
        return [self.noise.parameter, self.outliers, *delay]

    def within(self, stratum: str) -> "Observation":
        return replace(self, stratum=stratum)

    def counted(self, trajectory: Trajectory, network: Network) -> Float[Array, "*stratum day"]:
        raise NotImplementedError

    def expected(
        self, trajectory: Trajectory, network: Network, values: Values, row: int | None
    ) -> Float[Array, " day"]:
        """The expected report on days 0, 1, ..., before any weekday pattern, in stratum `row` or in all."""
        daily = _of_stratum(self.counted(trajectory, network), row)
        if self.delay is not None:
            daily = jnp.vectorize(partial(self._delayed, values), signature="(d)->(d)")(daily)
        return _total(daily * _of_stratum(values.at(Grid(daily.shape[-1] - 1))[self.fraction], row))

    def _delayed(self, values: Values, daily: Float[Array, " day"]) -> Float[Array, " day"]:
        shares = self.delay.shares(values) if isinstance(self.delay, Delay) else jnp.asarray(self.delay)
        ongoing = isinstance(self.delay, Delay) and self.delay.ongoing
        before = jnp.full(len(shares), daily[1 if self.accumulates else 0] if ongoing else 0.0)
        first = before[:1] if self.accumulates else daily[:1]
        return jnp.convolve(jnp.concatenate([before[1:], first, daily[1:]]), shares, mode="valid")

    def sample(
        self, rng: np.random.Generator, mean: np.ndarray, spread: np.ndarray, outliers: np.ndarray
    ) -> np.ndarray:
        """Draw reports; `spread` is the noise's parameter."""
        counts = self.noise.sample(rng, mean, spread)
        if self.robust:
            wrong = rng.random(mean.shape) < outliers
            counts[wrong] = Outlier.sample(rng, mean[wrong])
        return counts


def _of_stratum(values: Any, row: int | None) -> Any:
    return values[row] if row is not None and jnp.ndim(values) == 2 else values


def _total(daily: Any) -> Any:
    return daily.sum(axis=0) if jnp.ndim(daily) == 2 else daily


@dataclass(frozen=True)
class Incidence(Observation):
    """The flow from `source` to `target`, summed over the interval that ends on the report's date.

    None is outside the population. In daily data, each report covers `every` days; by default 1, or 7 if
    the series is reported once a week.
    """

    source: str | None
    target: str | None
    every: int | None = field(default=None, kw_only=True)

    accumulates: ClassVar[bool] = True

    def counted(self, trajectory: Trajectory, network: Network) -> Float[Array, "*stratum day"]:
        pairs = zip(trajectory.moved, network.flows, strict=True)
        moved = [people for people, flow in pairs if flow.ends == (self.source, self.target)]
        return sum(moved[1:], moved[0])


@dataclass(frozen=True)
class Prevalence(Observation):
    """The number in `compartment`, or in several, on the report's date."""

    compartment: str | Sequence[str]

    accumulates: ClassVar[bool] = False

    @property
    def compartments(self) -> Sequence[str]:
        return [self.compartment] if isinstance(self.compartment, str) else self.compartment

    def counted(self, trajectory: Trajectory, network: Network) -> Float[Array, "*stratum day"]:
        levels = [network.levels(trajectory.state)[name] for name in self.compartments]
        return sum(levels[1:], levels[0])


@dataclass(frozen=True)
class Survey(Prevalence):
    """A serosurvey: positives among `tested` people drawn at random, for being in `compartment`.

    `tested` is a number, or the name of a covariate. `fraction` is the test's sensitivity.
    """

    tested: Quantity
    specificity: Quantity = 1.0

    def __post_init__(self) -> None:
        if self.weekday or self.robust:
            raise InputError("A Survey has binomial noise, with no weekday pattern or outliers.")
        object.__setattr__(self, "noise", Binomial(self.tested))
        super().__post_init__()

    def within(self, stratum: str) -> Observation:
        tested = in_stratum(self.tested, stratum) if isinstance(self.tested, str) else self.tested
        return replace(self, stratum=stratum, tested=tested)

    @property
    def constants(self) -> list[Quantity]:
        return [self.specificity, *super().constants[1:]]

    def expected(
        self, trajectory: Trajectory, network: Network, values: Values, row: int | None
    ) -> Float[Array, " day"]:
        truly = _total(_of_stratum(self.counted(trajectory, network), row))
        daily = values.at(Grid(len(truly) - 1))
        people = _total(_of_stratum(daily["population"], row))
        false = (1 - values[self.specificity]) * (people - truly)
        return daily[self.tested] * (super().expected(trajectory, network, values, row) + false) / people
