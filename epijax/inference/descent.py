"""The posterior's mode by gradient descent through the solver, with the way there kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg
from numpyro.distributions import biject_to

from epijax.data.errors import InputError, require_count
from epijax.dynamics.precision import precise
from epijax.dynamics.values import unknown_name
from epijax.inference import geometry as coordinates
from epijax.inference.compiled import Compiled
from epijax.inference.estimate import Estimate, Work, name_draws
from epijax.inference.mode import FitFailure, prior_starts
from epijax.inference.observed import Data
from epijax.inference.posterior import Posterior


@dataclass(frozen=True)
class MAP:
    """Descend for up to `steps` from each `start` (values by name), or else from `tries` draws of the prior.

    The default `optimiser` is L-BFGS, preconditioned by the Fisher information. Any other Optax optimiser
    works on the plain unconstrained parameters, such as log beta. With a random walk, the scales of the
    walk and of the noise stay at the values found with the knots integrated out.
    """

    start: Mapping[str, float] | Sequence[Mapping[str, float]] | None = None
    optimiser: Any = None
    tries: int = 4
    steps: int = 200

    def __post_init__(self) -> None:
        require_count("tries", self.tries, 1, 1000)
        require_count("steps", self.steps, 1, 1_000_000)
        if self.optimiser is not None and not hasattr(self.optimiser, "update"):
            raise InputError(
                f"optimiser={self.optimiser!r} is not an Optax optimiser, such as optax.adam(0.05)."
            )

    def starts(self, posterior: Posterior, rng: np.random.Generator) -> np.ndarray:
        if not self.start:
            return prior_starts(posterior, rng, max(32, 4 * self.tries))
        given = [self.start] if isinstance(self.start, Mapping) else self.start
        return np.array([_vector(posterior, start) for start in given])

    def prepare(self, posterior: Posterior, data: Data) -> None:
        """How many starts there are is known only after the search."""

    def run(self, work: Work) -> tuple[Estimate, np.ndarray]:
        search, posterior = work.search, work.search.posterior
        density, found = posterior.density, work.mode.geometry.linear()
        starts = self.starts(posterior, work.rng)
        if not self.start:
            starts = np.resize(search.promising(starts, self.tries), (self.tries, density.size))
        if self.optimiser is None:
            starts = np.vstack([starts, found.centre])
        else:
            found = coordinates.blank(density)._replace(centre=found.centre)
        z = np.linalg.solve(
            scipy.linalg.block_diag(found.scale_basis, found.basis), (starts - found.centre).T
        ).T
        if density.knots:
            found = found._replace(scale_basis=0 * found.scale_basis)
        key = ("descent", len(z), self.steps, self.optimiser)
        best, loss, path, losses = posterior.keep(key, lambda: Compiled(partial(self._descend, posterior)))(
            z, found, search.data
        )
        if not np.isfinite(loss):
            raise FitFailure("the model has no solution at any start")
        draws, vectors = name_draws(search, best[None, None], found)
        _, slope, _ = search.differences(search.around(vectors[0])[0].linear())
        settled = np.sum(slope[density.scales if density.knots else 0 :] ** 2) < 0.01
        converged = settled and (work.mode.converged or not density.knots)
        way = {
            name: values for name, values in name_draws(search, path, found)[0].items() if values.ndim == 2
        }
        doubts = () if converged else (f"the optimiser did not reach the mode in {self.steps} steps",)
        return Estimate(draws, doubts, {"loss": losses, **way}), vectors

    def _descend(self, posterior: Posterior, z: Any, geometry: coordinates.Geometry, data: Data) -> Any:
        from epijax.optimize.gradient import minimize  # Only this method pays for importing Optax.

        def loss(z: Any) -> Any:
            return coordinates.potential(posterior.density, z, geometry, data)

        return minimize(loss, z, self.optimiser, self.steps, tolerance=1e-5)


def _vector(posterior: Posterior, start: Mapping[str, float]) -> np.ndarray:
    """The unconstrained vector for a user's start. What it leaves out starts at its prior's median."""
    density = posterior.density
    vector = coordinates.prior_rows(density)[0]
    for name, value in start.items():
        if name not in density.names:
            raise unknown_name("The start names the estimated parameter", name, density.names)
        with precise():
            free = float(biject_to(density.model.priors[name].support).inv(float(value)))
        if not np.isfinite(free):
            raise InputError(f"The start {name} = {value} is not inside its prior's range. Move it inside.")
        vector[density.names.index(name)] = free
    return vector
