"""How reports scatter around their expected value.

Each family has one `parameter` at most. Likelihoods are JAX; draws are NumPy, which needs no compiling.
"""

from dataclasses import dataclass
from math import log, pi
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from epijax.dynamics.curves import Quantity

_LARGEST_MEAN = 1e17  # NumPy's Poisson sampler stops near 9e18.


def log_gamma(x: Any) -> Array:
    """log Gamma(x) for x > 0, to 1e-9: Stirling's series at x + 4, stepped back down.

    Its gradient takes a third of the time of `gammaln`'s, which also serves negative x.
    """
    shifted = x + 4
    inverse = 1 / shifted
    square = inverse * inverse
    series = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
    steps = jnp.log(x * (x + 1) * (x + 2) * (x + 3))
    return (shifted - 0.5) * jnp.log(shifted) - shifted + log(2 * pi) / 2 + series - steps


@dataclass(frozen=True)
class Poisson:
    """Variance equal to the mean."""

    @property
    def parameter(self) -> Quantity:
        return 0.0

    def log_prob(self, count: Any, mean: Any, _: ArrayLike) -> Array:
        return count * jnp.log(mean) - mean - log_gamma(count + 1)

    def variance(self, mean: Any, _: Any) -> Any:
        return mean

    def sample(self, rng: np.random.Generator, mean: np.ndarray, _: np.ndarray) -> np.ndarray:
        return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(float)


@dataclass(frozen=True)
class NegativeBinomial:
    """Variance `mean + dispersion * mean**2`."""

    dispersion: Quantity

    @property
    def parameter(self) -> Quantity:
        return self.dispersion

    @staticmethod
    def _shape(dispersion: Any) -> Any:
        # Past a shape of 1e8, rounding in the log-gamma terms outweighs the difference from Poisson.
        return 1 / (dispersion + 1e-8)

    def log_prob(self, count: Any, mean: Any, dispersion: ArrayLike) -> Array:
        shape = self._shape(dispersion)
        ways = log_gamma(count + shape) - log_gamma(shape) - log_gamma(count + 1)
        return ways + shape * jnp.log(shape) + count * jnp.log(mean) - (count + shape) * jnp.log(mean + shape)

    def variance(self, mean: Any, dispersion: Any) -> Any:
        return mean + dispersion * mean**2

    def sample(self, rng: np.random.Generator, mean: np.ndarray, dispersion: np.ndarray) -> np.ndarray:
        shape = self._shape(dispersion)
        return Poisson().sample(rng, rng.gamma(shape, mean / shape), dispersion)


@dataclass(frozen=True)
class Gaussian:
    """A constant standard deviation `sd`, so that the mode is the least-squares fit. Draws stop at 0."""

    sd: Quantity

    @property
    def parameter(self) -> Quantity:
        return self.sd

    def log_prob(self, count: Any, mean: Any, sd: ArrayLike) -> Array:
        return -0.5 * ((count - mean) / sd) ** 2 - jnp.log(sd) - log(2 * pi) / 2

    def variance(self, mean: Any, sd: Any) -> Any:
        return sd**2 + 0 * mean

    def sample(self, rng: np.random.Generator, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return np.maximum(rng.normal(mean, sd), 0.0)


@dataclass(frozen=True)
class Binomial:
    """Positives among `tested` people: the noise of a `Survey`."""

    tested: Quantity

    @property
    def parameter(self) -> Quantity:
        return self.tested

    def log_prob(self, count: Any, mean: Any, tested: Any) -> Array:
        tested = jnp.maximum(tested, jnp.maximum(count, 1))
        share, negative = jnp.minimum(mean / tested, 1 - 1e-12), tested - count
        ways = log_gamma(tested + 1) - log_gamma(count + 1) - log_gamma(negative + 1)
        return ways + count * jnp.log(share) + negative * jnp.log1p(-share)

    def variance(self, mean: Any, tested: Any) -> Any:
        return mean * jnp.maximum(1 - mean / jnp.maximum(tested, 1), 1e-6)

    def sample(self, rng: np.random.Generator, mean: np.ndarray, tested: np.ndarray) -> np.ndarray:
        return rng.binomial(np.round(tested).astype(int), np.clip(mean / np.maximum(tested, 1), 0, 1)).astype(
            float
        )


class Outlier:
    """A report gone wrong: P(count >= k) = (m / (m + k))**2, where m is the expected count plus one.

    Under this power law (Lomax, rounded down) no backlog, however large, pulls the fit more than a little.
    """

    @staticmethod
    def log_prob(count: Any, mean: Any) -> Array:
        m = mean + 1
        return jnp.log((2 * (m + count) + 1) * (m / ((m + count) * (m + count + 1))) ** 2)

    @staticmethod
    def sample(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
        return np.floor(np.minimum(mean + 1, _LARGEST_MEAN) * rng.pareto(2.0, mean.shape))


type Noise = Poisson | NegativeBinomial | Gaussian | Binomial


def with_doubt(noise: Noise, mean: Any, spread: Any, doubt: Any) -> tuple[Noise, Any]:
    """The noise, and its parameter, of a report that may itself be off by the share `doubt`."""
    if isinstance(noise, Gaussian):
        return noise, jnp.sqrt(spread**2 + (doubt * mean) ** 2)
    if isinstance(noise, Binomial):
        return noise, spread
    return NegativeBinomial(noise.parameter), spread + doubt**2
