"""What every optimiser returns."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree


class Minimum(NamedTuple):
    """The best point seen, and every start's way there: leaves of `path` begin with axes (start, step)."""

    best: PyTree
    loss: Float[Array, ""]
    path: PyTree
    losses: Float[Array, "start step"]


def finite_or_worst(losses: Array) -> Array:
    return jnp.where(jnp.isfinite(losses), losses, jnp.inf)


def lowest(path: PyTree, losses: Float[Array, "start step"]) -> Minimum:
    where = jnp.unravel_index(jnp.argmin(finite_or_worst(losses)), losses.shape)
    return Minimum(jax.tree.map(lambda leaf: leaf[where], path), losses[where], path, losses)
