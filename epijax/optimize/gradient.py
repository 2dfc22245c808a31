"""Gradient descent with any Optax optimiser, from several starts at once."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from epijax.optimize.minimum import Minimum, lowest


def minimize(
    loss: Callable[[PyTree], Float[Array, ""]],
    starts: PyTree,
    optimiser: optax.GradientTransformation | None = None,
    steps: int = 200,
    tolerance: float = 1e-6,
) -> Minimum:
    """The gradient methods' side of `epijax.optimize.minimize`."""
    stepper = optax.with_extra_args_support(optimiser or optax.lbfgs())

    def descend(start: PyTree) -> tuple[PyTree, Array]:
        def advance(carry: tuple[PyTree, Any], _: None) -> tuple[Any, tuple[PyTree, Array]]:
            x, state = carry
            value, grad = jax.value_and_grad(loss)(x)

            def move() -> tuple[PyTree, Any]:
                updates, moved = stepper.update(grad, state, x, value=value, grad=grad, value_fn=loss)
                return optax.apply_updates(x, updates), moved

            going = jnp.isfinite(value) & (optax.tree.norm(grad) > tolerance)
            return jax.lax.cond(going, move, lambda: carry), (x, value)

        return jax.lax.scan(advance, (start, stepper.init(start)), length=steps + 1)[1]

    # Under `vmap`, a start that has finished would go on paying for the others' line searches.
    return lowest(*jax.lax.map(descend, starts))
