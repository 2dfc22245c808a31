"""The LSTM family: an optional convolution, recurrent layers one way or both, and a dense head."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from epijax.data.errors import InputError, require_count
from epijax.neural.blocks import LSTM, Dense, Dropout, Steps, one_hot, width
from epijax.neural.inputs import Inputs, Shape

_POOLING: dict[str, Callable[..., Array]] = {"max": jnp.max, "average": jnp.mean}


class Convolution(nnx.Module):
    """Filters over `kernel` steps, ReLU, and pooling over `pool` steps, counted back from the newest."""

    def __init__(
        self, inputs: int, filters: int, kernel: int, pooling: str, pool: int, rngs: nnx.Rngs
    ) -> None:
        if pooling not in _POOLING:
            raise InputError(f"The pooling is {pooling!r}; use max or average.")
        self.filters = Dense(kernel * inputs, filters, rngs)
        self.kernel, self.pooling, self.pool = kernel, pooling, pool

    def __call__(self, x: Steps) -> Steps:
        steps = x.shape[1] + -x.shape[1] % self.pool
        x = jnp.pad(x, ((0, 0), (steps - x.shape[1] + self.kernel - 1, 0), (0, 0)))
        x = jax.nn.relu(
            self.filters.over_steps(jnp.concatenate([x[:, i : i + steps] for i in range(self.kernel)]))
        )
        return _POOLING[self.pooling](x.reshape(len(x), -1, self.pool, x.shape[-1]), axis=2)


class Head(nnx.Module):
    """Each coming step from a summary of the past and from what is known of that step."""

    def __init__(self, summary: int, units: int, shape: Shape, rngs: nnx.Rngs) -> None:
        self.future = shape.future
        self.of_summary = Dense(summary + width(shape.static), units, rngs)
        self.of_step = Dense(width(shape.future), units, rngs)
        self.hidden, self.output = Dense(units, units, rngs), Dense(units, shape.outputs, rngs, gain=0.1)

    def __call__(self, summary: Array, future: Array) -> Float[Array, "batch horizon outputs"]:
        x = self.of_summary(summary)[:, None] + self.of_step.over_steps(one_hot(future.T, self.future))
        return self.output.over_steps(jax.nn.relu(self.hidden.over_steps(jax.nn.relu(x)))).T


class Recurrent(nnx.Module):
    """With `filters`, a convolution comes first. `dropout` follows it and each recurrent layer."""

    def __init__(
        self,
        shape: Shape,
        *,
        rngs: nnx.Rngs,
        units: int = 32,
        layers: int = 1,
        bidirectional: bool = False,
        filters: int = 0,
        kernel: int = 3,
        pooling: str = "max",
        pool_size: int = 2,
        dropout: float = 0.0,
        activation: str = "tanh",
    ) -> None:
        for name, value, most in (("units", units, 4096), ("layers", layers, 16), ("kernel", kernel, 100)):
            require_count(f"The setting {name}", value, 1, most)
        require_count("The setting pool_size", pool_size, 1, 100)
        require_count("The setting filters", filters, 0, 4096)
        self.shape, size, ways = shape, width(shape.past) + 1, 1 + bidirectional
        self.convolution = Convolution(size, filters, kernel, pooling, pool_size, rngs) if filters else None
        sizes = [filters or size, *[ways * units] * (layers - 1)]
        self.layers = nnx.List(
            [nnx.List([LSTM(n, units, rngs, activation) for _ in range(ways)]) for n in sizes]
        )
        self.dropout, self.head = Dropout(dropout, rngs), Head(ways * units, units, shape, rngs)

    def __call__(self, inputs: Inputs) -> Float[Array, "batch horizon outputs"]:
        x = jnp.concatenate([one_hot(inputs.past.T, self.shape.past), inputs.missing.T[:1]])
        if self.convolution is not None:
            x = self.convolution(x)
        for depth, layer in enumerate(self.layers):
            x = self.dropout(x) if depth or self.convolution is not None else x
            ways = [(lstm(x[:, ::way]), way) for lstm, way in zip(layer, (1, -1), strict=False)]
            x = jnp.concatenate([steps[:, ::way] for (steps, _), way in ways])
        summary = self.dropout(jnp.concatenate([state[0] for (_, state), _ in ways]))
        return self.head(
            jnp.concatenate([summary, one_hot(inputs.static.T, self.shape.static)]), inputs.future
        )
