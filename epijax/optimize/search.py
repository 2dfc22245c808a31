"""The one verb for gradient methods and grey wolves."""

from collections.abc import Callable

import optax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from epijax.data.errors import require_count
from epijax.optimize import gradient
from epijax.optimize.minimum import Minimum
from epijax.optimize.wolves import GreyWolf, hunt


def minimize(
    loss: Callable[[PyTree], Float[Array, ""]],
    starts: PyTree,
    optimiser: optax.GradientTransformation | GreyWolf | None = None,
    steps: int = 200,
    tolerance: float = 1e-6,
    key: PRNGKeyArray | None = None,
) -> Minimum:
    """Minimise `loss` from each of `starts`, whose leaves have a leading axis of starts. Pure JAX.

    The default optimiser is L-BFGS. With any of Optax's, step 0 of the path is the start, which stays put
    once the norm of its gradient is under `tolerance` or its loss is no longer finite.

    With a `GreyWolf`, each start is the first wolf of a pack, the path is that pack's best so far, and `key`
    takes the place of the `seed`.

    >>> import jax.numpy as jnp
    >>> for optimiser in (None, GreyWolf(bounds=(-10, 10))):
    ...     result = minimize(lambda x: ((x - 3) ** 2).sum(), jnp.zeros((1, 2)), optimiser)
    ...     print([round(float(x), 2) for x in result.best])
    [3.0, 3.0]
    [3.0, 3.0]
    """
    require_count("steps", steps, 0, 2**31 - 2)
    if isinstance(optimiser, GreyWolf):
        return hunt(loss, starts, optimiser, steps, key)
    return gradient.minimize(loss, starts, optimiser, steps, tolerance)
